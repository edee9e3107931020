"""Adam and RMSprop on one flat vector, where torch's cost per call would outweigh the update."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ....utils.machine.jit import kernel
from ....utils.storage.saved_parts import Tree, from_tree, saved, to_tree
from ..fields import OptimizerName
from ..returns import staircase
from .network_learner import PerWeight

if TYPE_CHECKING:
    from ....models.linked_module import Relayout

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


class OptimizerSettings(Protocol):
    optimizer: OptimizerName
    lr: float
    lr_decay: float
    lr_decay_every: int
    lr_min: float
    max_grad_norm: float
    weight_decay: float


class Moments:
    """The running mean and mean square of one array's gradients."""

    mean: np.ndarray = saved("mean")
    square: np.ndarray = saved("square")
    steps: int = saved("steps")

    def __init__(self, size: int) -> None:
        self.mean, self.square, self.steps = np.zeros(size, f32), np.zeros(size, f32), 0


class NamedMoments(dict[str, Moments]):
    """The moments of each parameter that a loss has of its own, by the parameter's place."""

    def to_tree(self) -> Tree:
        return {name: to_tree(moments) for name, moments in self.items()}

    def from_tree(self, tree: Tree) -> None:
        self.clear()
        self.update({name: from_tree(Moments(len(one["mean"])), one) for name, one in tree.items()})


class Optimizer(Moments, PerWeight):
    """Its own moments are those of the network's weights."""

    others: NamedMoments = saved("others", older=True)

    def __init__(self, settings: OptimizerSettings, size: int) -> None:
        super().__init__(size)
        self.settings, self.others = settings, NamedMoments()

    def relayout(self, convert: "Relayout") -> None:
        self.mean, self.square = convert(self.mean, False), convert(self.square, False)

    @property
    def lr(self) -> float:
        s = self.settings
        return staircase(s.lr, s.lr_decay, s.lr_decay_every, s.lr_min, self.steps)

    def step(
        self,
        weights: np.ndarray,
        gradient: np.ndarray,
        scale: float = 1.0,
        others: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
    ) -> np.ndarray:
        """Return new weights, one step down `scale` times `gradient`.

        `others` has the values and gradient of any further parameters, which are changed in place.
        """
        lr, others = self.lr, others or {}
        squares = (float(np.vdot(g, g)) for g in (gradient, *(g for _, g in others.values())))
        if 0 < self.settings.max_grad_norm < (norm := scale * sum(squares) ** 0.5):
            scale *= self.settings.max_grad_norm / norm
        for name, (values, slope) in others.items():
            moments = self.others.setdefault(name, Moments(values.size))
            moved = self._moved(moments, values.astype(f32).ravel(), slope.ravel(), scale, lr)
            values[...] = moved.reshape(values.shape)
        return self._moved(self, weights, gradient, scale, lr)

    def _moved(
        self, moments: Moments, values: np.ndarray, gradient: np.ndarray, scale: float, lr: float
    ) -> np.ndarray:
        moments.steps += 1
        if self.settings.optimizer == "adam":
            rule = 0.9, 0.999, lr / (1 - 0.9**moments.steps), (1 - 0.999**moments.steps) ** -0.5
        else:
            rule = 0.0, 0.99, lr, 1.0
        with np.errstate(over="ignore"):  # the trainer reports weights that are not finite
            constants = np.array([scale, *rule, 1 - lr * self.settings.weight_decay], f32)
        return _step(values, gradient, moments.mean, moments.square, constants)
