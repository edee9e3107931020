"""Whether a difference between methods is more than the noise between seeds.

Each test is Welch's. With several pairs, Bonferroni's correction widens every interval, so that all
of them hold together 95% of the time. A pair is different if its interval leaves out equality.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import stdtr

from .intervals import LEVEL, RATE, Scale, student_radius


def difference(
    first: Sequence[float], second: Sequence[float], points: int, pairs: int, scale: Scale = RATE
) -> dict[str, Any]:
    """Compare two methods' scores by seed. Each score rests on so many `points`."""
    lead, step = fmean(first) - fmean(second), scale.step([*first, *second], points)
    test = _welch(lead, 0, [first, second], step, pairs, scale.of_differences)
    return {"difference": lead} | test


def head_to_head(shares: np.ndarray, points: int, pairs: int) -> dict[str, Any]:
    """Compare a table of shares of the points, [first's seeds, second's seeds], with a half.

    `points` is how many points each seed played in all.
    """
    share, by_seed = float(shares.mean()), [shares.mean(axis=1), shares.mean(axis=0)]
    return {"share": share} | _welch(share, 0.5, by_seed, 1 / points, pairs, RATE)


def _welch(
    mean: float, equality: float, samples: list[Any], step: float, pairs: int, scale: Scale
) -> dict[str, Any]:
    """Test a mean whose variance comes from independent samples of seeds.

    Seeds can tie by chance, so a sample's standard deviation counts as at least one `step`.
    """
    sizes = np.array([len(sample) for sample in samples])
    if sizes.min() < 2:
        return {"interval": None, "p": 1.0, "different": False}
    parts = np.maximum([np.var(sample, ddof=1) for sample in samples], step**2) / sizes
    error, freedom = math.sqrt(parts.sum()), parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    low, high = scale.interval(mean, student_radius(error, freedom, LEVEL / pairs)).tolist()
    p = min(2 * pairs * float(stdtr(freedom, -abs(mean - equality) / error)), 1.0)
    return {"interval": [low, high], "p": p, "different": not low <= equality <= high}
