"""Ratings from a whole cross table, so that the order of games never matters."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from .intervals import Z

ELO_SCALE = 400 / np.log(10)


def elo(scores: np.ndarray, anchor: int | None = None) -> np.ndarray:
    """Fit Bradley–Terry ratings to `scores[i, j]`: i's wins against j plus half of their draws.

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
    """Return the radius of the 95% interval of each rating's distance from the `anchor`'s."""
    strengths, points = elo(scores) / ELO_SCALE, scores + scores.T + 1 - np.eye(len(scores))
    expected = expit(strengths[:, None] - strengths)
    weights = points * expected * (1 - expected)
    covariance = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    variances = np.diag(covariance) + covariance[anchor, anchor] - 2 * covariance[anchor]
    return Z * ELO_SCALE * np.sqrt(np.maximum(variances, 0))


class Cycling(NamedTuple):
    share: float  # the share of the table's log-odds that no rating explains
    by_chance: float  # the share that so few points would show even in a pure ranking


def cycling(scores: np.ndarray) -> Cycling:
    """Measure how far a table like `elo`'s is from a ranking.

    Rock-paper-scissors has a share of 1.
    """
    wins, size = scores + 0.5, len(scores)
    log_odds = np.log(wins / wins.T)
    ratings = log_odds.mean(axis=1)
    unexplained = np.square(log_odds - (ratings[:, None] - ratings)).sum()
    noise = ((1 / wins + 1 / wins.T) * (1 - np.eye(size))).sum() * (1 - 2 / size)
    whole = max(np.square(log_odds).sum(), 1e-12)
    return Cycling(float(unexplained / whole), min(float(noise / whole), 1.0))
