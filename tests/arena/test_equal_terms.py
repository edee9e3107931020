"""A study changes only what it names, whatever the learner and the scheme."""

import itertools
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import rows_of, tensors
from setups import QUICK, SMALL, SMALL_OTHERS, SMALL_PLAIN

import pongbox
from pongbox.players import Learner, ModulePolicy
from pongbox.utils.settings import as_text, flattened

pytestmark = pytest.mark.usefixtures("no_study_figures")

LEARNERS = SMALL | SMALL_PLAIN | SMALL_OTHERS
BARE = {"gifs": False, "eval_every": 0, "workers": 1, "quiet": True}
TINY = {"seeds": 1, "points": 2, "against": "random", "games": 16}


def settings_of(path):
    config = tomllib.loads(Path(path, "config.toml").read_text())
    return {key: as_text(value) for key, value in flattened(config).items()}


def repeated_from_protocol(result, group):
    """Train a row again from nothing but the protocol's text."""
    (frames,) = re.findall(r"a budget of ([\d,]+) frames", result.protocol)
    lists = re.findall(
        rf"(?:names them|The row {re.escape(group.name)} also had): (.*)\.", result.protocol
    )
    given = {}
    for key, value in (pair.split("=", 1) for text in lists for pair in text.split(", ")):
        *owners, name = key.split(".")
        table = given
        for owner in owners:
            table = table.setdefault(owner, {})
        table[name] = value
    given["rival"] = [*given.get("rival", {}).values()]
    return pongbox.train(**given, frames=frames.replace(",", ""), **BARE)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_rows_differ_only_in_what_is_named_or_shown_and_the_protocol_repeats_them(name):
    schemes = ["tracker", "self", "league", "vpg:steps=8"]
    result = pongbox.sweep({"right": schemes}, left=LEARNERS[name], frames=6000, **TINY, **BARE)
    table = result.tables()[0]
    rows = [settings_of(group.paths[0]) for group in result.groups]
    for (first, cells), (second, _) in itertools.permutations(
        zip(rows, table.rows, strict=True), 2
    ):
        for key in first.keys() & second.keys():
            if first[key] != second[key] and not key.startswith("right."):
                assert f"{key}={first[key]}" in cells[-1]
    assert len({tuple(v for k, v in row.items() if k.startswith("left.")) for row in rows}) == 1
    assert all(6000 <= row["frames"] < 8000 for row in result.summary)
    assert f"{name} against a league" in result.protocol
    league = result.groups[2]
    assert league.runs[0].metrics[-1]["pool_size"] > 1
    again = repeated_from_protocol(result, league)
    np.testing.assert_equal(*(tensors(run, again.epochs) for run in (again, league.paths[0])))


def presets(grid, **settings):
    result = pongbox.sweep(grid, epochs=0, **settings, **TINY, **BARE)
    return [settings_of(group.paths[0])["left.preset"] for group in result.groups]


@pytest.mark.slow
def test_rows_that_would_choose_different_presets_all_take_plain():
    assert presets({"right": ["self", "league"]}) == ["self-play"] * 2
    assert presets({"rules.hit_reward": [0, 1]}, right="self") == ["plain"] * 2
    assert presets({"right": ["self", "tracker"]}, left="ac:preset=self-play") == ["self-play"] * 2


def test_what_follows_from_a_named_setting_is_in_every_table():
    result = pongbox.sweep({"left.obs": ["state", "pixels"]}, epochs=0, **TINY, **BARE)
    state, pixels = (row["also_differs_in"] for row in result.summary)
    assert (state["left.stack"], pixels["left.stack"], "left.obs" in state) == ("1", "2", False)
    for name in ("summary.md", "summary.tex", "summary.csv"):
        assert "left.stack=2" in (result.path / name).read_text()


@pytest.mark.slow
def test_a_league_with_rivals_keeps_to_the_budget_and_the_limits_may_change():
    settings = {"right": "league", "rival": SMALL["vpg"] + ",games=16", "out": "s"} | TINY | BARE
    for frames in (8000, 16_000, 4000):
        (row,) = pongbox.sweep(frames=frames, **settings).summary
        assert frames <= row["frames"] < frames + 3000


