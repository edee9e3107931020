"""Potential-based shaping (Ng et al. 1999): a reward for getting nearer to the ball's height.

    pongbox train --left vpg:reward=examples/shaped_reward.py

Over a point the added rewards cancel, apart from a constant, so the best way to play is the same.
That needs GAMMA to be the learner's own discount, and a potential of 0 once the point is over.
"""

import numpy as np

from pongbox.players import Step

GAMMA = 0.93  # vpg's
WEIGHT = 1.0


def potential(state: np.ndarray) -> np.ndarray:
    ball_y, own_y = state[:, 1], state[:, 4]
    return -WEIGHT * abs(ball_y - own_y)


def reward(step: Step) -> np.ndarray:
    later = potential(step.after) * ~step.terminated
    return step.reward + GAMMA * later - potential(step.before)
