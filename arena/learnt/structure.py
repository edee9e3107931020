"""The players whose whole brain can be drawn: a table, and a network that NEAT has grown."""

import functools
import math

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import FigureBase

from ...models.graph import OUTPUTS
from ...players.neat import GraphPolicy
from ...players.store.loading import Entrant
from ...players.tabular import TablePolicy
from ...pong_env.rules import Rules
from ...training.curves.figures import colour
from ...viewer.panels import STATE_NAMES
from .maps import UNVISITED, draw_map
from .picture import Picture

FLIPPED = " It sees the court upside down while the ball rises, and then swaps up and down."


def _table(policy: TablePolicy, bins: tuple[int, ...]) -> Picture:
    rows, columns, speeds = (*bins, 1, 1)[:3]
    # The first half of the bins of the ball's vx has the balls that come toward the player.
    q = policy.q[-math.prod(bins) :].reshape(rows, columns, speeds, -1, 3)
    q = q[:, :, : max(speeds // 2, 1)].reshape(rows, columns, -1, 3)
    visited = q.any(axis=-1)
    counts = np.where(visited.any(axis=-1), visited.sum(axis=-1), np.nan)
    moves, values = (
        (one * visited).sum(axis=-1) / counts
        for one in (np.array([0, -1, 1])[q.argmax(axis=-1)], q.max(axis=-1))
    )
    draw = functools.partial(
        draw_map,
        xlabel="ball x: bins from its paddle",
        xticks=range(0, columns, columns // 8 + 1),
        ylabel="ball y, from its paddle",
        yticks=np.linspace(-0.5, rows - 0.5, 3),
        yticklabels=["above", "level", "below"],
    )
    most = max(abs(np.nan_to_num(values)).max(), 1e-6)
    about = (
        f"Its table has {len(policy.q):,} cells, and it has learnt something in "
        f"{policy.q.any(axis=1).mean():.0%} of them. Each square is the mean of the cells in which "
        "the ball comes toward it, at one distance and height."
    )
    about += UNVISITED if np.isnan(moves).any() else ""
    if not visited.any():
        return Picture("table", "Its table", "There is no map, since it has learnt nothing yet.")
    panels = [
        functools.partial(draw, cells=moves, most_value=None, title="best move"),
        functools.partial(draw, cells=values, most_value=most, title="its value"),
    ]
    return Picture("table", "Its table", about + FLIPPED * policy.index.encoder.symmetry, panels)


def _draw_network(figure: FigureBase, weights: np.ndarray, names: list[str]) -> None:
    """Put each node one column beyond the furthest of its sources."""
    depths = [0] * len(names)
    for row in weights:
        depths.append(1 + max((depths[source] for source in np.flatnonzero(row)), default=0))
    depths[-OUTPUTS:] = [max(depths[:-OUTPUTS]) + 1] * OUTPUTS
    places = np.array(
        [(x, (depths[:node].count(x) + 0.5) / depths.count(x)) for node, x in enumerate(depths)]
    )
    targets, sources = np.nonzero(weights)
    own, axes = weights[targets, sources], figure.add_subplot(frame_on=False, xticks=[])
    links = np.stack([places[sources], places[targets + len(names)]], axis=1)
    inks, widths = np.where(own > 0, colour(0), colour(1)), 2.5 * abs(own) / abs(own).max(initial=1)
    axes.add_collection(LineCollection(list(links), colors=list(inks), lw=widths, alpha=0.7))
    axes.scatter(*places.T, color="black", s=22, zorder=3)
    axes.set_yticks(places[: len(names), 1], names)
    axes.set_ylim(1, 0)
    outputs = axes.secondary_yaxis("right")
    outputs.set_yticks(places[-OUTPUTS:, 1], ["stay", "up", "down"])
    outputs.spines[:].set_visible(False)


def _network(policy: GraphPolicy) -> Picture:
    view, weights = policy.view, policy.graph.matrix(policy.inputs)
    names = [*STATE_NAMES, *["ball y − own", "ball y − other"] * policy.encoder.scale]
    names = names if view.stack == 1 and not view.transform else []
    names += [f"input {number + 1}" for number in range(policy.inputs - len(names))]
    about = (
        f"It has {len(weights) - OUTPUTS} hidden nodes and {len(policy.graph.weights)} links. Blue "
        "links add, orange ones subtract, and thicker ones weigh more. It takes the highest output."
    ) + FLIPPED * policy.encoder.symmetry
    panel = functools.partial(_draw_network, weights=weights, names=names)
    return Picture("network", "Its network", about, [panel], max(3.0, 0.17 * len(names)))


def structure_pictures(player: Entrant, _: Rules) -> list[Picture]:
    if isinstance(policy := getattr(player.policy(), "own", player.policy()), TablePolicy):
        return [_table(policy, dict(player.player.settings)["bins"])]
    return [_network(policy)] if isinstance(policy, GraphPolicy) else []
