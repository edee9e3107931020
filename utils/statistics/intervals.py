"""Intervals: of a win rate from its points, and of a mean from a few seeds."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

Z = 1.959964  # the standard errors in the radius of a 95% interval, for many samples


def wilson(successes: float, trials: int, z: float = Z) -> tuple[float, float]:
    """Return the Wilson score interval, by default at 95%."""
    rate, spread = successes / trials, z * z / trials
    radius = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    centre = rate + spread / 2
    return max((centre - radius) / (1 + spread), 0.0), min((centre + radius) / (1 + spread), 1.0)


def student_radius(error: Any, freedom: float) -> Any:
    """Return half the width of a 95% interval, for a standard error with so many degrees."""
    from scipy.special import stdtrit  # which is slow to import, and a match does without

    return stdtrit(freedom, 0.975) * error


def is_rate(metric: str) -> bool:
    return metric.endswith(("win_rate", "strength", "score")) or "_vs_" in metric


def mean_and_radius(values: np.ndarray, step: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over axis 0, and its 95% Student interval's radius, or NaN for one seed.

    Values that move in steps can tie by chance, so their deviation counts as at least one `step`.
    """
    count, mean = len(values), values.mean(axis=0)
    if count == 1:
        return mean, np.full_like(mean, np.nan, float)
    deviation = np.maximum(values.std(axis=0, ddof=1), step)
    return mean, student_radius(deviation / np.sqrt(count), count - 1)


def interval(mean: Any, radius: Any, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return an interval's ends. A rate's are cut to 0–1, which loses no coverage."""
    least, most = (0, 1) if is_rate(metric) else (-np.inf, np.inf)
    return np.clip(mean - radius, least, most), np.clip(mean + radius, least, most)


def mean_and_interval(scores: Sequence[float], points: int) -> tuple[float, list[float] | None]:
    """Return the mean of the seeds' scores, and its 95% Student interval, cut to 0–1."""
    mean, radius = fmean(scores), mean_and_radius(np.array(scores), step=1 / points)[1]
    bounds = [float(end) for end in interval(mean, radius, "score")] if len(scores) > 1 else None
    return mean, bounds


def as_percent(mean: float, bounds: Sequence[float] | None) -> str:
    ends = [min(max(100 * end, 0), 100) for end in bounds or ()]
    return f"{mean:.1%}" + (" [{:.1f}, {:.1f}]".format(*ends) if ends else "")


def probability_of_improvement(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the chance that a run of the first kind scores above one of the second.

    A tie counts half.
    """
    return float(np.sign(np.subtract.outer(first, second)).mean() / 2 + 0.5)
