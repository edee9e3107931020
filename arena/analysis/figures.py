"""Charts of where a player meets the ball, where its shots land, and how it improved."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...pong_env.observations.state_vector import in_pixels
from ...pong_env.physics import Physics
from ...training.curves.figures import NARROW, colour, styled
from .result import Analysis


def _small_axes(count: int, height: float) -> tuple[list[Figure], list[Axes]]:
    figures = [Figure((NARROW, height), layout="constrained") for _ in range(count)]
    return figures, [figure.add_subplot() for figure in figures]


def shots_figures(analysis: Analysis) -> list[Figure]:
    offsets, heights, landings, winners = [], [], [], []
    for point in analysis.points:
        game, ends = point.trace.physics, point.contacts
        for end, (x, y, _, _, own, _) in zip(ends, in_pixels(point.trace.obs[ends]), strict=True):
            is_miss = end == ends[-1] and point.trace.result != 0
            if x == -game.contact and not is_miss:
                offsets.append((y - own) / game.own.reach)
                heights.append(y)
            elif x == game.contact and end != ends[0]:  # a serve is nobody's shot
                (winners if is_miss else landings).append(y)
    wall = Physics.of(analysis.rules).wall
    with styled():
        figures, (paddle, court, far) = _small_axes(3, 2.7)
        paddle.hist(
            offsets, np.linspace(-1, 1, 21).tolist(), orientation="horizontal", color=colour(0)
        )
        paddle.set(
            title="Where on the paddle",
            xlabel="returns",
            ylabel="offset: −1 is the top tip",
            ylim=(1, -1),
        )
        reach = (-1, 1), (-wall, wall)
        counts = court.hist2d(offsets, heights, (12, 16), range=reach, cmap="Blues")
        figures[1].colorbar(counts[-1], label="returns")
        court.set(title="By the ball's height", xlabel="offset", ylabel="y", ylim=(wall, -wall))
        bins, names = np.linspace(-wall, wall, 25).tolist(), ["returned", "won the point"]
        far.hist(
            [landings, winners],
            bins,
            orientation="horizontal",
            stacked=True,
            color=["#b8c0cf", colour(2)],
            label=names,
        )
        far.set(title="Where its shots land", xlabel="shots", ylabel="y", ylim=(wall, -wall))
        figures[2].legend(loc="outside lower center", ncols=2)
    return figures


def training_figures(epochs: list[dict[str, Any]]) -> list[Figure]:
    numbers, rate, interval, win_rate = (
        [row[key] for row in epochs] for key in ("epoch", "blunder_rate", "interval", "win_rate")
    )
    with styled():
        figures, (rates, wins) = _small_axes(2, 2.2)
        rates.plot(numbers, rate, "o-", color=colour(4), ms=3)
        rates.fill_between(numbers, *np.transpose(interval), color=colour(4), alpha=0.18, lw=0)
        rates.set(title="Blunders per flight", xlabel="epoch", ylim=(0, None))
        wins.plot(numbers, win_rate, "o-", color=colour(0), ms=3)
        wins.set(title="Win rate", xlabel="epoch", ylim=(-0.02, 1.02))
        for axes in (rates, wins):
            axes.locator_params("x", integer=True)
    return figures
