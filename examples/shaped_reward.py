"""Potential-based shaping (Ng et al. 1999): a reward for nearing the ball's place of arrival.

    pongbox train --left ac:reward=examples/shaped_reward.py

Over a point the added rewards cancel, apart from a constant, so the best way to play is the same.
That needs the learner's own discount, `step.gamma`, and a potential of 0 once the point is over.
"""

import numpy as np

from pongbox.players import Step

WALL, CONTACT = 124 / 128, 104 / 128  # in the state's units


def potential(state: np.ndarray) -> np.ndarray:
    x, y, vx, vy, own_y = state[:, :5].T
    unfolded = y + vy / np.minimum(vx, -1e-3) * (-CONTACT - x)
    arrival = WALL - abs((unfolded + WALL) % (4 * WALL) - 2 * WALL)
    return -abs(np.where(vx < 0, arrival, 0) - own_y)


def reward(step: Step) -> np.ndarray:
    later = potential(step.after) * ~step.terminated
    return step.reward + step.gamma * later - potential(step.before)
