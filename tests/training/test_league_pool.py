"""Who a league's learners meet, given results that the test makes up."""

import numpy as np
import pytest

from pongbox.training.planning.building import build
from pongbox.training.planning.resolving import resolve
from pongbox.training.schemes.sampling import pfsp

LIVE = 0


def league(guests=(), rivals=None, **settings):
    rival = [{"player": spec, "name": name} for name, spec in (rivals or {}).items()]
    right = {"player": "league", "every": 1} | settings
    return build(resolve({"right": right, "pool": list(guests), "rival": rival}))


def odds(league, host="left"):
    league.before_games(host)
    return league.odds(host)


def met(league, host):
    members = league.pool.members
    return {(members[key].learner, members[key].role) for key, p in odds(league, host).items() if p}


def test_pfsp():
    assert pfsp(np.array([0.2, 0.5, 0.9]), 0) == pytest.approx([0.7111, 0.2778, 0.0111], abs=1e-4)
    assert pfsp(np.array([0.0, 1.0]), 0.1) == pytest.approx([0.95, 0.05])
    assert pfsp(np.ones(2), 0) == pytest.approx([0.5, 0.5])


def test_sampling_and_weights():
    assert odds(league()) == {LIVE: 0.5, 1: 0.5}
    assert odds(league(["tracker:weight=2"], sampling="uniform")) == {LIVE: 0.25, 1: 0.5, 2: 0.25}
    latest = league(sampling="latest")
    latest.end_epoch(1, set)
    assert odds(latest) == {2: 1}


def test_old_results_fade():
    made = league(memory=100)
    made.record("left", {1: (1000, 1000)})
    assert odds(made)[1] < 0.06
    made.record("left", {1: (0, 1000)})
    assert odds(made)[1] > 0.7


def test_the_pool_is_bounded_and_no_opponent_leaves_mid_point():
    made = league(size=2)
    policies, learner = made.pool.policies, made.learners["left"]
    first = policies[1].weights.copy()
    learner.weights = learner.weights + 1
    made.end_epoch(1, set)
    made.record("left", {1: (0, 50), 2: (50, 50)})
    made.end_epoch(2, lambda: {2})
    assert (set(odds(made)), set(policies)) == ({LIVE, 1, 3}, {1, 2, 3})
    made.end_epoch(3, set)
    assert set(policies) == {1, 4}
    np.testing.assert_array_equal(policies[1].weights, first)


@pytest.mark.parametrize("sampling", ["pfsp", "nash", "uniform"])
def test_all_meet_each_other_and_each_others_snapshots(sampling):
    made = league(rivals={"es": "es", "hunter": "ppo:exploiter=true"}, sampling=sampling)
    everybody = {(name, role) for name in ("left", "es") for role in ("live", "snapshot")}
    assert met(made, "left") == met(made, "es") == everybody
    assert met(made, "hunter") == {("left", "live")}


def test_nash_draws_from_the_equilibrium_of_the_running_results():
    """The snapshots are a rock, a paper and a scissors that wins and loses twice as heavily."""
    made, n = league(sampling="nash", uniform_share=0, memory=1e9), 100_000
    made.record("left", {1: (0.6 * n, n)})
    made.end_epoch(1, set)
    made.pool.members[LIVE].results.clear()
    made.record("left", {1: (0.3 * n, n), 2: (0.7 * n, n)})
    made.end_epoch(2, set)
    assert odds(made) == pytest.approx({LIVE: 0, 1: 0.4, 2: 0.4, 3: 0.2}, abs=1e-3)


def test_an_exploiter_that_is_far_behind_meets_snapshots_at_its_level():
    made = league(rivals={"hunter": "ppo:exploiter=true"}, memory=1e9)
    made.end_epoch(1, set)
    old, new = made.pool.keys("snapshot")
    made.record("hunter", {LIVE: (500, 10_000), old: (5000, 10_000), new: (1000, 10_000)})
    wanted = {LIVE: 0.5, old: 0.5 * 25 / 34, new: 0.5 * 9 / 34}
    assert odds(made, "hunter") == pytest.approx(wanted, abs=1e-3)


def test_an_exploiter_enters_the_pool_at_seventy_percent_and_starts_afresh():
    made = league(rivals={"hunter": "ppo:exploiter=true"}, every=1000)
    began = made.learners["hunter"].weights
    learnt = made.learners["hunter"].weights = began + 1
    for epoch, result in enumerate([(20, 20), (660, 1000)], 1):  # too few, and then too weak
        made.record("hunter", {LIVE: result})
        assert made.end_epoch(epoch, set) == []
    made.record("hunter", {LIVE: (800, 1000)})
    assert made.end_epoch(3, set) == ["hunter"]
    (key,) = made.pool.keys("snapshot", of="hunter")
    np.testing.assert_array_equal(made.pool.policies[key].weights, learnt)
    np.testing.assert_array_equal(made.learners["hunter"].weights, began)
    assert odds(made)[key] > 0 and made.end_epoch(4, set) == []
