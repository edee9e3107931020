"""Solving the game of one frame, in which each side picks one of three moves at the same time."""

import numpy as np

from ...utils.machine.jit import kernel, subkernel


@subkernel
def _worst(payoffs: np.ndarray, mix: tuple[float, float, float]) -> float:
    worst = np.inf
    for reply in range(3):
        against = payoffs[0, reply] * mix[0] + payoffs[1, reply] * mix[1]
        worst = min(worst, against + payoffs[2, reply] * mix[2])
    return worst


@subkernel
def _edge(payoffs: np.ndarray, number: int) -> tuple[float, float, float]:
    """Return a line in the space of mixes, on which one move is unused or two replies are equal."""
    if number < 3:
        return 1.0 * (number == 0), 1.0 * (number == 1), 1.0 * (number == 2)
    a, b = number % 3, (number + 1) % 3
    return (
        payoffs[0, a] - payoffs[0, b],
        payoffs[1, a] - payoffs[1, b],
        payoffs[2, a] - payoffs[2, b],
    )


@kernel
def best_mixes(tables: np.ndarray, optimism: float, usual: np.ndarray) -> np.ndarray:
    """Return the chances of each move, [n, 3], that do best against the best reply.

    `tables` is the payoffs, [n, own move, reply]. With `optimism`, the opponent is expected to
    reply at random that often. Among equals, the `usual` move, int [n], is taken.
    """
    mixes, payoffs = np.zeros((len(tables), 3)), np.empty((3, 3))
    for i in range(len(tables)):
        for move in range(3):
            mean = (np.float64(tables[i, move, 0]) + tables[i, move, 1] + tables[i, move, 2]) / 3
            for reply in range(3):
                payoffs[move, reply] = (1 - optimism) * tables[i, move, reply] + optimism * mean
        chosen = _edge(payoffs, usual[i])
        best = _worst(payoffs, chosen)
        for one in range(6):  # the best mix lies where two of these six lines cross
            for other in range(one + 1, 6):
                (a, b, c), (d, e, f) = _edge(payoffs, one), _edge(payoffs, other)
                x, y, z = b * f - c * e, c * d - a * f, a * e - b * d
                total = x + y + z
                mix = x / total, y / total, z / total
                if abs(total) > 1e-12 and min(mix) >= 0 and _worst(payoffs, mix) > best + 1e-7:
                    chosen, best = mix, _worst(payoffs, mix)
        mixes[i, 0], mixes[i, 1], mixes[i, 2] = chosen
    return mixes
