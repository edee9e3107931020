"""Plots, drawn without a display. Labels are users' text, so none is read as mathematics."""

import contextlib
import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator

from ...pong_env.rules import SIDES
from ...utils.errors import UserError
from ...utils.files.atomic import output
from ...utils.statistics.intervals import NUMBER, RATE, Scale, scale_of
from ..run_files.saved_run import SavedRun
from .curves import (
    Curve,
    by_setting,
    check_column,
    columns_for,
    curve,
    find_runs,
    series_of,
    title_of,
)

FIGURE_SUFFIXES = (".pdf", ".svg", ".png")
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999"]
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
    "legend.frameon": False,
}
DASHES = ("solid", "dashed", "dotted", "dashdot")
NARROW = 3.1  # inches: one column of a paper, or a phone's screen with text of 11 pixels
Groups = Mapping[str, Sequence[SavedRun]]


class ShownFigure(Figure):
    """A figure that shows itself in a notebook, though pyplot has not been set up."""

    def draw(self, renderer: Any) -> None:
        with styled():  # ticks are made now, wherever the figure is shown or saved from
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return as_bytes(self, "png", 120)


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Set the user's own style aside. It may send labels to LaTeX, or make them white on white."""
    with matplotlib.style.context(["default", STYLE]):
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def use_log_x(axes: Axes) -> None:
    """Give an x axis a log scale. Its usual labels are mathtext, which STYLE switches off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")


class Line(NamedTuple):
    name: str
    curve: Curve
    colour: int
    dashes: int = 0


def lines_of(groups: Groups, x: str, ys: Sequence[str]) -> list[Line]:
    """Return each group's mean of each column."""
    lines = []
    for index, (label, runs) in enumerate(groups.items()):
        for number, y in enumerate(ys):
            if found := curve(runs, x, y):
                name = label if len(ys) == 1 else f"{label}: {_column_label(runs[0], y, ys)}"
                lines.append(Line(name, found, number if len(groups) == 1 else index, number))
    return lines


def small_curves(lines: Sequence[Line], x: str, title: str, scale: Scale) -> Figure:
    """Plot some lines, without a legend, for a page that has many."""
    with styled():
        figure = Figure((NARROW, 2.0))
        axes = figure.add_axes((0.19, 0.21, 0.76, 0.66))
        axes.set_title(title, y=1.0)
        axes.locator_params(nbins=4)
        draw_lines(axes, lines, x, scale)
    return figure


