"""What sweeps, tunings and comparisons share: budgets, scores, curves, folders and protocols."""

import html
import json
import re
import shutil
import time
import tomllib
from importlib.metadata import version
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from forked_workers import in_background
from helpers import rows_of, wait_until
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from setups import ROOT, SMALL, SMALL_OTHERS

import pongbox
from pongbox.players import ActorCritic, Learner

pytestmark = pytest.mark.usefixtures("no_study_figures")

TINY = {"games": 16, "points": 50, "seeds": 2, "workers": 1, "quiet": True}
BARE = {"gifs": False, "eval_every": 0}
LONG = "ac:hidden=8,lr=0.00123456,gamma=0.912345,entropy=0.0123456,gae_lambda=0.87654,steps=4"


def config_of(run):
    return tomllib.loads(Path(run, "config.toml").read_text())


class Risky(Learner):
    """Plays as predictor does. With `fault`, it goes wrong on odd seeds."""

    class Settings(Learner.Settings):
        fault: str = "none"

    def policy(self, sample=False):
        return pongbox.load_policy(f"predictor:frameskip={self.settings.frameskip}")

    def learn(self, experience):
        is_unlucky = self.seed % 2
        if is_unlucky and self.settings.fault == "error":
            raise ArithmeticError("unlucky")
        return {"loss": np.nan if is_unlucky and self.settings.fault == "nan" else 0.0}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    out = tmp_path_factory.mktemp("compared") / "study"
    learners = LONG, SMALL["es"], SMALL_OTHERS["imitate"]
    rules, tuning = "right_paddle_height=20", {"trials": 9, "tune_seeds": 1}
    space = ["lr_decay=0.5..0.99"]
    return pongbox.compare(
        *learners, frames=6000, rules=rules, space=space, out=out, **tuning, **TINY
    )


@pytest.mark.slow
def test_each_sentence_of_the_protocol_holds_for_the_run_folders(compared):
    runs = {row["learner"]: [*map(Path, row["runs"])] for row in compared.summary}
    everyone = [run for own in runs.values() for run in own]
    ends = {run: rows_of(run / "metrics.csv")[-1] for run in everyone}
    made_from = json.loads((everyone[0] / "made_from.json").read_text())[0]
    choosing = [*compared.path.glob("*,seed=1000000")]

    def trained(learners, rules):
        for config in map(config_of, everyone):
            assert f"{config['left']['player']} against {config['right']['player']}" in learners
            assert config["rules"]["right_paddle_height"] == float(rules)

    def budget(frames):
        assert {config_of(run)["frames"] for run in everyone} == {int(frames.replace(",", ""))}

    def took(text):
        for name, own in runs.items():
            frames = sorted({int(ends[run]["frames"]) for run in own})
            span = " to ".join(f"{one:,}" for one in frames)
            assert re.search(rf"{span} frames \([^)]*{re.escape(name)}", text)

    def teacher(name, who):
        assert {config_of(run)["left"]["teacher"] for run in runs[name]} == {who}

    def unaided():
        left = [config_of(run)["left"] for run in everyone if "imitate" not in run.name]
        assert not any(one.get(key) for one in left for key in ("shaping", "steepness", "variety"))

    def encoded():
        assert all(
            config_of(run)["left"][k] for run in everyone for k in ("symmetry", "scale_inputs")
        )

    def scored(opponent, points):
        for run in everyone:
            kept = json.loads((run / "scores.json").read_text())
            assert (kept["against"], kept["points"], kept["side"]) == ([opponent], int(points), 0)

    def finished():
        assert all(int(end["frames"]) >= 6000 for end in ends.values())

    def seeds(first, second):
        assert {config_of(run)["seed"] for run in everyone} == {int(first), int(second)}

    def tuned(name, total, random, by_tpe, optuna):
        own = [run for run in choosing if run.name.startswith(re.match(r"\w+", name)[0])]
        assert len(own) == int(total) == 1 + int(random) + int(by_tpe)
        assert (by_tpe, optuna) == ("1", version("optuna"))  # only the third batch had six scores
        assert all(0.5 <= config_of(run)["left"]["lr_decay"] <= 0.99 for run in own)

    def unpruned(count):
        assert len({config_of(run)["seed"] for run in choosing}) == int(count)
        assert all(int(rows_of(run / "metrics.csv")[-1]["frames"]) >= 6000 for run in choosing)

    def software(processor, versions):
        assert processor == made_from["processor"]
        assert all(f"{name} {version(name)}" in versions for name in ("numpy", "numba", "torch"))

    def met(points):
        shares = np.array([*compared.meetings.shares.values()])
        assert shares.shape == (6, 2, 2)
        np.testing.assert_allclose(2 * int(points) * shares, np.round(2 * int(points) * shares))

    checks = {
        r"The runs trained (.*), in .* under the rules right_paddle_height=(\d+)": trained,
        r"Each had a budget of ([\d,]+) frames": budget,
        r"A run stops only between updates, and they took (.*)": took,
        r"(\S+) has a teacher to copy \((\w+)\)": teacher,
        r"No other learner had any aid beyond its observations and the game's reward": unaided,
        r"The learners got the up-down flip and rescaled or pooled inputs": encoded,
        r"A run's score is .* against (\w+), over (\d+) fresh points, all on the left, .*": scored,
        r"No run diverged or failed": finished,
        r"The figures are means over seeds (\d+) and (\d+), and intervals .*": seeds,
        r"(\S+) had (\d+) trials: its defaults, (\d+) drawn at random and (\d+) chosen by TPE in "
        r"Optuna (\S+), over lr_decay in 0.5..0.99": tuned,
        r"No trial was pruned, and each was scored on (\d+) seed\(s\) that are not .*": unpruned,
        r"Each run had one core of (.*), with (.*)": software,
        r"Every seed of a row met every seed of each other row for (\d+) points, .*": met,
    }
    of_method = "The intervals do not cover", "Pairs of rows are compared by Welch"
    used = set()
    for sentence in (compared.path / "protocol.txt").read_text().partition(".\n")[0].split(". "):
        if not sentence.startswith(of_method):  # test_studies.py holds these to made-up scores
            (pattern,) = [one for one in checks if re.fullmatch(one, sentence)]
            checks[pattern](*re.fullmatch(pattern, sentence).groups())
            used.add(pattern)
    assert used == checks.keys()


