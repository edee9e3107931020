"""Adam, RMSprop and SOAP on one flat vector, where torch's cost per call would outweigh them."""

import copy
from collections.abc import Mapping

import numpy as np

from ....models.network import Network, Relayout
from ....utils.machine.jit import kernel
from ....utils.storage.saved_parts import Tree, from_tree, saved, to_tree
from ..fields import OptimizerSettings
from ..returns import staircase
from .network_learner import PerWeight
from .soap import BETA, REFRESH_EVERY, Rotations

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
    rotations: Rotations = saved("rotations", older=True)

    def __init__(self, settings: OptimizerSettings, network: Network) -> None:
        super().__init__(network.size)
        self.settings, self.others = settings, NamedMoments()
        self.rotations = Rotations(network.shapes() if settings.optimizer == "soap" else ())

    def relayout(self, convert: Relayout, network: Network) -> None:
        self.mean, self.square = convert(self.mean, False), convert(self.square, False)
        if self.settings.optimizer == "soap":
            self.rotations = Rotations(network.shapes())
            self.rotations.were_dropped = True

    def without_moments(self) -> "Optimizer":
        """Return a light copy for a worker, whose loss may read the rate and takes no step."""
        light = copy.copy(self)
        light.mean = light.square = np.zeros(0, f32)
        light.rotations = Rotations()
        return light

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
        if self.rotations.were_dropped:  # the moments were in their bases
            self.mean[:], self.rotations.were_dropped = 0, False
            self.square[:] = self.square.mean()
        if not self.rotations.matrices:
            return self._moved(self, weights, gradient, scale, lr)
        kept = weights * f32(1 - lr * self.settings.weight_decay)
        return kept + self._rotated_step(gradient * f32(scale), lr)

    def _rotated_step(self, gradient: np.ndarray, lr: float) -> np.ndarray:
        """Return the change that Adam makes in the matrices' bases. `gradient` is used up."""
        matrices = self.rotations.matrices
        if not np.isfinite(gradient).all():
            return gradient  # the trainer reports weights that are not finite
        for matrix in matrices:
            matrix.observe(gradient)
            if self.steps % REFRESH_EVERY == 0:
                matrix.refresh(self.mean, self.square)
            matrix.rotate(gradient)
        change = self._moved(self, np.zeros_like(gradient), gradient, 1.0, lr)
        for matrix in matrices:
            matrix.rotate(change, back=True)
        return change

    def _moved(
        self, moments: Moments, values: np.ndarray, gradient: np.ndarray, scale: float, lr: float
    ) -> np.ndarray:
        moments.steps += 1
        if self.settings.optimizer == "rmsprop":
            rule = 0.0, 0.99, lr, 1.0
        else:
            beta = BETA if self.settings.optimizer == "soap" else 0.999
            rule = 0.9, beta, lr / (1 - 0.9**moments.steps), (1 - beta**moments.steps) ** -0.5
        with np.errstate(over="ignore"):  # the trainer reports weights that are not finite
            constants = np.array([scale, *rule, 1 - lr * self.settings.weight_decay], f32)
        return _step(values, gradient, moments.mean, moments.square, constants)
