"""Ratings from a whole cross table, so that the order of games never matters."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit, logsumexp, softmax

ELO_SCALE = 400 / np.log(10)


def elo(scores: np.ndarray, anchor: int | None = None) -> np.ndarray:
    """A Bradley–Terry fit to `scores[i, j]`: i's wins against j plus half of their draws.

    Each pair gets one imagined draw, which keeps an unbeaten player finite. The `anchor`, or else
    the mean, is at 1000.
    """
    wins = scores + 0.5 * (1 - np.eye(len(scores)))
    wins /= wins.sum()

    def loss(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        gaps = strengths[:, None] - strengths
        upsets = wins * expit(-gaps)
        return -float((wins * log_expit(gaps)).sum()), upsets.sum(axis=0) - upsets.sum(axis=1)

    fit = minimize(loss, np.zeros(len(wins)), jac=True, method="BFGS", options={"gtol": 1e-12})
    return 1000 + ELO_SCALE * (fit.x - (fit.x.mean() if anchor is None else fit.x[anchor]))


def elo_radii(scores: np.ndarray, anchor: int) -> np.ndarray:
    """Half the width of each rating's 95% interval, as a distance from the `anchor`'s."""
    strengths, points = elo(scores) / ELO_SCALE, scores + scores.T + 1 - np.eye(len(scores))
    expected = expit(strengths[:, None] - strengths)
    weights = points * expected * (1 - expected)
    covariance = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    variances = np.diag(covariance) + covariance[anchor, anchor] - 2 * covariance[anchor]
    return 1.96 * ELO_SCALE * np.sqrt(np.maximum(variances, 0))


class Cycling(NamedTuple):
    share: float  # of the table's log-odds that no rating explains
    by_chance: float  # the share that so few points would show even in a pure ranking


def cycling(scores: np.ndarray) -> Cycling:
    """For the same table as `elo`. Rock-paper-scissors has a share of 1, and a pure ranking 0."""
    wins, size = scores + 0.5, len(scores)
    log_odds = np.log(wins / wins.T)
    ratings = log_odds.mean(axis=1)
    unexplained = np.square(log_odds - (ratings[:, None] - ratings)).sum()
    noise = ((1 / wins + 1 / wins.T) * (1 - np.eye(size))).sum() * (1 - 2 / size)
    whole = max(np.square(log_odds).sum(), 1e-12)
    return Cycling(float(unexplained / whole), min(float(noise / whole), 1.0))


def nash_weights(payoff: np.ndarray) -> np.ndarray:
    """The maximum-entropy equilibrium of an antisymmetric payoff table.

    A mixture p is an equilibrium when payoff @ p <= 0. On the players that some equilibrium uses,
    the one with most entropy is a softmax whose multipliers minimise a smooth dual.
    """
    used = _support(payoff)
    table = payoff[:, used] / max(abs(payoff).max(), 1e-12)

    def dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -multipliers @ table
        return float(np.asarray(logsumexp(logits))), -table @ softmax(logits)

    options = {"ftol": 0, "gtol": 1e-11, "maxiter": 20_000, "maxfun": 50_000, "maxcor": 50}
    bounds = [(None, None) if is_used else (0, None) for is_used in used]
    fit = minimize(dual, np.zeros(len(payoff)), jac=True, bounds=bounds, options=options)
    weights = np.zeros(len(payoff))
    weights[used] = softmax(-fit.x @ table)
    return weights


def _support(payoff: np.ndarray) -> np.ndarray:
    """Each player is either used by some equilibrium or strictly beaten by one, never both.

    So find the equilibrium that makes the least of weight plus deficit as large as it can be.
    """
    size = len(payoff)
    rows = np.block([[payoff, np.zeros((size, 1))], [payoff - np.eye(size), np.ones((size, 1))]])
    objective, total = np.append(np.zeros(size), -1), [np.append(np.ones(size), 0)]
    mixture = linprog(objective, rows, np.zeros(2 * size), total, [1]).x[:size]
    return mixture > -payoff @ mixture