@pytest.mark.slow
def test_curves_are_scores_and_end_at_the_tables_figure(compared):
    lines = compared.figures()["curves"].axes[0].lines
    rows = {row["learner"]: row for row in compared.summary}
    for group, line in zip(compared.groups, lines, strict=True):
        row = rows[group.name]
        assert line.get_xydata()[-1] == pytest.approx([row["frames"], row["score"]])
    assert len(rows_of(compared.path / "curves.csv")) == 3 * 11
    assert len([*Path(row["runs"][0]).glob("epoch_*")]) > 3


@pytest.mark.slow
def test_an_aid_is_in_every_output(compared):
    for name in ("summary.md", "summary.tex", "summary.csv", "curves.csv", "compare.html"):
        assert "teacher" in (compared.path / name).read_text(), name
    assert [*compared.as_json()["aids"]] == [SMALL_OTHERS["imitate"]]
    for figure in compared.figures().values():
        assert any("+teacher" in text.get_text().replace("\n", "") for text in figure.findobj(Text))


@pytest.mark.slow
@pytest.mark.parametrize("style", ["axes.formatter.use_mathtext", "text.usetex"])
def test_figures_are_whole_and_plain_under_a_users_style(compared, style):
    with matplotlib.rc_context({style: True}):
        for figure in compared.figures().values():
            FigureCanvasAgg(figure).draw()
            texts = [
                text for text in figure.findobj(Text) if text.get_text() and text.get_visible()
            ]
            assert not any(text.get_usetex() or "$" in text.get_text() for text in texts)
            whole = [text for text in texts if text.get_text().replace("\n", "") == LONG]
            assert whole
            for box in (text.get_window_extent() for text in whole):
                assert figure.bbox.contains(*box.min)
                assert figure.bbox.contains(*box.max)


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_runs_and_reports_rank_a_studys_runs_by_score_and_name_their_settings(compared, cli):
    found = pongbox.runs(compared.path)
    scores = [run["score"] for run in found]
    assert scores == sorted(scores, reverse=True) != sorted(scores)
    assert "best first by score" in repr(found)
    assert "lr_decay=" in found.tables()[0].as_text()
    page = html.unescape(pongbox.report(compared.path).read_text())
    assert f"the highest score, {found[0]['setting']}, seed" in page
    assert compared.verdict in page
    assert all(cell in page for row in compared.tables()[0].rows for cell in row)


@pytest.mark.slow
def test_learners_meet_on_equal_terms_unless_a_spec_asks():
    Path("net.py").write_text(
        "from torch import nn\nclass Net(nn.Linear):\n"
        "    def __init__(self):\n        super().__init__(8, 4)\n"
    )
    learners = SMALL["es"], SMALL["ga"] + ",shaping=0.5,symmetry=true", "ac:model=net.py:Net"
    result = pongbox.compare(*learners, frames=500, trials=0, **TINY | {"seeds": 1})
    es, ga, _ = (config_of(group.paths[0])["left"] for group in result.groups)
    keys = "shaping", "steepness", "variety", "symmetry", "scale_inputs"
    assert ([es[key] for key in keys], [ga[key] for key in keys]) == ([0] * 5, [0.5, 0, 0, 1, 0])
    assert "shaping=0.5" in result.protocol
    grids = {"left": [SMALL["es"], "ac"]}, {"rules.speed_up": [1.15, 1.2]}, {"left.lr": [0.1, 0.2]}
    sweeps = (pongbox.sweep(grid, left=SMALL["es"], epochs=0, **TINY, **BARE) for grid in grids)
    assert ["aids" in one.as_json() for one in sweeps] == [False, False, True]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.slow
