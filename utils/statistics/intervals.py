"""Intervals: of a win rate from its points, and of a mean from a few seeds."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

LEVEL = 0.05  # the share of intervals that miss the truth
Z = 1.959964  # the standard errors in the radius of a 95% interval, for many samples


def wilson(successes: float, trials: int, z: float = Z) -> tuple[float, float]:
    """Return the Wilson score interval, by default at 95%."""
    rate, spread = successes / trials, z * z / trials
    radius = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    centre = rate + spread / 2
    return max((centre - radius) / (1 + spread), 0.0), min((centre + radius) / (1 + spread), 1.0)


def student_radius(error: Any, freedom: float, level: float = LEVEL) -> Any:
    """Return half the width of an interval, for a standard error with so many degrees."""
    from scipy.special import stdtrit  # which is slow to import, and a match does without

    return stdtrit(freedom, 1 - level / 2) * error


def mean_and_radius(values: np.ndarray, step: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over axis 0, and its 95% Student interval's radius, or NaN for one seed.

    Values that move in steps can tie by chance, so their deviation counts as at least one `step`.
    """
    count, mean = len(values), values.mean(axis=0)
    if count == 1:
        return mean, np.full_like(mean, np.nan, float)
    deviation = np.maximum(values.std(axis=0, ddof=1), step)
    return mean, student_radius(deviation / np.sqrt(count), count - 1)


class Scale(NamedTuple):
    """The values that a measure can take, and how they are written."""

    least: float
    most: float
    factor: int = 1  # a rate is written as a percentage
    digits: str = ".4g"
    unit: str = ""

    def interval(self, mean: Any, radius: Any) -> np.ndarray:
        """Return an interval's ends. Cutting them to possible values loses no coverage."""
        return np.clip([mean - radius, mean + radius], self.least, self.most)

    def step(self, values: Any, points: float) -> float:
        """Return how far one of its `points` moves a mean. A reward has no unit but its size."""
        return (1 if self.least == 0 else float(np.abs(values).max()) or 1) / points

    def mean_and_interval(
        self, values: Sequence[float], points: float = math.inf
    ) -> tuple[float, list[float] | None]:
        """Return the mean over seeds, and its 95% Student interval if there are several."""
        mean, radius = (
            fmean(values),
            mean_and_radius(np.array(values), self.step(values, points))[1],
        )
        return mean, self.interval(mean, radius).tolist() if len(values) > 1 else None

    def number(self, value: float, sign: str = "") -> str:
        return f"{self.factor * value:{sign}{self.digits}}"

    def text(self, value: float, ends: Sequence[float] | None = None, sign: str = "") -> str:
        """Write a value, with its interval if it has one."""
        interval = f" [{', '.join(self.number(end, sign) for end in ends)}]" if ends else ""
        return self.number(value, sign) + self.unit + interval

    @property
    def of_differences(self) -> "Scale":
        span = self.most - self.least
        return self._replace(least=-span, most=span, unit="")


RATE, AMOUNT, NUMBER = Scale(0, 1, 100, ".1f", "%"), Scale(0, math.inf), Scale(-math.inf, math.inf)


def scale_of(column: str) -> Scale:
    """Return the scale of a column of metrics.csv."""
    if column.endswith(("win_rate", "strength")) or "_vs_" in column:
        return RATE
    return AMOUNT if column.endswith(("rally_length", "entropy", "_lr", "frames")) else NUMBER


def probability_of_improvement(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the chance that a run of the first kind scores above one of the second.

    A tie counts half.
    """
    return float(np.sign(np.subtract.outer(first, second)).mean() / 2 + 0.5)
