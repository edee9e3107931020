"""Outside the standard game a network keeps the up-down flip, and is told of it."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK, ROOT, SMALL, SMALL_OTHERS, SMALL_PLAIN, with_options

import pongbox
from pongbox.pong_env import PongEnv, Variant

UPSIDE_DOWN = np.float32([1, -1, 1, -1, -1, -1, -1, -1])
LOPSIDED = "def act(obs):\n    return 2 - ((obs[:, 2] > 0) | (obs[:, 1] < obs[:, 4]))\n"
SAVED = [
    *SMALL.values(),
    *SMALL_PLAIN.values(),
    with_options(SMALL_OTHERS["imitate"], "teacher=tracker"),
    "ac:obs=pixels,size=8",
    "ac:obs=pixels,size=8,bands=0,hidden=8",
    "ac:obs=pixels,size=8,model=cnn",
    "ppo:model=gru,hidden=8,value_head=separate,magnet=0.1",
    "ac:stack=2,optimizer=soap,hidden=8x8",
    f"{ROOT}/examples/actor_critic.py",
    f"{ROOT}/examples/quality_diversity.py:population=8,trials=2,hidden=4",
]


def observations(view, rules=None):
    env, rng = PongEnv(128, 0, rules, size=view.size), np.random.default_rng(0)
    for _ in range(20):
        env.observe("left", "pixels")
        env.step(*rng.integers(3, size=(2, 128)))
    obs = env.observe("left", view.kind)
    return np.stack([obs] * view.stack, 1) if view.kind == "state" and view.stack > 1 else obs


@pytest.mark.parametrize("spec", SAVED, ids=lambda spec: Path(spec).name[:40])
@pytest.mark.slow
def test_a_saved_player_enters_a_variant_as_it_was_and_then_resumes_exactly(spec):
    run = pongbox.train(spec, epochs=2, **QUICK)
    fork = {"fork": run.path, "rules": "variant=gravity", "code": run.code, "quiet": True}
    entered, half, whole = (pongbox.train(**fork, epochs=epochs) for epochs in (2, 3, 4))
    obs = observations(run.left.view)
    before, after = (pongbox.load_policy(one).with_memory(128).act(obs) for one in (run, entered))
    # mfec's search for neighbours is approximate, and goes otherwise in a larger table.
    assert np.mean(before == after) >= (0.9 if "table_size" in spec else 1)
    resumed = pongbox.train(resume=half.path, epochs=4, code=run.code, quiet=True)
    assert_same_run(whole.path, resumed.path, 4)


@pytest.mark.parametrize(
    "spec",
    ["ac:stack=2", "ac:obs=pixels,size=8", "ac:obs=pixels,size=8,model=cnn", *SMALL_PLAIN.values()],
)
def test_the_torch_module_is_told_as_the_player_is(spec):
    run = pongbox.train(spec, rules="variant=spin", epochs=6, **QUICK)
    policy = pongbox.load_policy(run)
    obs = policy.checked(observations(policy.view, "variant=spin"))
    scores = pongbox.load_model(run)(torch.tensor(obs)).detach().numpy()
    np.testing.assert_allclose(scores[:, 0], policy.scores(obs)[0][:, 0], atol=1e-4)


def test_the_module_that_a_user_holds_grows_in_place():
    player = pongbox.train(epochs=1, **QUICK).left
    model, obs = player.model, torch.tensor(observations(player.view))
    before = model(obs).detach()
    pongbox.train(player, rules="variant=gravity", epochs=0, **QUICK)
    torch.testing.assert_close(model(obs), before)
    run = pongbox.train(player, epochs=2, **QUICK)
    torch.testing.assert_close(model(obs), pongbox.load_model(run)(obs))
    assert not torch.equal(model(obs), before)


def is_mirrored(run):
    obs, model = observations(run.left.view), pongbox.load_model(run)
    upright, flipped = (model(torch.tensor(one))[:, :3] for one in (obs, obs * UPSIDE_DOWN))
    return torch.equal(upright, flipped[:, [0, 2, 1]])


@pytest.mark.parametrize(
    ("teacher", "is_symmetric"),
    [
        ("planner", True),
        ("tracker:noise=0.1", True),
        ("ppo:model=gru", True),
        ("lopsided.py", False),
        ("ac:symmetry=false", False),
    ],
)
def test_a_student_mirrors_its_play_only_if_its_teacher_is_known_to(teacher, is_symmetric):
    Path("lopsided.py").write_text(LOPSIDED)
    spec = with_options(SMALL_OTHERS["imitate"], f"teacher={teacher}")
    assert is_mirrored(pongbox.train(spec, epochs=1, **QUICK)) is is_symmetric


def test_only_the_standard_game_and_its_rewards_are_taken_for_symmetric():
    def run(**settings):
        return pongbox.train(epochs=1, **QUICK | settings)

    plain = run(rules="paddle_height=24,hit_reward=1")
    assert is_mirrored(plain)
    assert not is_mirrored(run(rules="variant=wind"))
    assert not is_mirrored(run(left={"player": "ac", "reward": lambda step: step.reward}))
    assert not is_mirrored(run(left=f"ppo:init={plain.path}", rules="variant=wind"))


class TopPays(Variant):
    def frame(self, game):
        game.reward += 0.02 * (game.paddle_y < 0)


@pytest.mark.slow
@pytest.mark.parametrize("spec", ["ac", "q-learning"])
def test_a_reward_for_the_top_half_is_learnt(spec):
    bare = QUICK | {"games": None, "frames_per_epoch": None}
    run = pongbox.train(spec, rules=TopPays(), frames=4e6, **bare)
    assert np.mean(pongbox.record(run, "tracker", points=100).observations[:, 4] < 0) > 0.6


class RightTires(Variant):
    def frame(self, game):
        game.paddle_speed[1] *= 0.99


@pytest.mark.parametrize("side", [0, 1])
def test_under_a_variant_a_run_keeps_its_side_and_strangers_swap(side):
    players = ["ac:lr=0", "tracker"][:: 1 - 2 * side]
    run = pongbox.train(*players, rules=RightTires(), epochs=0, **QUICK)
    assert set(pongbox.record(run, "predictor", points=8).sides) == {side}

    pair = pongbox.train("tracker", "tracker", rules=RightTires(), epochs=0, **QUICK)
    own, other = (f"{pair.path}:side={name}" for name in ("left", "right"))
    partners, strangers = (
        pongbox.match(own, one, points=200, code=[RightTires]) for one in (other, "tracker")
    )
    assert partners.win_rate > 0.8 > 0.6 > strangers.win_rate


def test_two_runs_from_one_side_of_a_variant_can_train_against_each_other():
    first, second = (pongbox.train(rules=RightTires(), epochs=0, **QUICK) for _ in range(2))
    assert pongbox.train(first, second, epochs=0, **QUICK).left.rules == RightTires()
