"""Plots, drawn without a display. Labels are users' text, so none is read as mathematics."""

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ..utils.atomic import output
from .curves import Record, curve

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
Groups = Mapping[str, Sequence[Record]]


@contextlib.contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE):
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def draw_curves(axes: Axes, groups: Groups, x: str, y: str) -> dict[str, Any]:
    """Each group's mean, with a band if it has several runs. Returns the lines by label."""
    lines = {}
    for index, (label, records) in enumerate(groups.items()):
        if found := curve(records, x, y):
            dashes = ["-", "--", ":", "-."][index // len(COLOURS) % 4]
            marker = "o" if len(found.x) < 12 else None
            (lines[label],) = axes.plot(
                found.x, found.mean, color=colour(index), ls=dashes, lw=1.3, marker=marker, ms=3
            )
            if len(records) > 1:
                low, high = found.mean - found.radius, found.mean + found.radius
                axes.fill_between(found.x, low, high, color=colour(index), alpha=0.18, lw=0)
    if y.endswith(("win_rate", "strength")) or "_vs_" in y:
        axes.set_ylim(-0.02, 1.02)
    if x == "frames" or x.endswith("decisions"):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel(x.replace("_", " "))
    axes.grid(alpha=0.25, lw=0.5)
    return lines


def curve_figure(groups: Groups, x: str, y: str) -> Figure:
    with styled():
        figure = Figure((5.0, 3.2), layout="constrained")
        axes = figure.add_subplot()
        lines = draw_curves(axes, groups, x, y)
        axes.set_ylabel(y.replace("_", " "))
        axes.legend(list(lines.values()), list(lines), fontsize=8)
    return figure


def heat_map(names: Sequence[str], win_rates: np.ndarray, what: str = "player") -> Figure:
    """The row's win rate against the column."""
    labels = [name if len(name) <= 32 else "…" + name[-31:] for name in names]
    size = min(2.6 + 0.3 * len(names) + 0.05 * max(map(len, labels)), 30)
    with styled():
        figure = Figure((size + 0.8, size), layout="constrained")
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
