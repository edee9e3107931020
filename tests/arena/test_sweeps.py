import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, rows_of, timeless
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from setups import QUICK, QUICK_FLAGS, ROOT

from pongbox.training import train
from pongbox.training.curves.curves import columns_for, find_runs
from pongbox.training.curves.figures import curve_figure
from pongbox.utils.statistics.intervals import probability_of_improvement, scale_of

pytestmark = pytest.mark.slow

SWEEP = "sweep", "--grid", "left.lr=1e-3,1e-2", "--seeds", 2, *QUICK_FLAGS, "--json"


def test_a_sweep_is_ordinary_runs_that_resume(cli):
    first = cli(*SWEEP, "--epochs", 2).json
    shutil.rmtree(first["runs"][0])
    second = cli(*SWEEP, "--epochs", 4, "--workers", 2).json
    assert second["sweep"] == first["sweep"]
    cli("train", "--left", "ac:lr=1e-2", "--seed", 1, "--epochs", 4, "--out", "alone", *QUICK_FLAGS)
    assert_same_run("alone", second["runs"][3], 4)
    rows = rows_of(second["csv"])
    assert len({(row["left.lr"], row["seed"], row["epoch"]) for row in rows}) == len(rows) == 16
    finals = [timeless(run)[-1]["left_win_rate"] for run in second["runs"][:2]]
    assert second["summary"][0]["left_win_rate"][0] == pytest.approx(np.mean(finals))
    assert Image.open(second["plot"]).width > 500
    assert "another games" in cli(*SWEEP, "--out", first["sweep"], "--games", 8).err


def test_a_failed_run_does_not_stop_a_sweep(cli):
    done = cli(
        "sweep",
        "--grid",
        "left.lr=1e30,1e-3",
        "--seeds",
        1,
        "--epochs",
        2,
        "--out",
        "s",
        *QUICK_FLAGS,
    )
    assert done.status == 1
    assert "1 of 2 runs failed" in done.err
    assert len(timeless("s/left.lr=1e-3,seed=0")) == 2


def test_a_mistyped_metric_costs_no_training(cli):
    words = "sweep", "--seeds", 1, "--epochs", 1, "--out", "s", *QUICK_FLAGS
    assert "are kept" in cli(*words, "--y", "left_entropi").err
    before = rows_of("s/results.csv")
    assert cli(*words, "--y", "left_entropy").status == 0
    assert rows_of("s/results.csv") == before
    assert Image.open("s/results.png").width > 500


def test_a_sweep_from_toml(cli):
    result = cli(
        "sweep", "--config", ROOT / "examples/sweep.toml", "--epochs", 1, "--json", *QUICK_FLAGS
    )
    assert [row["seeds"] for row in result.json["summary"]] == [3] * 4


ONE = (
    "sweep",
    "--seeds",
    2,
    "--out",
    "s",
    *QUICK_FLAGS,
    "--eval-every",
    9,
    "--eval-points",
    8,
    "--json",
)


@pytest.mark.usefixtures("no_study_figures")
def test_every_row_is_at_the_budget_asked_for(cli):
    first = cli(*ONE, "--epochs", 2).json
    before = rows_of(first["csv"])
    train(resume="s/seed=0", epochs=5, quiet=True)
    assert cli(*ONE, "--epochs", 2).json["summary"] == first["summary"]
    assert [row["epoch"] for row in rows_of(first["csv"])] == [row["epoch"] for row in before]
    for budget in (("--epochs", 1), ("--frames", 1000)):
        fresh = cli(*ONE, *budget, "--out", f"fresh{budget[0]}").json["summary"]
        assert cli(*ONE, *budget).json["summary"] == fresh != first["summary"]
        assert "left_strength" in fresh[0]


def test_unlike_learners_get_epochs_of_one_length(cli):
    players = "left=ac:games=64;es:games=64,population=8,trials=8"
    words = (
        "--seeds",
        1,
        "--frames",
        "1e6",
        "--no-gifs",
        "--eval-every",
        0,
        "--workers",
        1,
        "--json",
    )
    for row in cli("sweep", "--grid", players, *words).json["summary"]:
        assert 1e6 <= row["total_frames"] < 1.05e6


def test_intervals_respect_a_rates_range_and_need_two_seeds(cli):
    assert scale_of("left_win_rate").mean_and_interval([0.5, 0.9, 0.95])[1][1] == 1
    assert scale_of("left_return").mean_and_interval([0.5, 0.9, 0.95])[1][1] > 1.3
    assert scale_of("left_entropy").mean_and_interval([0.1, 0.9])[1][0] == 0
    words = "sweep", "--seeds", 1, "--epochs", 1, *QUICK_FLAGS
    assert not re.search(r"[±\[]", cli(*words).out)
    assert cli(*words, "--json").json["summary"][0]["left_win_rate_interval"] is None


@pytest.mark.usefixtures("no_study_figures")
def test_the_probability_that_one_setting_beats_another(cli):
    assert probability_of_improvement([1, 2, 3], [2, 0]) == pytest.approx(4.5 / 6)
    beats = cli(*SWEEP, "--epochs", 1, "--y", "lr").json["beats"]
    assert beats == {"left.lr=1e-3": {"left.lr=1e-2": 0}, "left.lr=1e-2": {"left.lr=1e-3": 1}}


def test_tables_keep_users_text_as_text(cli):
    name = "a_b&c%|<i>$#"
    train(out=name, epochs=0, **QUICK)
    files = cli(*ONE, "--grid", f"right={name},tracker", "--epochs", 1).json["tables"]
    assert (
        r"right=a\_b\&c\%\textbar{}\textless{}i\textgreater{}\$\# & 2 &"
        in Path(files["latex"]).read_text()
    )
    assert r"| right=a\_b&amp;c%\|&lt;i&gt;\$# | 2 |" in Path(files["markdown"]).read_text()
    row = rows_of(files["csv"])[0]
    assert row["setting"] == f"right={name}"
    assert 0 <= float(row["left_win_rate_low"]) <= float(row["left_win_rate_high"]) <= 1


def test_a_race_has_both_sides_on_one_plot_and_its_legend_is_clear_of_them():
    records = find_runs([train("ac", "ppo", epochs=2, out="race", **QUICK).path])
    figure = curve_figure(
        {"x" * 90: records, "race": records}, "frames", *columns_for(records, "win_rate")
    )
    FigureCanvasAgg(figure).draw()
    (legend,), (axes,) = figure.legends, figure.axes
    assert [text.get_text() for text in legend.texts][2:] == [
        "race: ac",
        "race: ppo",
    ]
    box = legend.get_window_extent()
    assert not box.overlaps(axes.get_tightbbox())
    assert figure.bbox.x0 <= box.x0 < box.x1 <= figure.bbox.x1


@pytest.mark.parametrize("values", ["0,001", "1e-2,0,05", "0,001;0,01", "0,5,0,9"])
def test_a_decimal_comma_is_not_taken_for_two_values(cli, values):
    refused = cli("sweep", "--grid", f"left.lr={values}")
    assert (refused.status, "comma" in refused.err) == (2, True)


def test_a_sweep_deletes_only_what_it_wrote(cli):
    first = cli(*ONE, "--epochs", 1).json
    for epoch in Path("s/seed=0").glob("epoch_*"):
        shutil.rmtree(epoch)
    notes = [Path("s/seed=0/notes.txt"), Path("s/seed=0/gifs/favourite.gif")]
    for file in notes:
        file.write_text("mine")
    assert cli(*ONE, "--epochs", 1).json["summary"] == first["summary"]
    assert [file.read_text() for file in notes] == ["mine"] * 2
