"""Whether a difference between methods is more than the noise between seeds."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from .intervals import student_radius

LEVEL = 0.05
EXACT = 10**9  # as a number of points, this stands for scores that can take any value


class Estimate(NamedTuple):
    """A mean, with the part of its variance that comes from each independent sample of seeds.

    Scores move in steps of one point, so seeds can tie by chance. A sample's standard deviation
    therefore counts as at least one of the `points` that each of its scores rests on.
    """

    mean: float
    samples: tuple[Sequence[float], ...]
    points: int

    @property
    def _error_and_freedom(self) -> tuple[float, float]:
        """Return the standard error, and its degrees of freedom by Welch and Satterthwaite."""
        sizes = np.array([len(sample) for sample in self.samples])
        if sizes.min() < 2:
            return np.inf, 1.0
        variances = [np.var(sample, ddof=1) for sample in self.samples]
        parts = np.maximum(variances, 1 / self.points**2) / sizes
        freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
        return float(np.sqrt(parts.sum())), float(freedom)

    @property
    def interval(self) -> list[float] | None:
        error, freedom = self._error_and_freedom
        radius = float(student_radius(error, freedom))
        return [self.mean - radius, self.mean + radius] if np.isfinite(radius) else None

    def p_value(self, against: float = 0.0) -> float:
        error, freedom = self._error_and_freedom
        return float(2 * stdtr(freedom, -abs(self.mean - against) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values, so that the chance of any false difference among them is LEVEL."""
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return (
        np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
        if len(order)
        else []
    )


def differences(scores: Mapping[str, Sequence[float]], points: int = EXACT) -> list[dict[str, Any]]:
    """Compare each pair of methods by Welch's test, given each one's score on each seed.

    `points` is how many points a score rests on.
    """
    ranked = sorted(scores, key=lambda name: -float(np.mean(scores[name])))
    pairs, estimates = list(itertools.combinations(ranked, 2)), []
    for first, second in pairs:
        own, other = scores[first], scores[second]
        estimates.append(Estimate(float(np.mean(own) - np.mean(other)), (own, other), points))
    adjusted = holm([estimate.p_value() for estimate in estimates])
    return [
        {"first": first, "second": second, "difference": estimate.mean}
        | {"interval": estimate.interval, "p": p, "different": p < LEVEL}
        for (first, second), estimate, p in zip(pairs, estimates, adjusted, strict=True)
    ]


def head_to_head(shares: np.ndarray, points: int = EXACT) -> Estimate:
    """Estimate a share of points from a table [first's seeds, second's seeds] of such shares.

    `points` is how many points each seed played in all.
    """
    by_seed = shares.mean(axis=1).tolist(), shares.mean(axis=0).tolist()
    return Estimate(float(shares.mean()), by_seed, points)


def gap_in_words(row: Mapping[str, Any]) -> str:
    gap = f"{100 * row['difference']:.1f} percentage points"
    if ends := row["interval"]:
        gap += f" (95% interval {100 * ends[0]:.1f} to {100 * ends[1]:.1f})"
    if row["different"]:
        return f"{row['first']} scores higher than {row['second']}, by {gap}."
    if row["interval"] is None:
        return f"{row['first']} and {row['second']} cannot be told apart with one seed."
    return f"The difference between {row['first']} and {row['second']}, {gap}, is within noise."
