"""What a save may and may not do: strict loading, no code of its choosing, and faithful state."""

import collections
import enum
import itertools
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_run, edit_header
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from setups import QUICK, ROOT, SMALL, SMALL_PLAIN
from torch import nn

from pongbox.players import PPO, Learner, ModulePolicy, load_policy
from pongbox.players.store.checkpoint import pack
from pongbox.players.store.loading import load_entrant
from pongbox.training import train
from pongbox.utils.storage.saved_parts import from_tree, saved, to_tree

LEFT, TRAINER = "epoch_000002/left.safetensors", "epoch_000002/trainer.safetensors"
TRAP = """
open("ran", "w").close()
import torch
class Net(torch.nn.Linear): pass
"""


@pytest.fixture(params=["format 1", "today's"])
def league(request):
    Path("m.py").write_text(TRAP)
    if request.param == "format 1":
        return Path(shutil.copytree(ROOT / "tests/fixtures/format_1/league", "run"))
    return train("ppo", "league:every=1", out="run", epochs=2, **QUICK).path


def pool_of(header):
    return header["league"] if header["format"] == 1 else header["scheme"]["pool"]


PLAIN = {"symmetry": False, "scale_inputs": False}  # or the encoding is what would be refused
EDITS = [
    *((LEFT, lambda h, key=key, value=value: h["settings"].update(PLAIN | {key: value}))
      for key in ("model", "Model", "transform", "Transform", " model")
      for value in ("m.py", "m.py ", "m.py:Net", " m.py:Net ")),
    (LEFT, lambda h: h.update(player="m.py:Net")),
    (TRAINER, lambda h: h.update(scheme={"player": "m.py"})),
    (TRAINER, lambda h: h["scheme"].update(kind="m.py", player="m.py")),
    (TRAINER, lambda h: h["config"].update(pool=["m.py"])),
    (TRAINER, lambda h: h["config"].update(code=["m.py"])),
    (TRAINER, lambda h: h["config"].update(right="m.py")),
    (TRAINER, lambda h: h["config"].update(out="elsewhere")),
    (TRAINER, lambda h: pool_of(h)[1]["player"]["settings"].update(model="m.py ")),
]  # fmt: skip


@pytest.mark.slow
def test_an_edited_save_runs_no_code_and_chooses_no_path(cli, league):
    for file, edit in EDITS:
        before = (league / file).read_bytes()
        edit_header(league / file, edit)
        commands = [
            ("train", way, league / "epoch_000002", "--workers", 1)
            for way in ("--resume", "--fork")
        ]
        for words in commands + [("match", league, "tracker")] * (file == LEFT):
            assert cli(*words).status == 2
        (league / file).write_bytes(before)
    edit_header(league / LEFT, EDITS[1][1])
    cli("report", league)
    assert sorted(path.name for path in Path().iterdir()) == ["m.py", "run"]


def test_naming_one_file_does_not_let_a_save_import_another(cli, league):
    Path("other.py").touch()
    edit_header(league / LEFT, EDITS[1][1])
    assert "never imports" in cli("match", league, "tracker", "--code", "other.py").err
    assert not Path("ran").exists()


def without_weights(file):
    edit_header(file, lambda header: header["state"].pop("weights"))
    with safe_open(file, "numpy") as opened:
        metadata = opened.metadata()
    save_file({k: v for k, v in load_file(file).items() if k != "state.weights"}, file, metadata)


@pytest.mark.parametrize(
    "damage",
    [
        without_weights,
        lambda file: edit_header(file, lambda h: h["state"].pop("weights")),
        lambda file: edit_header(file, lambda h: h["state"].pop("updates")),
        lambda file: edit_header(file, lambda h: h["state"]["optimizer"].pop("steps")),
        lambda file: edit_header(file, lambda h: h["state"].update(extra=1)),
        lambda file: edit_header(file, lambda h: h["state"].update(updates="many")),
        lambda file: edit_header(file, lambda h: h["settings"].pop("activation"), reseal=False),
        lambda file: edit_header(file, lambda h: h["rules"].pop("speed_up"), reseal=False),
        lambda file: edit_header(file, lambda h: h.update(extra=1)),
    ],
)
def test_loading_is_strict(cli, league, damage):
    damage(league / LEFT)
    refused = cli("match", league, "tracker")
    assert (refused.status, "damaged" in refused.err) == (2, True)


@pytest.mark.parametrize("name", ["left", "left.replay", "trainer"])
def test_the_checksum_finds_zeroed_bytes(cli, name):
    run = train(SMALL["dqn"], epochs=2, save_every=1, **QUICK).path
    file = run / f"epoch_000002/{name}.safetensors"
    data = file.read_bytes()
    file.write_bytes(data[:-900] + bytes(len(data[-900:])))
    assert "Falling back to epoch 1" in cli("train", "--resume", run, "--workers", 1).err


@pytest.mark.parametrize("spec", (SMALL | SMALL_PLAIN).values())
def test_a_built_in_player_declares_all_its_parts(spec):
    assert "attributes" not in str(pack(train(spec, epochs=2, **QUICK).left))


def test_renaming_an_attribute_changes_no_key():
    class Before:
        count = saved("steps")

    class After:
        taken = saved("steps")

    before, after = Before(), After()
    before.count, after.taken = 3, 0
    assert from_tree(after, to_tree(before)).taken == 3


