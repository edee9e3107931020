"""Tuning and comparing, and studies that never mix conditions."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from forked_workers import in_background
from helpers import wait_until
from setups import QUICK, QUICK_FLAGS, ROOT

import pongbox
from pongbox.arena.studies.space import space_for
from pongbox.players import PPO, Learner
from pongbox.players.store.player_spec import new_player_class
from pongbox.players.store.registry import PLAYERS, player_class
from pongbox.players.store.specs import Spec
from pongbox.pong_env import simulate
from pongbox.training.curves.curves import by_setting, find_runs
from pongbox.utils.statistics.significance import difference, head_to_head

TINY = {"frames": 4000, "games": 16, "points": 50, "seeds": 2, "tune_seeds": 1, "workers": 1}
SWEEP = "sweep", "--out", "s", "--epochs", 1, "--points", 50, *QUICK_FLAGS
MINE = """import helper
from pongbox.players import PPO
class Mine(PPO):
    def loss(self, outputs, batch):
        loss, metrics = super().loss(outputs, batch)
        return helper.SCALE * 1 * loss, metrics
"""


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_sweeps_headline_is_the_final_player_on_fresh_points(cli, trained):
    players = f"right={trained}:weights_only=true,lr=0;ac:lr=0"
    words = *SWEEP, "--left", "tracker", "--grid", players, "--seeds", 2, "--against", "tracker"
    strong, untrained = cli(*words, "--json").json["summary"]
    assert (strong["score"][0] > 0.85, untrained["score"][0] < 0.2) == (True, True)
    assert "left_win_rate" in strong


@pytest.mark.parametrize("edited", ["mine.py", "helper.py"])
@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_sweep_refuses_to_add_a_seed_after_an_edit(cli, edited, monkeypatch):
    monkeypatch.delitem(sys.modules, "helper", raising=False)
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("SCALE = 1\n")
    words = *SWEEP, "--left", "mine.py"
    assert cli(*words, "--seeds", 1).status == 0
    assert MINE in [file.read_text() for file in Path("s/seed=0/sources").iterdir()]
    before = Path(edited).read_text()
    Path(edited).write_text(f"# a comment changes nothing\n{before}")
    assert cli(*words, "--seeds", 2).status == 0
    Path(edited).write_text(before.replace("1", "2"))
    for seeds in (3, "7,8"):
        refused = cli(*words, "--seeds", seeds)
        assert (refused.status, f"{edited} has changed" in refused.err) == (2, True)
    assert not Path("s/seed=2").exists()


@pytest.mark.usefixtures("no_study_figures")
def test_a_sweep_refuses_another_save_or_other_defaults(cli):
    run = pongbox.train(out="opponent", epochs=1, **QUICK)
    words = *SWEEP, "--right", "opponent:frozen=true", "--seeds", 1
    assert cli(*words).status == 0
    record = Path("s/seed=0/made_from.json")
    record.write_text((text := record.read_text()).replace('"left.lr": "0.008"', '"left.lr": "1"'))
    assert "left.lr was 1 and is now 0.008" in cli(*words).err
    record.write_text(text)
    pongbox.train(resume=run.path, epochs=2)
    assert "the saved player" in cli(*words).err


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_grid_key_applies_to_those_that_have_it_and_a_sweep_stands_for_its_runs(cli):
    grid = "--grid", "left=ac:steps=4,ppo", "--grid", "left.passes=1,3", "--seeds", 1
    settings = [row["setting"] for row in cli(*SWEEP, *grid, "--json").json["summary"]]
    assert settings == ["left=ac:steps=4", "left=ppo, left.passes=1", "left=ppo, left.passes=3"]
    assert sorted(by_setting(find_runs([Path("s")]))) == settings
    assert len(pongbox.tournament("s", points=4).names) == 3
    assert cli("sweep", "--grid", "left=ac,vpg", "--grid", "left.passes=1,3").status == 2


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_lower_budget_gives_the_first_tables_again_with_significant_digits(cli):
    words = *SWEEP, "--left", "ppo:steps=4,lr=1e-4", "--seeds", 2, "--y", "kl"
    first = cli(*words).out
    assert cli(*words, "--epochs", 2).out != first == cli(*words).out
    assert "e-0" in first


@pytest.mark.parametrize("name", [n for n in PLAYERS if issubclass(player_class(n), Learner)])
def test_every_learner_has_ranges_that_hold_its_defaults(name):
    settings = player_class(name)().settings
    space = space_for(settings, [], {})
    assert len(space) >= 3
    assert all(one.holds(getattr(settings, key)) for key, one in space.items())


def test_a_users_settings_get_ranges_within_their_bounds():
    settings = new_player_class(Spec(f"{ROOT}/examples/custom_player.py"))().settings
    space = {key: str(one) for key, one in space_for(settings, ["elite"], {}).items()}
    assert space == {"lr": "0.001..0.1", "gamma": "0.8..0.99"}


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_tuning_finds_a_better_setting_and_reports_on_other_seeds():
    budget = TINY | {"frames": 1.5e5, "games": 64, "points": 200, "against": "random"}
    found = pongbox.tune("ac:games=64,lr=1e-7", space="lr=1e-7..1e-2", trials=7, **budget)
    assert found.score > found.default_score + 0.1
    again = pongbox.train(found.best, games=64, frames=1.5e5, frames_per_epoch=3750, gifs=False)
    assert pongbox.match(again, "random").win_rate == pytest.approx(found.scores[0], abs=0.08)
    seeds = {path.name.rpartition("=")[2] for path in found.path.glob("*,seed=*")}
    assert seeds == {"0", "1", "1000000"}
    assert found.figure.exists()
    assert "0.001" in [label.get_text() for label in found.plot().axes[0].get_xticklabels()]


@pytest.mark.slow
def test_a_trial_that_diverges_scores_nothing_and_a_class_can_be_tuned():
    class Mine(PPO):
        pass

    found = pongbox.tune(Mine, space={"lr": [1e30, 2e30]}, trials=3, **TINY | {"frames": 9000})
    assert [trial["score"] for trial in found.trials[1:]] == [0, 0]
    assert "became" in found.trials[1]["problem"]


@pytest.mark.slow
def test_a_comparison_survives_a_kill_and_is_the_same_with_any_workers():
    flags = [word for key, value in TINY.items() for word in (f"--{key.replace('_', '-')}", value)]
    learners = "ac:label=<b>x</b>", "es:population=8"
    with in_background("compare", *learners, *flags, "--trials", 9, "--out", "killed"):
        wait_until(lambda: len(list(Path("killed").glob("*/scores.json"))) > 4)
    results = [
        pongbox.compare(*learners, trials=9, out=out, **TINY | {"workers": workers})
        for out, workers in (("killed", 1), ("whole", 2))
    ]
    first, second = ([(row["spec"], row["scores"]) for row in one.summary] for one in results)
    assert first == second
    assert results[0].head_to_head == results[1].head_to_head
    page = results[0].page.read_text()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    assert "9 trials" in page
    for name in ("scores", "curves", "head_to_head"):
        assert Path("killed", f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert json.dumps(results[0].as_json(), default=str, allow_nan=False)


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_comparisons_progress_shows_the_scores_that_it_reports(capsys):
    result = pongbox.compare("ac", "vpg", trials=0, **TINY)
    shown = capsys.readouterr().err
    for row in result.summary:
        assert row["score"] == row["vs_tracker"] > row["vs_planner"]
        for seed, score in enumerate(row["scores"]):
            assert f"{row['learner']}, seed {seed}: win rate {score:.1%}" in shown


@pytest.mark.slow
@pytest.mark.parametrize("methods", [2, 4])
def test_equal_methods_are_called_different_about_one_time_in_twenty(methods):
    rng = np.random.default_rng(0)

    def share_called_different(gap):
        draws = rng.normal(0.5, 0.05, (1500, methods, 5)) + gap * np.arange(methods)[:, None]
        pairs = [*itertools.combinations(range(methods), 2)]
        tables = [
            [difference(own[a], own[b], 10**9, len(pairs)) for a, b in pairs] for own in draws
        ]
        for row in itertools.chain(*tables):
            low, high = row["interval"]
            assert row["different"] == (row["p"] < 0.05) == (low > 0 or high < 0)
        return np.mean([any(row["different"] for row in table) for table in tables])

    assert 0.025 < share_called_different(0) < 0.065
    assert share_called_different(0.15) > 0.95


@pytest.mark.slow
def test_seeds_that_tie_leave_room_for_doubt(cli):
    untrained = "ac:lr=0", "vpg:lr=0"
    result = pongbox.compare(*untrained, trials=0, against="planner", **TINY)
    for row in result.summary:
        assert row["scores"] == [0, 0]
        assert row["interval"][1] > 0.03  # Wilson's bound for no win in 100 points
    words = *SWEEP, "--left", untrained[0], "--seeds", 2, "--against", "planner", "--json"
    (row,) = cli(*words).json["summary"]
    assert (row["score"][0], row["score_interval"][1] > 0.03) == (0, True)
    tied = [0.04] * 3, [0.02] * 3
    assert not difference(*tied, points=50, pairs=1)["different"]
    assert difference(*tied, points=5000, pairs=1)["different"]
    assert head_to_head(np.ones((3, 3)), points=50, pairs=1)["interval"][0] < 0.99


def test_an_interval_holds_only_possible_values():
    assert difference([0.1, 0.9], [0.0, 0.7], points=50, pairs=3)["interval"] == [-1, 1]
    assert head_to_head(np.array([[0.1, 0.3], [0.9, 0.8]]), 50, 3)["interval"] == [0, 1]


def test_the_seed_is_the_unit_when_two_learners_meet():
    rng = np.random.default_rng(0)
    skills = rng.normal(0, 0.05, (1500, 2, 5))
    shares = 0.5 + skills[:, 0, :, None] - skills[:, 1, None, :] + rng.normal(0, 0.01, (1500, 5, 5))
    assert 0.025 < np.mean([head_to_head(table, 10**9, 1)["different"] for table in shares]) < 0.065


@pytest.mark.slow
def test_recorded_points_replay(cli):
    cli("record", "champion", "predictor", "--points", 20, "--rules", "hit_reward=0.5")
    points = np.load("points.npz")
    given = (points[name] for name in ("observations", "actions", "opponent_actions"))
    after, rewards, ended = simulate(*given, "hit_reward=0.5")
    last = np.cumsum(points["lengths"]) - 1
    assert np.flatnonzero(ended).tolist() == last.tolist()
    np.testing.assert_array_equal(after[last], points["final_observations"])
    np.testing.assert_array_equal(after[~ended], points["observations"][1:][~ended[:-1]])
    np.testing.assert_array_equal(rewards, points["rewards"])
    np.testing.assert_array_equal(rewards[last], points["results"])
