"""Backpropagating only some decisions, drawn by how much each has to teach.

Most decisions of a rally surprise nobody, and their gradients are tiny. A decision is kept with a
chance that is proportional to its gradient in the network's outputs, and that gradient is divided
by the chance. The expected gradient stays what it was (Katharopoulos and Fleuret 2018).
"""

import numpy as np

from ....utils.machine.jit import kernel
from ..networks.network_learner import NetworkLearner

f32 = np.float32


@kernel
def draw_rows(deltas: np.ndarray, share: float, start: float) -> tuple[np.ndarray, np.ndarray]:
    """Return about `share` of the rows of [n, outputs]: their places, and their scaled values.

    The probabilities are laid end to end, and a row is drawn where they pass `start`, which is
    uniform in [0, 1), or a whole number more. That spreads the draws more evenly than chance would.
    """
    sizes = np.zeros(len(deltas), f32)
    for row in range(len(deltas)):
        for column in range(deltas.shape[1]):
            sizes[row] += deltas[row, column] ** 2
    sizes = np.sqrt(sizes) + f32(1e-20)
    probs = sizes / sizes.sum()
    for _ in range(3):  # no chance may pass 1, and what is cut off goes to the others
        probs = np.minimum(probs * f32(share * len(deltas) / probs.sum()), f32(1))
    rows, count, passed = np.empty(len(deltas), np.int64), 0, start
    for row in range(len(deltas)):
        passed += probs[row]
        rows[count], is_drawn = row, not passed < 1  # a gradient that is not finite is drawn
        count, passed = count + is_drawn, passed - is_drawn
    scaled = np.empty((count, deltas.shape[1]), f32)
    for i in range(count):
        for column in range(deltas.shape[1]):
            scaled[i, column] = deltas[rows[i], column] / probs[rows[i]]
    return rows[:count], scaled


def backward(learner: NetworkLearner, obs: np.ndarray, deltas: np.ndarray) -> np.ndarray:
    """Return a loss's gradient in the weights, given its gradient in the outputs for `obs`."""
    if learner.backprop_share < 1:
        rows, deltas = draw_rows(deltas, learner.backprop_share, learner.rng.random())
        obs = obs.take(rows, axis=0)
    return learner.network.gradient(learner.weights, learner.encoder(obs)[0], deltas)
