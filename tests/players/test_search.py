"""zero, grandmaster, and the estimates that come from it."""

import itertools

import numpy as np
import pytest
from helpers import assert_same_run
from scipy.optimize import linprog
from setups import QUICK, SMALL_OTHERS

import pongbox
from pongbox.players import load_policy
from pongbox.players.learning.search.value_search import arriving
from pongbox.pong_env import Rules, simulate
from pongbox.pong_env.observations.state_vector import in_pixels
from pongbox.pong_env.solving.matrix_game import best_mixes

SMALL = SMALL_OTHERS["zero"]


def test_a_frames_game_is_solved_exactly():
    tables = np.random.default_rng(0).integers(-3, 4, (150, 3, 3)).astype(np.float32)
    for table, mix in zip(tables, best_mixes(tables, 0.0, np.zeros(150, int)), strict=True):
        rows = np.hstack([-table.T, np.ones((3, 1))])
        bounds = [(0, 1)] * 3 + [(None, None)]
        best = linprog([0, 0, 0, -1], rows, np.zeros(3), [[1, 1, 1, 0]], [1], bounds)
        assert (mix @ table).min() == pytest.approx(-best.fun, abs=1e-6)


def test_a_backup_equals_its_plain_twin_through_the_real_game():
    search, places = load_policy("grandmaster").search_under(Rules()), np.arange(-108, 109, 4)
    for y, vy, speed in ((30, 11.0, 16.0), (-120, -9.0, 9.2)):
        ball = [104 / 128, y / 128, -speed / 16, vy / 16]
        obs = np.array([[*ball, p / 128, 0, 0, 0] for p in places], np.float32)
        flight = arriving(in_pixels(obs[:1]), 0)._replace(hitter=np.array([37]))
        after, _, missed = simulate(obs, 0, 0, frames=int(flight.frames[0]))
        returns = arriving(in_pixels(after[~missed]), 0)._replace(
            hitter=5 + np.flatnonzero(~missed)
        )
        table = np.full((55, 55), -1.0)  # [receiver, waiter]
        table[~missed] = -search.discount * search.values(returns, 0)[:, 5:60]
        for _ in range(flight.frames[0]):
            wide = np.pad(table, 1, "edge")
            moves = itertools.product(range(3), repeat=2)
            games = np.reshape([wide[a : a + 55, b : b + 55] for a, b in moves], (3, 3, 55, 55))
            table = (games.min(1).max(0) + games.max(0).min(0)) / 2
        np.testing.assert_allclose(search.values(flight, 1)[0, 5:60], table[:, 32], atol=2e-3)


@pytest.mark.slow
def test_zero_learns_from_itself_and_does_not_without_learning():
    size = {"frames": 3e4, "gifs": False, "eval_every": 0, "quiet": True}
    runs = [pongbox.train(f"zero:depth=1,lr={lr}", "self", **size) for lr in (4e-3, 0)]
    # A search of two returns beats planner with any value, so the opponent searches further.
    learnt, control = (
        pongbox.match(f"{run.path}:depth=2", "solver:depth=4", points=150) for run in runs
    )
    assert learnt.win_rate > 0.4 > 0.25 > control.win_rate
    assert learnt.as_json()["search"] == ["first"]


@pytest.mark.slow
def test_zero_resumes_exactly_in_a_league_under_uneven_rules():
    given = {"rival": "ac", "rules": "left_paddle_height=24"} | QUICK
    pongbox.train(SMALL, "league:every=1", epochs=4, out="whole", workers=2, **given)
    pongbox.train(SMALL, "league:every=1", epochs=2, out="halves", **given)
    pongbox.train(resume="halves", epochs=4)
    assert_same_run("whole", "halves", 4)


@pytest.mark.parametrize(
    ("spec", "rules", "message"),
    [
        ("zero", "paddle_speed=5", "evenly spaced"),
        ("zero", "speed_up=1.1..1.2", "speed_up"),
        ("zero", "hit_reward=1", "other rewards"),
        ("zero:obs=pixels", "default", "takes no obs"),
        ("zero:frameskip=2", "default", "frameskip"),
    ],
)
def test_zero_refuses_what_it_cannot_handle(spec, rules, message):
    with pytest.raises(ValueError, match=message):
        pongbox.train(spec, rules=rules, **QUICK)


def test_zero_plays_on_through_any_handicap():
    for handicap in ("noise=0.5", "hide=velocities", "delay=9,flicker=0.5"):
        assert pongbox.match(f"grandmaster:depth=1,proofs=1,{handicap}", "planner", points=6).losses


@pytest.mark.slow
def test_grandmaster_holds_its_wins_and_its_value_tells_who_is_winning():
    strong = pongbox.analyze("grandmaster", "solver:depth=3", points=30).statistics
    weak = pongbox.analyze("predictor", "solver:depth=3", points=30).statistics
    assert (strong["wins_thrown_away"], strong["win_rate"] > 0.8) == (0, True)
    given = [one["estimates"]["given_away_per_point"] for one in (strong, weak)]
    assert given[1] > 2 * given[0] > 0
    quick = "grandmaster:depth=2,proofs=0"
    even = pongbox.analyze(quick, quick, points=150, depth=2)
    for row in even.statistics["estimates"]["calibration"]:
        assert row["won"] == pytest.approx(row["estimated"], abs=0.15)


def test_other_rules_have_no_estimate_and_a_note(cli):
    words = "analyze", "tracker", "predictor", "--points", 4, "--rules", "paddle_height=24"
    assert "no estimate" in cli(*words).out
    noted = cli("match", "grandmaster:depth=1", "tracker", "--points", 2, "--rules", "speed_up=1.3")
    assert "learnt under other rules" in noted.err
    assert "searches with the rules" in noted.err
