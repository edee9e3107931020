"""A grid over the state, which gives each observation its cell in a table."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...pong_env.observations.foresight import PLAIN
from ...utils.machine.jit import kernel

if TYPE_CHECKING:
    from torch import nn

BALL_X, BALL_Y, BALL_VX, BALL_VY, OWN_Y, OTHER_Y = 0, 1, 2, 3, 4, 6
# What each of `bins` cuts up: a column of the state, less any other. Its bins widen from a point,
# by a power, and reach so far from it. Any further bins cut a variant's inputs evenly, within ±1.
FEATURES = {
    "ball y less own y": (BALL_Y, OWN_Y, 0.0, 1.7, 0.7),
    "ball x": (BALL_X, None, -104 / 128, 1.6, 208 / 128),
    "ball vx": (BALL_VX, None, 0.0, 1.0, 0.9),
    "ball vy": (BALL_VY, None, 0.0, 1.3, 1.1),
    "ball y": (BALL_Y, None, 0.0, 1.0, 1.0),
    "ball y less the opponent's": (BALL_Y, OTHER_Y, 0.0, 1.0, 0.7),
}


class Grid:
    def __init__(self, bins: Sequence[int], sign_column: int | None = None) -> None:
        """With a `sign_column`, there is one such grid for each of its two signs."""
        inputs = [(PLAIN + number, None, 0.0, 1.0, 1.0) for number in range(len(bins))]
        columns, edges, steps = [], [], []
        for number, (count, feature) in enumerate(
            zip(bins, [*FEATURES.values(), *inputs], strict=False)
        ):
            column, less, centre, power, reach = feature
            even = np.linspace(0 if column == BALL_X else -1, 1, count + 1)[1:-1]
            edges += (centre + reach * np.sign(even) * abs(even) ** power).tolist()
            columns += [(column, -1 if less is None else less)] * len(even)
            steps += [math.prod(bins[number + 1 :])] * len(even)
        if sign_column is not None:
            columns, edges, steps = (
                [*columns, (sign_column, -1)],
                [*edges, 0],
                [*steps, math.prod(bins)],
            )
        # Each edge that a state lies beyond moves it on by that edge's step.
        self.columns = np.array(columns, np.int64).reshape(-1, 2)
        self.edges = np.array(edges, np.float32)
        self.steps = np.array(steps, np.int32)

    def cells(self, states: np.ndarray) -> np.ndarray:
        """Return the cell, int32 [n], of each of the states, float32 [n, values]."""
        return _cells(np.ascontiguousarray(states.T), self.columns, self.edges, self.steps)

    def module(self, table: np.ndarray, width: int) -> "nn.Module":
        """Return a torch module from states, [n, width], to their rows of a table."""
        from ...models.modules import TableModule

        features = np.zeros((width + 1, len(self.edges)), np.float32)  # the last row is for -1
        features[self.columns.T, np.arange(len(self.edges))] = [[1], [-1]]
        return TableModule(features[:width], self.edges, self.steps, table)


@kernel
def _cells(
    values: np.ndarray, columns: np.ndarray, edges: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    cells, nothing = np.zeros(values.shape[1], np.int32), np.zeros(values.shape[1], np.float32)
    for number, (edge, step) in enumerate(zip(edges, steps)):  # noqa: B905
        first = values[columns[number, 0]]
        second = nothing if columns[number, 1] < 0 else values[columns[number, 1]]
        for i in range(len(cells)):
            cells[i] += step if first[i] - second[i] > edge else np.int32(0)
    return cells
