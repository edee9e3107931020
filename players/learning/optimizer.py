"""Adam and RMSprop on one flat vector, where torch's cost per call would outweigh the update."""

from typing import Any

import numpy as np

from ...utils.declared import saved
from ...utils.jit import kernel
from .returns import staircase

f32 = np.float32


@kernel
def _step(
    weights: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, c: np.ndarray
) -> np.ndarray:
    scale, beta1, beta2, rate, correction, keep = c[0], c[1], c[2], c[3], c[4], c[5]
    out = np.empty_like(weights)
    for i in range(len(weights)):
        g = scale * gradient[i]
        m, v = beta1 * mean[i] + (f32(1) - beta1) * g, beta2 * square[i] + (f32(1) - beta2) * g * g
        # Moments of unused weights would decay into denormals, which are slow.
        mean[i], square[i] = m * f32(abs(m) > f32(1e-30)), v * f32(v > f32(1e-30))
        out[i] = keep * weights[i] - rate * m / (np.sqrt(v) * correction + f32(1e-8))
    return out


class Optimizer:
    mean: np.ndarray = saved("mean")
    square: np.ndarray = saved("square")
    steps: int = saved("steps")

    def __init__(self, settings: Any, size: int) -> None:
        """`settings` are a learner's, with `optimizer`, `lr` and the others of that group."""
        self.settings = settings
        self.mean, self.square = np.zeros(size, f32), np.zeros(size, f32)
        self.steps = 0

    @property
    def lr(self) -> float:
        s = self.settings
        return staircase(s.lr, s.lr_decay, s.lr_decay_every, s.lr_min, self.steps)

    def step(self, weights: np.ndarray, gradient: np.ndarray, scale: float = 1.0) -> np.ndarray:
        """New weights, one step down `scale` times `gradient`."""
        s, lr = self.settings, self.lr
        norm = scale * float(np.dot(gradient, gradient)) ** 0.5
        if 0 < s.max_grad_norm < norm:
            scale *= s.max_grad_norm / norm
        self.steps += 1
        if s.optimizer == "adam":
            rule = 0.9, 0.999, lr / (1 - 0.9**self.steps), (1 - 0.999**self.steps) ** -0.5
        else:
            rule = 0.0, 0.99, lr, 1.0
        with np.errstate(over="ignore"):  # the trainer reports weights that are not finite
            constants = np.array([scale, *rule, 1 - lr * s.weight_decay], f32)
        return _step(weights, gradient, self.mean, self.square, constants)
