"""The charts of a report on runs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ...training.curves.curves import Curve, series_of, title_of
from ...training.curves.figures import NARROW, Groups, Line, line_figure, lines_of, small_curves
from ...training.run_files.saved_run import SavedRun
from ...utils.statistics.intervals import NUMBER, Z, scale_of
from .progress import Progress, places_of
from .standings import History

LADDER = {"strength": "won against the scripted players"} | {
    f"vs_{name}": f"won against {name}" for name in ("tracker", "predictor", "planner")
}
TRAINING = {
    "win_rate": "points won in training",
    "return": "reward for each point",
    "rally_length": "returns for each point",
    "loss": "loss, which it minimises",
    "entropy": "entropy: how random it is",
    "lr": "learning rate",
}


class Charts(NamedTuple):
    """One learner's charts."""

    learner: str
    first: list[Figure]
    others: list[Figure]
    constant: list[str]  # the titles of those that are left out


def charts_of(
    groups: Groups, x: str, name: str, title: str, columns: Mapping[str, str], first: list[str]
) -> Charts:
    """Draw a learner's `columns`, those that are `first` apart. Each has its title."""
    charts = Charts(title, [], [], [])
    for metric, words in columns.items():
        column = f"{name}_{metric}"
        series = [series_of(run, x, column) for group in groups.values() for run in group]
        if len(values := {value for one in series if one for value in one[1]}) == 1:
            charts.constant.append(f"{words} ({scale_of(column).text(values.pop())})")
        elif values:
            figure = small_curves(lines_of(groups, x, [column]), x, words, scale_of(column))
            (charts.first if metric in first else charts.others).append(figure)
    return charts


def progress_chart(run: SavedRun, x: str, progress: Progress) -> Figure:
    places, radii = places_of(run, x, progress.epochs), Z * np.sqrt(progress.variances)
    line, score = Line("", Curve(places, progress.means, radii), 0), progress.score
    return small_curves([line], x, f"{score.words}, in test games", score.scale)


def ratings_chart(run: SavedRun, found: History, x: str) -> Figure:
    """Plot each learner's rating, and a level line for each scripted player."""
    lines = []
    for name, ratings in found.ratings.items():
        epochs, elos, radii = np.array(ratings).T
        curve = Curve(places_of(run, x, epochs), elos, radii)
        lines.append(Line(title_of(run, name), curve, len(lines)))
    places = np.linspace(lines[0].curve.x[0], lines[0].curve.x[-1], 12)
    for dashes, (name, elo) in enumerate(found.anchors.items(), 1):
        lines.append(Line(name, Curve(places, 0 * places + elo, np.nan * places), 7, dashes))
    return line_figure(lines, x, "Elo", NUMBER, NARROW)
