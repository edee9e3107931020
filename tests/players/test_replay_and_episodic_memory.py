"""Replay, episodic tables, and the player that has both."""

import numpy as np
import pytest
from setups import QUICK, SMALL, with_options

from pongbox.players import DQN, MFEC, TwoMemory
from pongbox.players.learning.memories.episodic_table import EpisodicTable
from pongbox.players.learning.memories.replay import Replay, Transitions, plan_replay
from pongbox.players.two_memory import EC, RL, adaptive_factor
from pongbox.pong_env.observations.view import View
from pongbox.training import train

STATE, PIXELS = View().layout(), View("pixels").layout()


def test_replay_takes_the_least_of_its_limits_and_says_so(capsys):
    assert plan_replay(DQN.Settings(), STATE) == (1_000_000, 20_000, 100)
    by_budget = plan_replay(DQN.Settings(step_budget=1_000_000), STATE)
    assert by_budget[:3] == (100_000, 2000, 10)
    assert "step_budget" in capsys.readouterr().err
    capacity = plan_replay(DQN.Settings(replay_mb=10), PIXELS).capacity
    store = Replay(capacity, PIXELS).store
    assert store.obs.dtype == np.uint8
    assert 9.99e6 < sum(array.nbytes for array in store) <= 10e6
    with pytest.raises(ValueError, match="fewer than one batch"):
        plan_replay(DQN.Settings(step_budget=5000), STATE)


def numbered(first, count):
    new = Transitions.zeros(count, STATE)
    new.rewards[:] = first + np.arange(count)
    new.episodic[:] = new.rewards % 4 == 0
    return new


def test_replay_keeps_the_newest_and_samples_a_set_share():
    replay, rng = Replay(8, STATE), np.random.default_rng(0)
    replay.add(numbered(0, 6))
    replay.add(numbered(6, 5))
    assert set(replay.sample(500, rng, None).rewards) == set(range(3, 11))
    assert replay.sample(100, rng, 0.7).episodic.sum() == 70
    smaller = Replay(3, STATE)
    smaller.fill(replay.contents())
    assert set(smaller.store.rewards) == {8, 9, 10}


def write(table, entries, capacity=10):
    keys, returns = np.array(entries, np.float32).T
    return table.written(keys[:, None], returns, capacity)


def test_a_table_keeps_the_best_return_and_drops_the_oldest_write():
    empty = EpisodicTable(np.zeros((0, 1), np.float32), np.zeros(0, np.float32))
    table = write(empty, [(0, 5), (1, 1), (2, 2), (1, 7), (1, 3)])
    assert dict(zip(table.keys[:, 0], table.values, strict=True)) == {0: 5, 1: 7, 2: 2}
    table = write(table, [(-0.0, 4), (9, 0)], capacity=3)
    assert dict(zip(table.keys[:, 0], table.values, strict=True)) == {1: 7, 0: 5, 9: 0}
    queries = np.array([[1], [0.4], [8]], np.float32)
    assert table.estimate(queries, 2).tolist() == [7, 6, 3.5]
    assert table.estimate(queries, 1).tolist() == [7, 5, 0]
    assert np.isinf(table.estimate(queries, 3)).all()


def test_an_images_key_does_not_depend_on_its_batch():
    player = MFEC(obs="pixels")
    player.start(0)
    images = np.random.default_rng(0).integers(256, size=(40, 2, 32, 32), dtype=np.uint8)
    np.testing.assert_array_equal(
        player.policy().keys_of(images)[0][7:8], player.policy().keys_of(images[7:8])[0]
    )


def test_ec_factor_schedules():
    assert adaptive_factor([1, 0], [1, 1]) == 0.375
    assert adaptive_factor([1] * 5, [0.1]) == 0.95
    assert adaptive_factor([], [1]) == adaptive_factor([1], [0]) == adaptive_factor([0], [1]) == 0.5
    factors = []
    for settings in ({}, {"ec_start": 1}, {"ec_start": 0}, {"ec_factor": "0.3"}):
        player = TwoMemory(**{"ec_decay": 500_000} | settings)
        player.decisions = 200_000
        factors.append(player.ec_factor)
    assert factors == pytest.approx([0.6363, 1, 0, 0.3], abs=1e-4)


def test_the_better_memory_is_evaluated_and_a_tie_goes_to_dqn():
    player = TwoMemory()
    player.start(0)
    assert (type(player.dqn), type(player.mfec)) == (DQN, MFEC)
    player.scores[RL].append(0.5)
    player.scores[EC].append(0.5)
    assert type(player.policy()) is type(player.dqn.policy())
    player.scores[EC].append(1)
    assert type(player.policy()) is type(player.mfec.policy())


@pytest.mark.parametrize(
    ("options", "replay", "tables", "share"),
    [
        ("ec_factor=1,data_sharing=false", False, True, 0),
        ("ec_factor=0,data_sharing=false", True, False, 0),
        ("ec_factor=1", True, True, 1),
        ("ec_factor=0.5,sampling_weight=0.9", True, True, 0.5),
    ],
)
def test_who_plays_and_who_learns(options, replay, tables, share):
    last = train(with_options(SMALL["two-memory"], options), epochs=6, **QUICK).metrics[-1]
    assert (last["left_replay_size"] > 0, last["left_table_size"] > 0) == (replay, tables)
    assert last["left_ec_replay_share"] == pytest.approx(share, abs=0.15)
    assert last["left_ec_played"] == pytest.approx(last["left_ec_factor"], abs=0.3)
    assert 0 <= last["left_ec_score" if tables else "left_rl_score"] <= 1
