"""Results that would be wrong without a word: equilibria, rules outside a game, saved wins."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, QUICK_FLAGS

from pongbox.arena import exploit, tournament
from pongbox.engine import matches
from pongbox.players import FunctionPlayer, load_policy
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.solving import judge
from pongbox.training import train
from pongbox.utils.statistics.nash import nash_weights


@pytest.mark.slow
@pytest.mark.parametrize("density", [1, 0.3, 0.05])
def test_nash_weights_are_an_equilibrium_in_any_order(density):
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 25, 60):
        table = np.triu(rng.integers(-2, 3, (size, size)) * (rng.random((size, size)) < density), 1)
        payoff, order = (table - table.T) / 4, rng.permutation(size)
        weights = nash_weights(payoff)
        assert (payoff @ weights).max() < 1e-7 and weights.min() >= 0
        np.testing.assert_allclose(nash_weights(payoff[order][:, order]), weights[order], atol=1e-4)


def test_copies_of_a_player_get_equal_weights_and_ratings():
    up, down = (FunctionPlayer(lambda obs, a=a: np.full(len(obs), a)) for a in (1, 2))
    players = ["champion", "tracker", "champion", "hardcoded", "champion", up, down]
    result = tournament(players, points=100)
    copies = [name for name in result.names if name.startswith("champion")]
    assert [result.nash_weights[name] for name in copies] == pytest.approx([1 / 3] * 3)
    assert result.ratings["tracker"] == pytest.approx(result.ratings["hardcoded"], abs=0.01)
    assert len(set(result.originals)) == 4


@pytest.mark.parametrize("spec", ["planner", "solver:depth=2"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_policy_outside_a_game_can_be_told_the_rules(spec, side):
    rules, sides = f"{side}_paddle_height=24", ["left", "right"][:: 1 if side == "left" else -1]

    def win_rate(policy):
        env, rival, results = PongEnv(64, rules=rules), load_policy("tracker"), []
        for _ in range(700):
            actions = [
                one.act(env.observe(own)) for one, own in zip((policy, rival), sides, strict=True)
            ]
            rewards, ended, _ = env.step(*actions[:: 1 if side == "left" else -1])
            results += list(rewards[int(side == "right"), ended] > 0)
        return np.mean(results)

    assert win_rate(load_policy(spec, rules=rules, side=side)) > 0.9 > win_rate(load_policy(spec))


def test_the_solver_outside_a_game_solves_each_flight_once():
    env, solver, solved = PongEnv(1), load_policy("solver:depth=2"), set()
    for _ in range(20):
        env.step(solver.act(env.observe("left")), [0])
        solved.add(solver._judges._outside[1]._keys.tobytes())
    assert len(solved) == 1 and Rules.model_fields["frame_limit"].metadata[1].le < judge.NO_LIMIT


def test_saved_wins_replay_whatever_the_handicaps():
    attack = exploit("tracker:sticky=0.2", attacker=["solver:depth=2,sticky=0.2"], points=8).best
    wins = json.loads((attack.run / "wins.json").read_text())["wins"]
    assert len(wins) > 4
    for win in wins:
        env, side = PongEnv(1, win["serve"]["seed"]), int(win["side"] == "right")
        for pair in zip(win["actions"], win["opponent_actions"], strict=True):
            rewards = env.step(*np.array(pair)[:: -1 if side else 1, None])[0]
        assert rewards[side, 0] == 1


def test_exploit_passes_code_to_a_saved_attacker(cli):
    Path("mine.py").write_text("from pongbox.players import PPO\nclass Mine(PPO): pass\n")
    train("mine.py", out="run", epochs=0, **QUICK)
    words = "--attacker", "run", "--code", "mine.py", "--frames", 1000, "--points", 4
    assert cli("exploit", "tracker", *words, "--workers", 1).status == 0


def test_the_ladder_is_the_same_in_batches(monkeypatch):
    def climb():
        return matches.climb_ladder(load_policy("champion"), 0, 50, 0, Rules())

    whole = climb()
    monkeypatch.setattr(matches, "games_that_fit", lambda policies: 37)
    assert climb() == whole


@pytest.mark.slow
def test_a_sweep_imports_only_what_was_named(cli):
    Path("my.pyproj").mkdir()
    Path("my.py").write_text("open('ran', 'w')")
    Path("my.pyproj/mine.py").write_text("from pongbox.players import PPO\nclass M(PPO): pass\n")
    for epochs in (1, 2):
        words = "--left", "my.pyproj/mine.py", "--seeds", 1, "--epochs", epochs
        assert cli("sweep", *words, *QUICK_FLAGS).status == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "words", [("gif", "tracker", "--out", "a.gif"), ("report", "run", "--out", "a.png")]
)
def test_a_full_disk_names_the_file(cli, small_run, monkeypatch, words):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    failed = cli(*words)
    assert (failed.status, f"'{words[-1]}': No space left" in failed.err) == (1, True)
