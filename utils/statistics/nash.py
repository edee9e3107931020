"""The Nash equilibrium of a table of results: a mixture of players that none of them beats."""

from collections.abc import Callable

import numpy as np

from ..errors import RunFailed

TOLERANCE = 1e-7  # the most that any player may gain against the result, in a table scaled to ±1
MOST_STEPS = 200


def nash_weights(payoff: np.ndarray) -> np.ndarray:
    """Return the equilibrium with the most entropy, for an antisymmetric table.

    A mixture p is an equilibrium when payoff @ p <= 0. The result is checked against that.
    """
    table = payoff / max(abs(payoff).max(), 1e-12)
    central, deficits = _central_equilibrium(table)
    used = central > deficits
    for weights in (_most_entropy(table, used, central), central):
        if (table @ weights).max() <= TOLERANCE:
            return weights
    raise RunFailed("No Nash equilibrium was found for this table of results.")


def _longest_step(values: np.ndarray, change: np.ndarray) -> float:
    """Return the share of `change`, at most 1, that keeps all `values` safely above 0."""
    return 0.995 / max((-change / values).max(initial=0), 0.995)


def _central_equilibrium(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an equilibrium that uses every player that any does, and each player's deficit.

    This is Mehrotra's interior-point method on `deficits = value - table @ weights`. It drives each
    weight times its deficit to 0 at one pace, so exactly one of the two stays positive.
    """
    size = len(table)
    weights = np.full(size, 1 / size)
    value = (table @ weights).max() + 1
    deficits = value - table @ weights
    for _ in range(MOST_STEPS):
        if (gap := weights @ deficits) < 1e-13:
            break
        solve = _solver(np.diag(deficits / weights) - table)
        for_value, target = solve(np.ones(size)), -deficits
        step = 0.0
        for is_correction in (False, True):
            free = solve(target - (value - table @ weights - deficits))
            d_value = free.sum() / for_value.sum()
            d_weights = free - d_value * for_value
            d_deficits = target - deficits / weights * d_weights
            step = min(_longest_step(weights, d_weights), _longest_step(deficits, d_deficits))
            if not is_correction:
                reached = (weights + step * d_weights) @ (deficits + step * d_deficits)
                pace = max((reached / gap) ** 3, 0.01) * gap / size
                target = (pace - d_weights * d_deficits) / weights - deficits
            else:
                weights, deficits = weights + step * d_weights, deficits + step * d_deficits
                value += step * d_value
    return weights / weights.sum(), deficits


def _solver(matrix: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    from scipy.linalg import lu_factor, lu_solve

    factors = lu_factor(matrix, check_finite=False)
    return lambda vector: lu_solve(factors, vector, check_finite=False)


def _most_entropy(table: np.ndarray, used: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Move from the equilibrium `start` to the one with the most entropy, by a barrier method.

    Equilibria are the mixtures of the `used` players that tie with each of those, and lose to none
    of the others.
    """
    ties, others = table[np.ix_(used, used)], table[np.ix_(~used, used)]
    _, sizes, axes = np.linalg.svd(np.vstack([ties, np.ones(len(ties))]))
    free, mixture = axes[sizes < 1e-10].T, start[used] / start[used].sum()
    is_inside = free.size and (others @ mixture < 0).all()
    for barrier in 100.0 ** -np.arange(1, 7) if is_inside else ():
        for _ in range(MOST_STEPS):
            deficits, moves = -others @ mixture, -others @ free
            slope = free.T @ np.log(mixture) - barrier * moves.T @ (1 / deficits)
            curvature = (free.T / mixture) @ free + barrier * (moves.T / deficits**2) @ moves
            change = _solver(curvature)(-slope)
            step = min(
                _longest_step(mixture, free @ change), _longest_step(deficits, moves @ change)
            )
            moved = mixture + (1 if step == 1 else 0.8 * step) * free @ change
            if not ((moved > 0).all() and (others @ moved < 0).all()):
                break  # the step is lost in rounding
            mixture = moved
            if -slope @ change < 1e-3 * barrier:
                break
    weights = np.zeros(len(table))
    weights[used] = mixture
    return weights
