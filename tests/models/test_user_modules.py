"""Torch modules as people write them: each works, or gets one message. And exporting them."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import assert_same_run, command, run_ok, timeless
from setups import QUICK, QUICK_FLAGS, ROOT
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

from pongbox.players import PPO, ActorCritic, Learner, ModulePolicy, load_model, load_policy
from pongbox.players.store.loading import load_entrant
from pongbox.training import train
from pongbox.utils.errors import RunFailed


class Wrapped(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.function, self.cell = forward, nn.GRU(8, 8)
        self.scores, self.value = nn.Linear(8, 3), nn.Linear(8, 1)
        self.register_buffer("mask", torch.full((2,), -torch.inf))
        nn.init.zeros_(self.scores.weight)
        self.scores.bias.data = torch.tensor([0.0, 5, 0])

    def forward(self, obs):
        return self.function(self, obs)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: (m.value(x), m.scores(x)),
        lambda m, x: [m.value(x).squeeze(), m.scores(x).squeeze()],
        lambda m, x: {"v": m.value(x), "pi": m.scores(x)},
        lambda m, x: (m.value(x), torch.distributions.Categorical(logits=m.scores(x))),
        lambda m, x: m.scores(x)[:, None].double(),
    ],
)
def test_outputs_are_understood_by_shape(forward):
    run = train(PPO(model=Wrapped(forward)), epochs=1, **QUICK)
    for count in (1, 3):
        assert run.left.policy().act(np.zeros((count, 8))).tolist() == [1] * count


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: m.scores(m.cell(x)[0]), "mixes the rows"),
        (lambda m, x: m.scores(x - x.mean(0)), "mixes the rows"),
        (lambda m, x: m.scores(nn.functional.dropout(x)), "called again"),
        (lambda m, x: m.scores(x).detach(), "differentiated"),
        (lambda m, x: m.scores(x) * torch.nan, "NaN"),
        (lambda m, x: m.scores(x).T, "one row per observation"),
        (lambda m, x: (m.scores(x), None), "NoneType"),
    ],
)
def test_a_module_that_cannot_work_is_refused_before_training(forward, message, tmp_path):
    with pytest.raises(ValueError, match=f"Wrapped.*{message}"):
        train(PPO(model=Wrapped(forward)), epochs=1, **QUICK)
    assert not list(tmp_path.iterdir())


def test_a_module_that_cannot_reach_a_worker_trains_without_one(tmp_path):
    class Homebody(nn.Linear):
        def __reduce__(self):
            raise TypeError("no travelling")

        def __deepcopy__(self, memo):
            twin = Homebody(8, 4)
            twin.load_state_dict(self.state_dict())
            return twin

    with pytest.raises(ValueError, match=r"Homebody.*sent to a worker.*no travelling"):
        train(PPO(model=Homebody(8, 4)), epochs=1, workers=2, **QUICK)
    assert not list(tmp_path.iterdir())
    assert train(PPO(model=Homebody(8, 4)), epochs=1, **QUICK).left.updates > 0


def test_probabilities_are_remarked_on(capsys):
    train(PPO(model=nn.Sequential(nn.Linear(8, 3), nn.Softmax(1))), epochs=0, **QUICK)
    assert "last softmax" in capsys.readouterr().err


@pytest.mark.slow
def test_lazy_and_parametrized_layers_train_with_any_workers():
    def lazy():
        torch.manual_seed(0)
        return nn.Sequential(nn.LazyLinear(8), nn.ReLU(), weight_norm(nn.Linear(8, 4)))

    alone = train(PPO(model=lazy()), "league:every=1", epochs=3, **QUICK)
    shared = train(PPO(model=lazy()), "league:every=1", epochs=2, workers=2, **QUICK)
    train(resume=shared.path, code=[lazy()], epochs=3, quiet=True)
    assert_same_run(alone.path, shared.path, 3)


@pytest.mark.slow
def test_a_cnn_follows_the_seed_in_a_fresh_process():
    words = "train", "--left", "ac:obs=pixels,size=8,model=cnn", "--epochs", 1, *QUICK_FLAGS
    run_ok(command(*words, "--out", "fresh"))
    assert_same_run("fresh", train(words[2], epochs=1, **QUICK).path, 1)


FAILING = """
import torch
from pongbox.players import PPO
class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(8, 4)
        {init}
    def forward(self, obs):
        {forward}
        return super().forward(obs)