Step = collections.namedtuple("Step", "reward noise")
Phase = enum.Enum("Phase", "EARLY LATE")


class Schedule:
    def __init__(self, owner):
        self.owner, self.calls = owner, 0

    def __call__(self):
        self.calls += 1
        return 1 / (self.calls + self.owner.updates)


class Hoarder(Learner):
    """Its loss depends on every kind of state that it keeps."""

    def build(self):
        self.net = nn.Linear(8, 3)
        self.net.register_buffer("drift", torch.zeros(1), persistent=False)
        self.schedule, self.phase, self.rule = Schedule(self), Phase.EARLY, self.early
        self.philox = np.random.Generator(np.random.Philox(1))
        self.draw = np.random.default_rng(2).random
        self.tally, self.steps = defaultdict(lambda: 5), []
        self.flat, self.pick = np.zeros(4), np.random.choice
        self.head, self.alias = self.flat[1:3], self.flat

    def early(self):
        return 0

    def late(self):
        return 1

    def policy(self, sample=False):
        return ModulePolicy(self, self.net, sample)

    def learn(self, experience):
        self.later = getattr(self, "later", None) or defaultdict(collections.deque)
        self.later[self.updates].append(1)
        self.steps.append(Step(float(experience.rewards.sum()), self.philox.random()))
        self.tally[self.updates] += 1
        self.flat += self.draw()
        self.net.drift += 1
        terms = self.schedule(), self.steps[0].noise, self.rule(), self.phase.value, self.head[0]
        self.phase, self.rule = Phase.LATE, self.late
        more = self.tally[self.updates], self.alias[0], self.net.drift.item(), self.steps[-1].noise
        return {"loss": sum(terms) + sum(more)}


def test_every_kind_of_attribute_is_restored_faithfully():
    whole, half = (train(Hoarder(), epochs=epochs, **QUICK) for epochs in (4, 2))
    train(resume=half.path, code=[Hoarder], epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)


@pytest.mark.parametrize("value", [itertools.count().__next__, np.array(["a"]), iter([])], ids=type)
def test_what_cannot_be_restored_is_refused_before_training(value, tmp_path):
    class Odd(Hoarder):
        def build(self):
            super().build()
            self.odd = value

    with pytest.raises(ValueError, match=r"cannot save self\.odd"):
        train(Odd(), **QUICK)
    assert not list(tmp_path.iterdir())


class Projected(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.shift = nn.Linear(8, 4), torch.randn(8)
        self.register_buffer("mix", torch.randn(8, 8), persistent=False)

    def forward(self, obs):
        return self.layer(obs @ self.mix + self.shift)


def test_a_modules_unregistered_tensors_are_saved():
    torch.manual_seed(0)
    run, obs = (
        train(PPO(model=Projected()), epochs=1, **QUICK),
        np.random.default_rng(0).normal(size=(300, 8)),
    )
    loaded = load_policy(run.path, code=[Projected()])
    np.testing.assert_array_equal(loaded.act(obs), run.left.policy().act(obs))


def net(activation):
    return nn.Sequential(nn.Linear(8, 8), activation, nn.Linear(8, 4))


def test_each_side_gets_its_own_module():
    def pair():
        torch.manual_seed(0)
        return net(nn.LeakyReLU(0.1)), net(nn.LeakyReLU(0.9))

    whole, half = (train(*(PPO(model=m) for m in pair()), epochs=n, **QUICK) for n in (2, 1))
    train(resume=half.path, code=list(pair()), epochs=2, quiet=True)
    assert_same_run(whole.path, half.path, 2)
    obs = np.random.default_rng(0).normal(size=(300, 8))
    loaded = load_policy(f"{half.path}:side=right", code=[net(nn.Tanh()), *pair()])
    np.testing.assert_array_equal(loaded.act(obs), whole.right.policy().act(obs))
    with pytest.raises(ValueError, match="other layers"):
        load_policy(half.path, code=[net(nn.Tanh())])


def test_classes_of_one_name_are_told_apart_by_their_files():
    source = "import torch\nclass Net(torch.nn.Sequential):\n  def __init__(s): super().__init__"
    for name, layer in (("a", "Tanh"), ("b", "ReLU")):
        Path(f"{name}.py").write_text(f"{source}(torch.nn.Linear(8, 4), torch.nn.{layer}())")
    run = train("ppo:model=a.py", "ppo:model=b.py", epochs=1, **QUICK)
    resumed = train(resume=run.path, code=["b.py", "a.py"], epochs=2, quiet=True)
    assert (type(resumed.left.model[1]), type(resumed.right.model[1])) == (nn.Tanh, nn.ReLU)


def test_weights_only_starts_a_users_optimizer_and_schedule_anew():
    fixtures = ROOT / "tests/fixtures/format_1"
    spec, code = f"{fixtures}/user_learner", [fixtures / "mine.py"]
    for run in (spec, train(resume=shutil.copytree(spec, "run"), code=code, epochs=3).path):
        kept, fresh = (load_entrant(f"{run}:weights_only={on}", code=code).player for on in (0, 1))
        assert kept.anneal.last_epoch > 0 == fresh.anneal.last_epoch == len(fresh.adam.state)
        assert torch.equal(kept.net.weight, fresh.net.weight)