def test_a_run_is_scored_on_its_own_side_if_the_paddles_differ(side):
    other = "right" if side == "left" else "left"
    grid = {f"rules.{other}_paddle_height": [8, 200]}
    players = {side: Risky, other: "tracker"}
    result = pongbox.sweep(grid, against="tracker", epochs=0, **players, **TINY, **BARE)
    easy, hard = (row["score"][0] for row in result.summary)
    assert (easy > 0.9, hard < 0.2) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["nan", "error"])
def test_a_run_that_goes_wrong_scores_nothing_in_every_study(fault):
    settings = TINY | {"seeds": 6, "frames": 1500}
    swept = pongbox.sweep({"left.fault": ["none", fault]}, left=Risky, **settings, **BARE)
    specs = [{"player": Risky, "fault": one} for one in ("none", fault)]
    result = pongbox.compare(specs, trials=0, **settings)
    safe, risky = swept.groups
    assert 0 < risky.failed == risky.scores.count(0) < 6
    assert [row["scores"] for row in result.summary] == [safe.scores, risky.scores]
    assert swept.summary[1]["score"][0] == pytest.approx(np.mean(risky.scores))
    assert result.head_to_head[0]["share"] > 0.55
    assert f"score 0: {risky.failed} of left.fault={fault}" in swept.protocol


@pytest.mark.slow
def test_a_budget_in_seconds_leaves_out_time_spent_waiting():
    class Waiting(ActorCritic):
        def loss(self, outputs, batch):
            time.sleep(0.02)
            waits.append(0.02)
            return super().loss(outputs, batch)

    waits = []
    result = pongbox.sweep(left=Waiting, seconds=0.05, **TINY | {"seeds": 1}, **BARE)
    ((least, most),) = [row["seconds_range"] for row in result.summary]
    assert 0.05 <= least == most < sum(waits)
    assert "0.05 s of its own processor time. A run stops only between updates, and they took" in (
        result.protocol
    )
    assert f"frames in {most:.1f} s." in result.protocol


@pytest.mark.slow
def test_unlike_learners_get_equal_frames_from_a_budget_in_epochs():
    grid = {"left": ["imitate:hidden=8,reuse=0.1,games=16", "es:games=128,population=32"]}
    result = pongbox.sweep(grid, epochs=2, points=10, seeds=1, workers=1, quiet=True, **BARE)
    assert all(1e5 <= row["total_frames"] < 1.05e5 for row in result.summary)


@pytest.mark.slow
def test_no_settings_are_tried_twice():
    space = {"steps": [4, 16], "lr_decay_every": [60, 7]}
    found = pongbox.tune("ac", space=space, trials=9, frames=500, tune_seeds=1, **TINY)
    tried = sorted((int(one["steps"]), int(one["lr_decay_every"])) for one in found.trials)
    assert tried == [(4, 7), (4, 60), (16, 7), (16, 60)]
    assert "ac had 4 trials: its defaults and 3 drawn at random" in found.protocol


@pytest.mark.parametrize(
    "words", ["sweep", "tune", "compare ac vpg", "compare ac vpg --out paper.html"]
)
def test_a_study_never_overwrites_a_users_files(cli, words):
    Path("paper").mkdir()
    files = [Path("paper/summary.md"), Path("paper.html")]
    for file in files:
        file.write_text("mine")
    refused = cli(*words.split(), *["--out", "paper"] * ("--out" not in words), "--frames", 100)
    assert (refused.status, "never overwritten" in refused.err) == (2, True)
    assert [file.read_text() for file in files] == ["mine"] * 2


@pytest.mark.slow
def test_a_second_command_on_a_folder_is_refused(cli):
    words = "sweep", "--seconds", 60, "--out", "s", "--workers", 1, "--no-gifs"
    with in_background(*words):
        wait_until(lambda: [*Path("s").glob("*/epoch_*")])
        refused = cli(*words)
    assert (refused.status, "Another command" in refused.err) == (2, True)
    assert not Path("saves").exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sweep", "tune", "compare"])
def test_an_older_releases_study_opens(command):
    folder = shutil.copytree(ROOT / "tests/fixtures/studies_of_format_3" / command, "study")
    found = pongbox.runs(folder)
    assert len(found) == len([*Path(folder).glob("*/config.toml")])
    assert all(run["setting"] and run["against"] == ["tracker"] for run in found)
    if command != "tune":
        reported = [float(row["score"]) for row in rows_of(f"{folder}/summary.csv")]
        assert [run["score"] for run in found] == sorted(reported, reverse=True)
    assert "has the highest win rate" in pongbox.report(folder).read_text()
    assert len(pongbox.tournament(folder, points=2).names) == len(found)