class Mine(PPO):
    def loss(self, outputs, batch):
        {loss}
        return super().loss(outputs, batch)
{end}
"""


@pytest.mark.parametrize(
    ("place", "line", "said"),
    [
        ("init", "1 / 0", "line 7"),
        ("forward", "assert len(obs) < 30", "line 9"),
        ("loss", "{}['key']", "line 13"),
        ("end", "raise SystemExit(3)", "line 15"),
        ("end", "def (", "SyntaxError"),
    ],
)
def test_whatever_fails_in_a_users_file_is_one_message(cli, place, line, said):
    Path("m.py").write_text(
        FAILING.format(**dict.fromkeys(("init", "forward", "loss", "end"), "") | {place: line})
    )
    failed = cli(
        "train", "--left", "m.py:class=Mine,model=m.py:Net", "--epochs", 1, "--quiet", *QUICK_FLAGS
    )
    (message,) = (text for text in failed.err.splitlines() if not text.startswith("Note"))
    assert (failed.status, "m.py" in message, said in message) == (2, True, True)


class Logs(Learner):
    def build(self):
        self.net, self.table = nn.Linear(8, 3), np.zeros(2)
        self.best = np.full(2, -np.inf)

    def policy(self, sample=False):
        return ModulePolicy(self, self.net, sample)

    def learn(self, experience):
        return {"loss": 0.5, "odd": float("nan"), "unknown": None, "return": 7, "strength": 8}


def test_only_a_loss_or_a_learnt_weight_stops_a_run(capsys):
    row = train(Logs(), epochs=2, **QUICK).metrics[-1]
    assert (row["left_loss"], row["left_learner_return"], row["left_learner_strength"]) == (
        0.5,
        7,
        8,
    )
    assert row["left_return"] <= 1
    assert capsys.readouterr().err.count("logged as left_learner_return") == 1
    for spoil in (lambda me: me.table.fill(np.nan), lambda me: me.net.bias.data.fill_(np.inf)):
        spoilt = type(
            "Spoilt", (Logs,), {"learn": lambda self, _, spoil=spoil: (spoil(self), {})[1]}
        )
        with pytest.raises(RunFailed, match="weights became"):
            train(spoilt(), epochs=2, **QUICK)


@pytest.mark.parametrize("name", ["random", "tracker:frameskip=4", "planner:frameskip=2"])
def test_a_learner_may_play_with_a_scripted_policy(name):
    class Watcher(Learner):
        def policy(self, sample=False):
            return load_policy(name)

        def learn(self, experience):
            return {"moves": np.mean(experience.actions > 0)}

    first, second = (train(Watcher(), epochs=2, **QUICK) for _ in range(2))
    assert timeless(first.path) == timeless(second.path)
    assert first.metrics[-1]["left_moves"] > 0.1
    name = "tracker:frameskip=2"
    with pytest.raises(ValueError, match="has frameskip 3"):
        train(Watcher(frameskip=3), epochs=2, **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "suffix"),
    [
        ("champion", "pt2"),
        ("champion", "onnx"),
        ("q-learning", "onnx"),
        ("neat", "pt2"),
        ("ac:obs=pixels,size=12,model=cnn,value_head=separate", "onnx"),
        ("es:obs=pixels,size=9", "pt2"),
        (f"ppo:model={ROOT}/examples/custom_parts.py:Gated", "onnx"),
        (f"{ROOT}/examples/custom_player.py:obs=pixels,size=8", "pt2"),
    ],
)
def test_an_exported_network_takes_any_batch_and_gives_the_same_actions(cli, spec, suffix):
    assert cli("export", spec, "--out", f"net.{suffix}").status == 0
    policy, plain = load_policy(spec), load_model(spec)
    if suffix == "pt2":
        module = torch.export.load("net.pt2").module()
    else:
        session = onnxruntime.InferenceSession("net.onnx")

        def module(obs):
            return torch.tensor(session.run(None, {"obs": obs.numpy()})[0])

    for count in (1, 2, 300):
        obs = policy.view.samples(count)
        for network in (module, plain):
            assert network(torch.tensor(obs))[:, :3].argmax(1).tolist() == policy.act(obs).tolist()


def test_a_runs_own_model_can_be_exported_too():
    model = load_entrant("ac").player.model
    batch = ({0: torch.export.Dim("n")},)
    exported = torch.export.export(model, (torch.ones(3, 8),), dynamic_shapes=batch).module()
    assert torch.equal(exported(obs := torch.randn(7, 8)), model(obs))
    with pytest.raises(ValueError, match="no model"):
        load_model("tracker")


EXPORTED = """
from torch import distributions, nn, where
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor, self.critic = nn.Linear(8, 3), nn.Linear(8, 1)
    def forward(self, x):
        self.features = self.actor(x)
        return {}
"""


@pytest.mark.parametrize(
    "returned",
    [
        "distributions.Categorical(logits=self.features), self.critic(x)",
        "self.actor(x.reshape(len(x), -1))",
    ],
)
@pytest.mark.slow
def test_whatever_trains_exports_with_a_note_on_its_handicaps(cli, returned):
    Path("net.py").write_text(EXPORTED.format(returned))
    done = cli("export", spec := "ppo:model=net.py,hide=velocities,delay=2", "--out", "net.pt2")
    assert done.status == 0 and "delay=2, hide=velocities" in done.err
    for obs in (torch.rand(1, 8), torch.rand(7, 8)):
        torch.testing.assert_close(
            torch.export.load("net.pt2").module()(obs), load_model(spec)(obs)
        )


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16])
def test_a_module_in_other_floats_is_refused_and_left_as_it_was(dtype):
    module = torch.nn.Linear(8, 4).to(dtype)
    with pytest.raises(ValueError, match=f"has weight in {dtype}"):
        train(ActorCritic(model=module), **QUICK)
    assert module.weight.dtype == dtype
