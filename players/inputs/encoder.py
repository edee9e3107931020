"""Turning observations into a built-in network's inputs."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...pong_env.observations.foresight import PLAIN
from ...pong_env.observations.view import View
from ...utils.machine.jit import kernel
from . import flip
from .flip import y_sign
from .pooling import Pooling

if TYPE_CHECKING:
    from torch import nn

f32 = np.float32


@kernel
def _encode_state(states: np.ndarray, flipped: np.ndarray, scale: bool) -> np.ndarray:
    """Encode the first eight values of states, [n, stack, values]. `scale` adds two more."""
    count, stack = len(states), states.shape[1]
    inputs = np.empty((count, stack, states.shape[2] + 2 * scale), f32)
    for i in range(count):
        sign = y_sign(flipped[i])
        for j in range(stack):
            x, y, vx = states[i, j, 0], sign * states[i, j, 1], states[i, j, 2]
            vy, own, own_vy = sign * states[i, j, 3], sign * states[i, j, 4], sign * states[i, j, 5]
            other, other_vy = sign * states[i, j, 6], sign * states[i, j, 7]
            if scale:
                inputs[i, j, 8], inputs[i, j, 9] = f32(4) * (y - own), f32(1) * (y - other)
                x, y, vx, vy = f32(2) * x, f32(1.5) * y, f32(2.5) * vx, f32(3) * vy
                own_vy, other_vy = f32(0.1) * own_vy, f32(0.25) * other_vy
            for column, value in enumerate((x, y, vx, vy, own, own_vy, other, other_vy)):
                inputs[i, j, column] = value
    return inputs


@dataclass(frozen=True)
class Encoder:
    """Turns observations into a network's inputs.

    With neither option, they pass through as they are.
    """

    symmetry: bool = False
    scale: bool = False
    deciding_column: int = flip.BALL_VY  # a state is flipped if this column is below 0
    has_foresight: bool = False
    pooling: Pooling | None = None  # the fixed layer that pools images, if any
    input_signs: tuple[float, ...] = ()  # those of a variant's inputs
    has_sign: bool = False  # whether the network is told of the flip

    @classmethod
    def of(
        cls,
        view: View,
        symmetry: bool,
        scale: bool,
        pooling: Pooling | None = None,
        has_sign: bool = False,
    ) -> "Encoder":
        column, signs = flip.deciding_column(view), view.inputs.signs if view.inputs else ()
        has_foresight = bool(view.foresight)
        return cls(symmetry, scale, column, has_foresight, pooling, signs, symmetry and has_sign)

    def __call__(
        self, obs: np.ndarray, flipped: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs [n, ...], and which of them were flipped, bool [n].

        Unless `flipped` is given, it follows from the newest observation in each stack.
        """
        inputs, flipped = self._flipped_and_scaled(obs, flipped)
        if self.has_sign:
            inputs = flip.with_sign(inputs, flipped, len(self.input_signs))
        return inputs, flipped

    def _flipped_and_scaled(
        self, obs: np.ndarray, flipped: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.pooling:
            return self.pooling(obs, flipped)
        if obs.ndim == 4 and self.symmetry:
            return flip.flip_images(obs, flipped)
        if obs.ndim < 4 and (self.symmetry or self.scale):
            states = obs.reshape(len(obs), obs.shape[1] if obs.ndim == 3 else 1, obs.shape[-1])
            if not self.symmetry:
                flipped = np.zeros(len(obs), np.bool_)
            elif flipped is None:
                flipped = flip.states_to_flip(states, self.deciding_column)
            inputs = _encode_state(states, flipped, self.scale)
            if states.shape[2] > PLAIN:
                flip.copy_further(states, flipped, inputs, self.has_foresight, self.input_signs)
            return inputs.reshape(len(obs), inputs.shape[1] * inputs.shape[2]), flipped
        inputs = obs if obs.dtype == np.uint8 else obs.astype(f32, copy=False)
        return inputs, np.zeros(len(obs), np.bool_)

    def example(self, view: View) -> np.ndarray:
        """Return a batch of two blank inputs."""
        shape, dtype = view.layout()
        return self(np.zeros((2, *shape), dtype))[0]

    def around(self, network: "nn.Module") -> "nn.Module":
        """Return a module that encodes plain observations, and passes them to `network`."""
        from .encoded_module import EncodedModule

        order, signs = flip.state_flip(self.has_foresight, self.input_signs)
        scaler = dataclasses.replace(self, symmetry=False, pooling=None, has_sign=False)
        linear = scaler(np.eye(len(order), dtype=f32))[0] if self.scale else None
        signs = signs if self.symmetry else None
        module = EncodedModule(network, signs, linear, self.deciding_column, order, self.pooling)
        module.has_sign, module.variant_inputs = self.has_sign, len(self.input_signs)
        return module
