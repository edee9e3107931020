"""Returns, advantages, ranks and schedules, as pure functions."""

import math
from typing import Protocol

import numpy as np

from ...utils.machine.jit import kernel


@kernel
def _discounted_sums(terms: np.ndarray, ended: np.ndarray, factor: float) -> np.ndarray:
    sums = terms.astype(np.float32)
    for time in range(len(sums) - 2, -1, -1):
        for game in range(sums.shape[1]):
            sums[time, game] += np.float32(factor * (not ended[time, game])) * sums[time + 1, game]
    return sums


def rewards_to_go(rewards: np.ndarray, ended: np.ndarray, gamma: float) -> np.ndarray:
    """Return each decision's discounted reward up to its point's end.

    All arrays are [time, games].
    """
    return _discounted_sums(rewards, ended, float(gamma))


def td_targets(
    rewards: np.ndarray, next_values: np.ndarray, terminated: np.ndarray, gamma: float
) -> np.ndarray:
    """Return one-step targets, which bootstrap through a truncation but not a termination."""
    return rewards + np.float32(gamma) * next_values * ~terminated


def advantages(errors: np.ndarray, ended: np.ndarray, gamma: float, lam: float) -> np.ndarray:
    """Return generalised advantage estimates, given one-step errors [time, games]."""
    return _discounted_sums(errors, ended, gamma * lam)


def centred_ranks(scores: np.ndarray) -> np.ndarray:
    """Return ranks spread over ±½, with ties averaged."""
    _, group, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts + 1) / 2)[group]
    return (ranks - (len(scores) - 1) / 2) / max(len(scores) - 1, 1)


def decayed(start: float, end: float, decay: float, step: int) -> float:
    return end + (start - end) * math.exp(-step / decay)


def staircase(start: float, rate: float, every: int, floor: float, step: int) -> float:
    return max(start * rate ** (step // every), min(floor, start))


class EpsilonSettings(Protocol):
    epsilon: float
    epsilon_end: float
    epsilon_decay: float


def epsilon_at(settings: EpsilonSettings, decisions: int) -> float:
    """Return the chance of a random action, by a learner's `epsilon` settings."""
    end = min(settings.epsilon_end, settings.epsilon)
    return decayed(settings.epsilon, end, settings.epsilon_decay, decisions)
