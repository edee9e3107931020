import shutil

import numpy as np
import pytest
from helpers import rows_of
from PIL import Image

from pongbox.arena import tournament
from pongbox.training import match
from pongbox.utils.statistics.intervals import mean_and_radius, wilson
from pongbox.utils.statistics.nash import nash_weights
from pongbox.utils.statistics.ratings import cycling, elo, elo_radii

RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], float)


def test_intervals():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert mean_and_radius(np.array([1.0, 2, 3])) == pytest.approx((2, 2.484), abs=1e-3)


def test_deterministic_players_play_different_points_on_both_sides():
    assert 0.4 < match("tracker", "tracker", points=500).win_rate < 0.6
    assert match("tracker", "tracker", seed=1) != match("tracker", "tracker", seed=2)
    lopsided = match("tracker", "tracker", points=500, rules="left_paddle_height=256")
    assert (lopsided.wins, lopsided.losses) == (250, 250)
    assert match("tracker", "tracker", points=7, rules="frame_limit=5").draws == 7


def test_elo_recovers_true_ratings_and_stays_finite():
    true = np.array([1000, 1200, 700])
    scores = 1e6 / (1 + 10 ** ((true - true[:, None]) / 400)) * (1 - np.eye(3))
    assert elo(scores, 0) == pytest.approx(true, abs=0.1)
    assert 500 < np.diff(elo(np.array([[0, 0], [100, 0]])))[0] < 1500


def test_nash_averaging():
    assert nash_weights(RPS) == pytest.approx([1 / 3] * 3, abs=1e-6)
    twice = RPS[[0, 1, 2, 2]][:, [0, 1, 2, 2]]
    assert nash_weights(twice) == pytest.approx([1 / 3, 1 / 3, 1 / 6, 1 / 6], abs=1e-6)
    assert nash_weights(np.zeros((4, 4))) == pytest.approx([0.25] * 4)
    rng = np.random.default_rng(0)
    for size in (2, 5, 20, 40):
        table = rng.normal(size=(size, size))
        assert ((table - table.T) @ nash_weights(table - table.T)).max() < 1e-5


def test_a_tournament_in_every_form(cli, trained):
    shutil.copytree(trained, "=1+1")
    shutil.copytree(trained, "[bold]$x_$")
    specs = ["Predictor", "hardcoded", "random", "=1+1", "[bold]$x_$"]
    files = "--csv", "out/table.csv", "--heatmap", "map.png", "--points", 200
    ratings = cli("tournament", *specs, "--json", *files).json["ratings"]
    assert list(ratings) == specs
    assert ratings["Predictor"] > ratings["hardcoded"] == 1000 > ratings["random"]
    assert tournament(specs[::-1], points=200, workers=2).ratings == pytest.approx(
        ratings, abs=0.01
    )
    assert "[bold]$x_$" in cli("tournament", *specs, "--points", 10).out
    rows = rows_of("out/table.csv")
    assert len(rows) == 20
    assert "'=1+1" in {row["player"] for row in rows}
    assert all(float(row["low"]) <= float(row["win_rate"]) <= float(row["high"]) for row in rows)
    assert Image.open("map.png").width > 500


def test_only_a_plain_tracker_anchors_the_ratings():
    ratings = tournament(["tracker:delay=20", "tracker"], points=50).ratings
    assert ratings["tracker:delay=20"] < ratings["tracker"] == 1000


def test_one_run_is_a_tournament_of_its_epochs(trained):
    ratings = tournament([trained], points=100).ratings
    assert list(ratings) == [f"{trained}:epoch={epoch}" for epoch in (0, 4, 8, 12)]
    assert min(ratings, key=ratings.get).endswith("=0")


def test_exploit_finds_the_trackers_weakness(cli):
    attackers = "--attacker", "ac", "--attacker", "ppo"
    found = cli("exploit", "tracker", *attackers, "--frames", "4e6", "--workers", 1, "--json").json
    assert found["win_rate"] > 0.7
    assert len(found["attacks"]) == 2
    assert Image.open(found["gif"]).n_frames > 50


def test_cycling_is_what_no_ranking_explains():
    rock_paper_scissors = 1e6 * np.array([[0, 0.9, 0.1], [0.1, 0, 0.9], [0.9, 0.1, 0]])
    assert cycling(rock_paper_scissors).share == pytest.approx(1)
    ranking = 1 / (1 + np.exp(np.subtract.outer(np.arange(6), np.arange(6)) / 4))
    assert cycling(1e6 * ranking).share == pytest.approx(0, abs=1e-6)
    found = [cycling(table) for table in sampled(ranking, 60, 200)]
    assert np.mean([one.share / one.by_chance for one in found]) == pytest.approx(1, abs=0.15)


def sampled(rates, points, count):
    for wins in np.triu(np.random.default_rng(0).binomial(points, rates, (count, *rates.shape)), 1):
        yield wins + np.tril(points - wins.T, -1)


def test_rating_intervals_cover_the_truth_nineteen_times_in_twenty():
    true = np.array([1000, 900, 1100, 1250])
    rates = 1 / (1 + 10 ** (-np.subtract.outer(true, true) / 400))
    misses = [abs(elo(table, 0) - true) > elo_radii(table, 0) for table in sampled(rates, 200, 300)]
    assert np.mean(np.array(misses)[:, 1:]) == pytest.approx(0.05, abs=0.025)
