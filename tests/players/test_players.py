"""Specs, the conformance test, and players, models and transforms of the user's own."""

import shutil

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL, SMALL_OTHERS, SMALL_PLAIN, with_options

from pongbox.players import DQN, VPG, ActorCritic, EvolutionStrategies, Learner, Policy, load_policy
from pongbox.players.store.loading import load_entrant
from pongbox.players.store.registry import PLAYERS
from pongbox.players.store.specs import Spec
from pongbox.pong_env import PongEnv
from pongbox.training import check_player, match, train

EXAMPLE = ROOT / "examples" / "custom_player.py"
PARTS = ROOT / "examples" / "custom_parts.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        *(
            (SMALL | SMALL_PLAIN | SMALL_OTHERS).get(name, name)
            for name in PLAYERS
            if name != "human"
        ),
        *(with_options(spec, "obs=pixels,size=12,frameskip=3") for spec in SMALL.values()),
        "ac:obs=pixels,size=12,model=cnn",
        "ac:value_head=separate,optimizer=rmsprop,obs=dict",
        "ppo:transform=hide_opponent,gamma_per_frame=0.99,activation=tanh",
        "vpg:baseline=best,steps=8",
        f"ppo:model={PARTS}:Gated,transform={PARTS}:Gap",
        f"{EXAMPLE}:class=Mine",
        f"{ROOT}/examples/custom_loss.py",
    ],
)
def test_conformance(spec):
    check_player(spec, **{} if str(ROOT) in spec else {"frames": 2000})


class Steady(Policy):
    def __init__(self, action):
        super().__init__(4)
        self.action = action

    def act(self, obs):
        return np.full(len(obs), self.action)


class Leaky(Learner):
    calls = 0

    def build(self):
        self.count = 0

    def policy(self, sample=False):
        return Steady(self.count % 3)

    def learn(self, experience):
        Leaky.calls += 1  # state that no checkpoint sees
        self.count = Leaky.calls


def test_conformance_catches_state_that_is_not_saved():
    with pytest.raises(AssertionError, match="resumed run"):
        check_player(Leaky)


def test_state_that_cannot_be_saved_is_refused_before_training(tmp_path):
    class Odd(Leaky):
        def build(self):
            self.count, self.seen = 0, {1, 2}

    with pytest.raises(ValueError, match=r"cannot save self\.seen"):
        train(Odd(), **QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "head", "options"),
    [
        (" AC : Frame-Skip = 2 , lr=1e-3, ", "AC", {"frame_skip": "2", "lr": "1e-3"}),
        (r"C:\my runs\é:side=right", r"C:\my runs\é", {"side": "right"}),
        (r"C:\runs\a", r"C:\runs\a", {}),
        ("ac:hidden=8,4,model=m.py:Net", "ac", {"hidden": "8,4", "model": "m.py:Net"}),
    ],
)
def test_the_spec_grammar(text, head, options):
    assert Spec.parse(text) == Spec(head, options)


def test_names_and_values_as_people_type_them():
    for text, name in (
        ("Actor-Critic", "ac"),
        ("TWO_MEMORY", "two-memory"),
        ("hardcoded", "tracker"),
    ):
        assert load_entrant(text).label == name
    typed = load_entrant("genetic:Games=1e3, trials=1_0, bias=False, hidden=8-4, obs=Pixels").player
    assert (
        typed.settings
        == load_entrant("ga:games=1000,trials=10,bias=0,hidden=8x4,obs=pixels").player.settings
    )


def test_saved_players_by_side_epoch_and_file(trained):
    obs = PongEnv(300).observe("left")
    newest = load_policy(trained).act(obs)
    for spec in (
        f"{trained}:epoch=12",
        trained / "epoch_000012",
        trained / "epoch_000012/left.safetensors",
    ):
        np.testing.assert_array_equal(load_policy(spec).act(obs), newest)
    assert not np.array_equal(load_policy(f"{trained}:epoch=0").act(obs), newest)
    assert not np.array_equal(load_policy(f"{trained}:sample=true").act(obs), newest)
    assert load_policy(f"{trained}:side=right").frameskip == 1
    assert load_policy(f"{trained}:frameskip=8").frameskip == 8
    assert load_policy(trained).act(obs[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"shape \(n, 8\)"):
        load_policy(trained).act(obs[0])
    shutil.copy(trained / "epoch_000012/left.safetensors", "mon joueur é.safetensors")
    assert match("mon joueur é.safetensors", "tracker").win_rate > 0.8


def test_each_side_starts_from_its_own_save(small_run):
    run = train(f"{small_run}:epoch=2,side=right", f"{small_run}:frozen=true", epochs=3, **QUICK)
    last, before = run.metrics[-1], load_entrant(small_run).player
    assert (last["epoch"], last["left_epochs"], last["right_epochs"]) == (3, 5, 4)
    np.testing.assert_array_equal(run.right.weights, before.weights)
    carried, fresh = (
        load_entrant(f"{small_run}:weights_only={flag}").player for flag in (False, True)
    )
    assert carried.optimizer.steps > 0 == fresh.optimizer.steps == fresh.updates
    np.testing.assert_array_equal(fresh.weights, before.weights)


class Tupled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(), torch.nn.Tanh())
        self.actor, self.critic = torch.nn.Linear(8, 3), torch.nn.Linear(8, 1)
        self.register_buffer("shift", torch.randn(8))

    def forward(self, obs):
        hidden = self.body(obs + self.shift)
        return self.actor(hidden), self.critic(hidden).squeeze(-1)


