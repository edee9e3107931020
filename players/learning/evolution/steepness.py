"""The steepness of a population's returns, which evolution can add to each member's fitness.

Most points against a good player are won by a steep return, and the slope of each return says so
with far less noise than the point's result does.
"""

import numpy as np

from ....pong_env.court import Court
from ....utils.machine.jit import kernel

# Rows of the sums, float64 [row, member], which grow at each decision: the slopes of the member's
# returns in flight, the number of those, and the number of balls on their way to it.
SLOPES, RETURNS, ARRIVALS = range(3)


def no_slopes(members: int) -> np.ndarray:
    return np.zeros((3, members))


def add_slopes(sums: np.ndarray, court: Court, side: int, games: np.ndarray) -> None:
    _add(sums, court.ball, court.hits[side], court.members[side], side, games)


@kernel
def _add(
    sums: np.ndarray,
    ball: np.ndarray,
    hits: np.ndarray,
    members: np.ndarray,
    side: int,
    games: np.ndarray,
) -> None:
    for game in games:
        vx, vy, member = ball[2, game], ball[3, game], members[game]
        if member < 0:
            continue
        if (vx < 0) != side:
            sums[ARRIVALS, member] += 1
        elif hits[game]:
            sums[SLOPES, member] += abs(vy / vx)
            sums[RETURNS, member] += 1


def steepness_above_usual(sums: np.ndarray) -> np.ndarray:
    """Return each member's mean slope, less the population's. More returns earn no more.

    Misses beyond half of the balls count as level returns. Otherwise the steepest member would be
    one that waits at a wall, and now and then touches a ball with its tip.
    """
    counted = np.maximum(sums[RETURNS], sums[ARRIVALS] / 2)
    usual = sums[SLOPES].sum() / max(counted.sum(), 1)
    return (sums[SLOPES] - usual * counted) / np.maximum(counted, 1)
