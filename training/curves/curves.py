"""Learning curves of several runs, with the seeds of one setting gathered into a band."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.matches import LADDER_COLUMNS
from ...utils.errors import UserError, unknown
from ...utils.statistics.intervals import mean_and_radius
from ...utils.storage.run_folder import RunFolder, runs_under
from ..config import LIMITS, PLACEMENT, RECORD_KEEPING
from ..run_files.saved_run import SavedRun

MOST_CURVE_POINTS = 300
_COUNTS = ("epoch", "epochs", "frames", "points", "seconds", "decisions", "updates")  # start at 0


def title_of(run: SavedRun, name: str) -> str:
    """Return what to call a side or a rival: its label and, if another has that too, its name."""
    labels = {own: one.label for own, one in run.saved_players.items()}
    label = labels.get(name, name)
    return f"{label} ({name})" if [*labels.values()].count(label) > 1 else label


def series_of(run: SavedRun, x: str, y: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows in which both columns have a value. A long series is averaged in bins."""
    columns = run.columns
    if x not in columns or y not in columns:
        return None
    if not (known := np.isfinite(columns[x]) & np.isfinite(columns[y])).any():
        return None
    bins = np.arange(known.sum()) * min(MOST_CURVE_POINTS, known.sum()) // known.sum()
    xs, ys = (np.bincount(bins, columns[name][known]) / np.bincount(bins) for name in (x, y))
    if y.endswith(LADDER_COLUMNS) and x.endswith(_COUNTS) and columns["epoch"][0] == 1:
        with contextlib.suppress(UserError, KeyError):  # epoch 0 has a save, and no row
            return np.append(0, xs), np.append(run.ladder_at(0)[y], ys)
    return xs, ys


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    radius: np.ndarray  # half the width of the mean's 95% interval; NaN for one run
    longer_runs: Sequence[tuple[np.ndarray, np.ndarray]] = ()  # those that go on past the mean


def curve(runs: Sequence[SavedRun], x: str, y: str) -> Curve | None:
    """Return the runs' mean, as far as all of them reach, and each run that goes further."""
    if not (series := [found for run in runs if (found := series_of(run, x, y))]):
        return None
    xs = min((xs for xs, _ in series), key=lambda xs: xs[-1])
    mean, radius = mean_and_radius(np.array([np.interp(xs, *one) for one in series]))
    return Curve(xs, mean, radius, [one for one in series if one[0][-1] > 1.02 * xs[-1]])


def find_runs(paths: Sequence[Path]) -> list[SavedRun]:
    """Return the runs named. A folder of runs, such as a sweep's, stands for all of them."""
    folders = [run for path in paths for run in runs_under(path) or [RunFolder.open(path)]]
    return [SavedRun(folder.path) for folder in dict.fromkeys(folders)]


def by_setting(runs: Sequence[SavedRun]) -> dict[str, list[SavedRun]]:
    """Group the runs that differ only in their seed, and label each group."""
    ignored = {"seed", *LIMITS, *RECORD_KEEPING, *PLACEMENT}
    groups: dict[str, list[SavedRun]] = defaultdict(list)
    for run in runs:
        settings = {k: v for k, v in run.settings.items() if k not in ignored}
        code = [
            [stage.get(kind) for kind in ("files", "saves", "pongbox")] for stage in run.made_from
        ]
        key = json.dumps([settings, code], default=str)
        seeds = [other.settings.get("seed") for other in groups[key]]
        groups[str(run.folder.path) if run.settings.get("seed") in seeds else key].append(run)
    labelled: dict[str, list[SavedRun]] = {}
    for group in groups.values():
        setting = group[0].scored.get("setting")
        label = setting or group[0].folder.name
        if len(group) > 1:
            label = setting or label.rpartition("seed")[0].rstrip(",_- ") or label
            label += f" ({len(group)} seeds)"
        labelled[str(group[0].folder.path) if label in labelled else label] = group
    return labelled


def check_column(runs: Sequence[SavedRun], name: str, either_side: bool = False) -> str:
    """Return `name` or `left_<name>`, whichever is a column."""
    known = list(dict.fromkeys(column for run in runs for column in run.columns))
    if not known:
        raise UserError("There are no metrics yet. Train for at least one epoch.")
    for column in (name, f"left_{name}", *[f"right_{name}"] * either_side):
        if column in known:
            return column
    raise unknown("metric", name, known)


def columns_for(runs: Sequence[SavedRun], names: str) -> list[str]:
    """Return the columns for names parted by commas.

    A name without a side stands for each learner.
    """
    columns = []
    for name in filter(None, map(str.strip, names.split(","))):
        column = check_column(runs, name, either_side=True)
        learning = dict.fromkeys(side for run in runs for side in run.learner_names)
        both = [
            f"{side}_{name}"
            for side in learning
            if any(f"{side}_{name}" in r.columns for r in runs)
        ]
        columns += both if column != name and both else [column]
    return columns or [check_column(runs, names)]