@pytest.mark.parametrize("make", [Tupled, lambda: torch.nn.Linear(8, 3)])
@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (ActorCritic, {}),
        (VPG, {"steps": 8}),
        (EvolutionStrategies, {"population": 4, "trials": 2}),
        (DQN, {"warmup": 0, "batch": 32}),
    ],
)
def test_any_torch_module_is_trained_in_place(cls, settings, make):
    torch.manual_seed(0)
    module = make()
    before = [parameter.clone() for parameter in module.parameters()]
    run = train(cls(model=module, frameskip=2, **settings), epochs=2, **QUICK)
    assert not all(map(torch.equal, before, module.parameters()))
    assert run.left.model is module
    with pytest.raises(ValueError, match="came from Python"):
        load_policy(run.path)
    obs = np.random.default_rng(0).normal(size=(200, 8))
    np.testing.assert_array_equal(
        load_policy(run.path, code=[make()]).act(obs), run.left.policy().act(obs)
    )


def test_a_model_of_the_wrong_shape_is_explained():
    with pytest.raises(ValueError, match="gives 5 outputs"):
        train(ActorCritic(model=torch.nn.Linear(8, 5)))
    with pytest.raises(ValueError, match="fails on a float32 batch"):
        train(ActorCritic(model=torch.nn.Linear(6, 3)))


@pytest.mark.slow
def test_a_checkpoint_never_imports_code_by_itself(cli, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text(EXAMPLE.read_text())
    for out, epochs in (("whole", 4), ("half", 2)):
        assert (
            cli(
                "train",
                "--left",
                "mine.py:class=Mine,lr=1e-3",
                "--out",
                out,
                "--epochs",
                epochs,
                *QUICK_FLAGS,
            ).status
            == 0
        )
    mine.write_text(EXAMPLE.read_text() + "\nopen('imported', 'w').close()\n")
    for args in (("match", "half", "tracker"), ("train", "--resume", "half", "--epochs", 4)):
        refused = cli(*args)
        assert (refused.status, str(mine) in refused.err) == (2, True)
    assert not (tmp_path / "imported").exists()
    assert cli("match", "half:code=mine.py", "tracker", "--points", 4).status == 0
    resumed = cli("train", "--resume", "half", "--epochs", 4, "--code", "mine.py", "--workers", 1)
    assert f"--code {mine}" in resumed.err
    assert_same_run("whole", "half", 4)
    assert "at least" not in (error := cli("train", "--left", "mine.py:lr=-1").err)
    assert "above 0" in error


def test_a_transform_changes_one_side_only():
    run = train(f"ac:transform={PARTS}", "ac:transform=hide-opponent", epochs=1, **QUICK)
    assert (run.left.model[1].in_features, run.right.model.network[1].in_features) == (9, 10)
    obs, pixels = np.ones((1, 8), np.float32), PongEnv(1).observe("left", "pixels")
    assert run.right.view.transform(obs).tolist() == [[1] * 6 + [0, 0]]
    assert pixels[..., 24:].any()
    assert not run.right.view.transform(pixels)[..., 24:].any()


@pytest.mark.parametrize(("opponent", "share"), [("tracker", 0.97), ("predictor", 0.9)])
def test_the_planner_tops_the_ladder(opponent, share):
    assert match("planner", opponent, points=1000).win_rate >= share


def test_the_planner_plays_by_the_rules_in_force():
    assert (
        match("planner", "predictor", points=400, rules="paddle_speed=3,paddle_height=24").win_rate
        > 0.8
    )


@pytest.mark.parametrize(("opponent", "share"), [("tracker", 0.95), ("predictor", 0.75)])
def test_the_champion(opponent, share):
    assert load_entrant("champion").file.stat().st_size < 1e6
    assert match("champion", opponent).win_rate >= share


@pytest.mark.slow
@pytest.mark.parametrize(("opponent", "share"), [("planner", 0.7), ("champion", 0.6)])
def test_the_master(opponent, share):
    result = match("master", opponent)
    assert result.win_rate >= share
    assert "foresight" in result.aids["first"]