class Raw(Learner):
    def build(self):
        self.model = torch.nn.Linear(8, 3)

    def policy(self, sample=False):
        return ModulePolicy(self, self.model, sample)

    def learn(self, experience):
        return {}


class Encoded(Raw):
    def build(self):
        self.model = self.default_model()


@pytest.mark.slow
def test_the_encoding_is_off_for_all_beside_a_learner_that_does_without_it():
    def compared(*own):
        learners = "ppo", SMALL_PLAIN["sarsa"], *own
        result = pongbox.compare(*learners, frames=50, trials=0, workers=1, quiet=True, **TINY)
        flips = [settings_of(group.paths[0])["left.symmetry"] for group in result.groups[:2]]
        return flips, {row["learner"]: row["also_differs_in"] for row in result.summary}

    assert compared(Encoded)[0] == ["true", "true"]
    flips, differences = compared(Raw, Encoded)
    assert flips == ["false", "false"]
    (encoded,) = (own for name, own in differences.items() if "Encoded" in name)
    assert encoded["left.symmetry"] == "true"


@pytest.mark.slow
def test_a_sweeps_rows_meet_at_the_budget_and_one_number_is_an_axis(trained):
    grid = {"left.lr": [1e-2, 0, 1e-4]}
    settings = TINY | BARE | {"seeds": 2, "points": 40, "out": "s"}
    result = pongbox.sweep(grid, epochs=0, **settings)
    along = result.plot().axes[1]
    assert (along.get_xlabel(), [*along.lines[0].get_xdata()]) == ("left.lr", [0, 1e-4, 1e-2])
    assert along.lines[0].get_ydata()[0] == result.summary[1]["score"][0]

    # A meeting's seed follows from the rows' names, so they hold no temporary path.
    name = shutil.copytree(trained, "runs/of/last/winter/with/a/path/too/long/for/a/folder/trained")
    players = {"left": [f"{name}:lr=0", "ac:lr=0"]}
    result = pongbox.sweep(players, epochs=0, **settings | {"out": "met", "points": 400})
    (met,) = result.head_to_head
    assert (met["first"], met["share"] > 0.9) == (f"left={name}:lr=0", True)
    assert rows_of("met/head_to_head.csv")[0]["first"] == met["first"]
    assert len(result.plot().axes) == 1
    assert all(len(path.name) < 60 for group in result.groups for path in group.paths)


@pytest.mark.slow
def test_a_sweep_of_forks_keeps_the_parents_players():
    parent = pongbox.train(SMALL["ppo"], "predictor:delay=60", epochs=2, out="parent", **QUICK)
    grid, given = {"left.lr": [1e-3, 0]}, {"fork": "parent", "seeds": 1, "points": 200} | BARE
    result = pongbox.sweep(grid, left="ppo", epochs=4, **given)
    for group in result.groups:
        own = settings_of(group.paths[0])
        assert (own["left.player"], own["left.steps"], own["right.delay"]) == ("ppo", "8", "60")
        assert group.scores[0] > 0.2  # it would win next to nothing against a predictor on time
    assert result.as_json()["curves"][0]["frames"] == parent.frames
    assert f"ppo against predictor in a fork of {Path('parent/epoch_000002')}" in result.protocol
    with pytest.raises(ValueError, match=r"left\.lr needs its player"):
        pongbox.sweep(grid, epochs=4, **given)
    with pytest.raises(ValueError, match="total of --frames or --epochs"):
        pongbox.sweep(grid, left="ppo", seconds=1, **given)


def test_rows_that_learnt_different_games_do_not_meet():
    result = pongbox.sweep({"rules.speed_up": [1.1, 1.2]}, epochs=0, **TINY, **BARE)
    assert not result.head_to_head
    assert " met " not in result.protocol


def test_a_folder_of_runs_plays_by_their_rules_beside_a_named_player():
    result = pongbox.sweep(rules="variant=gravity", epochs=0, **TINY | {"seeds": 2}, **BARE)
    assert pongbox.tournament([result.path, "tracker"], points=2).rules.variant == "gravity"