def draw_lines(axes: Axes, lines: Sequence[Line], x: str, scale: Scale) -> list[Any]:
    """Draw lines, each with a band if it is a mean of several runs. Return what was drawn."""
    drawn = []
    for _, found, index, dashes in lines:
        style = DASHES[(dashes + index // len(COLOURS)) % len(DASHES)]
        marker, ink = "o" if len(found.x) < 12 else None, colour(index)
        drawn += axes.plot(found.x, found.mean, color=ink, ls=style, lw=1.3, marker=marker, ms=3)
        band = scale.interval(found.mean, found.radius)
        axes.fill_between(found.x, *band, color=ink, alpha=0.18, lw=0)
        for run in found.longer_runs:
            axes.plot(*run, color=ink, ls=style, lw=0.7)
    if scale is RATE:
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter("{x:.0%}")
    if x == "frames" or x.endswith("decisions"):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(x.replace("_", " "))
    axes.grid(alpha=0.25, lw=0.5)
    return drawn


def _split(run: SavedRun, column: str) -> tuple[str, str]:
    """Split a column's name into the player that it belongs to and what it measures."""
    for name in sorted([*SIDES, *run.learner_names], key=len, reverse=True):
        if column.startswith(f"{name}_"):
            return name, column.removeprefix(f"{name}_")
    return "", column


def _measures(run: SavedRun, columns: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(_split(run, column)[1] for column in columns))


def _column_label(run: SavedRun, column: str, columns: Sequence[str]) -> str:
    """Label a column. Among several learners' columns of one measure, the label is the learner."""
    if len(_measures(run, columns)) > 1:
        return column.replace("_", " ")
    return title_of(run, _split(run, column)[0])


def curve_figure(groups: Groups, x: str, *ys: str, panels: int = 1) -> Figure:
    """Plot columns of some runs' metrics."""
    measures = ys if len(ys) == 1 else _measures(next(iter(groups.values()))[0], ys)
    scale, *others = set(map(scale_of, ys))
    lines, y = lines_of(groups, x, ys), ", ".join(measures).replace("_", " ")
    return line_figure(lines, x, y, NUMBER if others else scale, panels=panels)


def line_figure(
    lines: Sequence[Line], x: str, y: str, scale: Scale, width: float = 5.0, panels: int = 1
) -> Figure:
    """Plot learning curves in the first of some panels, each of which has the `width`.

    The legend stands under the plot, and the figure grows to hold it.
    """
    with styled():
        figure = ShownFigure((panels * width, 3.0), layout="constrained")
        axes = figure.add_subplot(1, panels, 1, ylabel=wrapped(y, int(7 * width)))
        drawn = draw_lines(axes, lines, x, scale)
        labels = [wrapped(line.name, int(12 * width) - 6) for line in lines]
        across = max(min(int(12 * width) // (max(map(len, labels), default=0) + 6), len(labels)), 1)
        rows = math.ceil(sum(label.count("\n") + 1 for label in labels) / across)
        figure.set_figheight(0.6 * width + 0.19 * rows)
        figure.legend(drawn, labels, loc="outside lower center", ncols=across)
    return figure


def wrapped(label: str, width: int) -> str:
    """Break a long label into lines, after a comma or colon of a spec where there is one."""
    lines = textwrap.wrap(label.replace(",", ",\0 ").replace(":", ":\0 "), width)
    return "\n".join(line.replace("\0 ", "").replace("\0", "") for line in lines)


class Estimate(NamedTuple):
    mean: float
    interval: Sequence[float] | None
    colour: int = 0
    seeds: Sequence[float] = ()


def draw_intervals(
    axes: Axes, rows: Mapping[str, Estimate], title: str, letters: int, scale: Scale = RATE
) -> None:
    """Give each mean a mark, a bar for its interval, and a dot for each of its seeds."""
    for place, (mean, bounds, index, seeds) in enumerate(rows.values()):
        ends, ink = bounds or [np.nan] * 2, colour(index)
        axes.plot(ends, [place] * 2, color=ink, lw=7, alpha=0.35, solid_capstyle="butt")
        axes.plot(seeds, [place] * len(seeds), "o", color=ink, ms=3)
        axes.plot(mean, place, "|", color=ink, ms=12, mew=2)
    axes.set_yticks(range(len(rows)), [wrapped(name, letters) for name in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=wrapped(title, letters + 6))
    if scale is RATE:
        axes.set_xlim(-0.02, 1.02)
        axes.xaxis.set_major_formatter("{x:.0%}")
    means = [scale.text(row.mean) for row in rows.values()]
    axes.secondary_yaxis("right").set_yticks(range(len(rows)), means)
    axes.grid(axis="x", alpha=0.25, lw=0.5)


def plot_runs(paths: Sequence[Path], x: str, y: str) -> Figure:
    """Plot columns of some runs' metrics. `y` may name several, parted by commas."""
    runs = find_runs(paths)
    x, ys = check_column(runs, x), columns_for(runs, y)
    if not any(series_of(run, x, column) for run in runs for column in ys):
        raise UserError(f"These runs have no values of {ys[0]}. Choose another --y.")
    return curve_figure(by_setting(runs), x, *ys)


def heat_map(names: Sequence[str], win_rates: np.ndarray, what: str = "player") -> Figure:
    """Plot each row's win rate against each column."""
    labels = [wrapped(name, 32) for name in names]
    widest, tallest = min(max(map(len, names)), 32), max(label.count("\n") for label in labels)
    size = min(2.6 + (0.3 + 0.2 * tallest) * len(names) + 0.05 * widest, 30)
    with styled():
        figure = ShownFigure((size + 0.8, size), layout="constrained")
        axes = figure.add_subplot(xlabel=f"against this {what}", ylabel=f"this {what}")
        image = axes.imshow(100 * win_rates, cmap="RdBu", vmin=0, vmax=100)
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), labels)
        for (row, column), rate in np.ndenumerate(win_rates) if len(names) <= 24 else ():
            if row != column:
                ink = "white" if abs(rate - 0.5) > 0.3 else "black"
                axes.text(column, row, f"{100 * rate:.0f}", ha="center", va="center", color=ink)
        figure.colorbar(image, label="points won (%)", shrink=0.8)
    return figure


def as_bytes(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    data = io.BytesIO()
    with styled():
        figure.savefig(data, format=kind, dpi=dpi)
    return data.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    with output(path) as scratch:
        scratch.write_bytes(as_bytes(figure, path.suffix[1:].lower()))
