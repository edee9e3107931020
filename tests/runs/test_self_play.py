import itertools

import numpy as np
import pytest
from helpers import QUICK, SMALL

from pongbox.players.store.loading import load_entrant
from pongbox.training import train
from pongbox.training.league import LIVE, League, LeagueSettings, pfsp
from pongbox.training.schedules import learning_sides
from pongbox.utils.metrics_log import read_metrics


def turns(epochs, burst=0, growth=None, left_only_from=None):
    letters = {(True, False): "L", (False, True): "R", (True, True): "B"}
    return "".join(letters[learning_sides(e, burst, growth, left_only_from)] for e in range(epochs))


def test_burst_schedules():
    assert turns(3) == "BBB"
    assert turns(8, burst=3) == "LLLRRRLL"
    assert turns(10, growth=2) == "LRLLRRLLLL"
    assert turns(8, burst=1, left_only_from=5) == "LRLRLLLL"
    lengths = [len(list(run)) for _, run in itertools.groupby(turns(98, growth=1.5))]
    assert lengths[::2] == lengths[1::2] == [1, 2, 2, 3, 5, 8, 11, 17]


@pytest.mark.parametrize("right", ["ppo", SMALL["es"]])
def test_a_side_between_bursts_is_frozen(right):
    rows = train("ac", right, epochs=8, burst=2, **QUICK | {"frames_per_epoch": 6000}).metrics
    for side, expected in (("left", [1, 1, 0, 0] * 2), ("right", [0, 0, 1, 1] * 2)):
        assert [row[f"{side}_learning"] for row in rows] == expected
        assert (np.diff([0] + [row[f"{side}_updates"] for row in rows]) > 0).tolist() == expected


def test_self_play_learns_from_both_sides():
    run = train("ac", "self", epochs=2, **QUICK)
    last = run.metrics[-1]
    assert run.left is run.right
    assert run.left.decisions == last["left_decisions"] + last["right_decisions"]


def test_pfsp():
    assert pfsp(np.array([0.2, 0.5, 0.9]), 0) == pytest.approx([0.7111, 0.2778, 0.0111], abs=1e-4)
    assert pfsp(np.array([0.0, 1.0]), 0.1) == pytest.approx([0.95, 0.05])
    assert pfsp(np.ones(2), 0) == pytest.approx([0.5, 0.5])


def league(guests=(), **settings):
    made = League(load_entrant("ac"), LeagueSettings(**settings), "cpu")
    made.found([load_entrant(guest) for guest in guests])
    return made


def test_sampling_and_weights():
    assert league().odds() == {LIVE: 0.5, 1: 0.5}
    assert league(["tracker:weight=2"], sampling="uniform").odds() == {LIVE: 0.25, 1: 0.5, 2: 0.25}
    latest = league(sampling="latest")
    latest.take_snapshot(set())
    assert latest.odds() == {2: 1}


def test_old_results_fade():
    pool = league(memory=100)
    pool.record({1: (1000, 1000)})
    assert pool.odds()[1] < 0.06
    pool.record({1: (0, 1000)})
    assert pool.odds()[1] > 0.7


def test_the_pool_is_bounded_and_no_opponent_leaves_mid_point():
    pool = league(size=2)
    first = pool.policies[1].weights.copy()
    pool.learner.weights = pool.learner.weights + 1
    pool.take_snapshot(set())
    pool.record({1: (0, 50), 2: (50, 50)})
    pool.take_snapshot(playing={2})
    assert (set(pool.odds()), set(pool.policies)) == ({LIVE, 1, 3}, {1, 2, 3})
    pool.take_snapshot(set())
    assert set(pool.policies) == {1, 4}
    np.testing.assert_array_equal(pool.policies[1].weights, first)


def test_the_ladder_is_logged_and_names_the_best_epoch(trained):
    rows = {row["epoch"]: row for row in read_metrics(trained / "metrics.csv")}
    assert [epoch for epoch, row in rows.items() if row["left_strength"]] == [2, 4, 6, 8, 10, 12]
    assert rows[12]["left_vs_tracker"] > 0.8 > rows[12]["left_vs_planner"]
    spoilt = train(fork=trained, left="ac:lr=3,lr_min=3", epochs=14, gifs=False, quiet=True)
    assert load_entrant(f"{spoilt.path}:epoch=best").epoch == 12


def test_a_run_that_was_never_evaluated_has_no_best_epoch():
    run = train(epochs=1, **QUICK | {"eval_every": 0})
    with pytest.raises(ValueError, match="never evaluated"):
        load_entrant(f"{run.path}:epoch=best")
