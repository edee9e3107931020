"""Turning observations into a built-in network's inputs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from ...pong_env.observations import foresight
from ...pong_env.observations.view import View
from ...utils.jit import kernel
from ..core.encoded_module import EncodedModule
from .pooling import Pooling

f32 = np.float32
BALL_Y, BALL_VY = 1, 3  # in a state observation


@kernel
def _are_turned(states: np.ndarray, column: int, symmetry: bool) -> np.ndarray:
    flipped = np.empty(len(states), np.bool_)
    for i in range(len(states)):
        flipped[i] = symmetry & (states[i, -1, column] < 0)
    return flipped


@kernel
def _add_foresight(
    states: np.ndarray, flipped: np.ndarray, orders: np.ndarray, signs: np.ndarray, out: np.ndarray
) -> None:
    """Fill the last inputs of each state. `orders` and `signs` are [upright or flipped, input]."""
    size, first = orders.shape[1], np.uint64(out.shape[2] - orders.shape[1])
    for i in range(len(states)):
        way = np.uint64(flipped[i])
        for j in range(states.shape[1]):
            for k in range(np.uint64(size)):
                out[i, j, first + k] = signs[way, k] * states[i, j, orders[way, k]]


_ORDER, _SIGNS = foresight.upside_down()
_FORESIGHT_WAYS = (
    np.stack([np.sort(_ORDER), _ORDER]).astype(np.uint32) + np.uint32(foresight.PLAIN),
    np.stack([abs(_SIGNS), _SIGNS]),
)


@kernel
def _encode_state(states: np.ndarray, flipped: np.ndarray, scale: bool) -> np.ndarray:
    """The first eight values of states, [n, stack, values]. `scale` adds two to them."""
    count, stack = len(states), states.shape[1]
    inputs = np.empty((count, stack, states.shape[2] + 2 * scale), f32)
    for i in range(count):
        sign = f32(1) - f32(2) * f32(flipped[i])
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


@kernel
def _turn_over(
    obs: np.ndarray, words: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn over the stacks whose newest image is brighter in its lower half, or those `given`.

    `words` is `obs` as [n, words], in the widest integers that fit a row, for fast copying.
    """
    count, stack, size, _ = obs.shape
    rows = np.arange(words.shape[1]).astype(np.uint32).reshape(stack, size, -1)
    orders = np.stack((rows.reshape(-1), rows[:, ::-1].copy().reshape(-1)))
    inputs, flipped = np.empty_like(words), np.empty(count, np.bool_)
    pixels, half = obs.reshape(count, stack * size * size), np.uint64(size // 2 * size)
    top, bottom = np.uint64((stack - 1) * size * size), np.uint64(pixels.shape[1]) - half
    for i in range(count):
        balance = np.int32(0)
        for place in range(half):
            gap = np.int32(pixels[i, bottom + place]) - np.int32(pixels[i, top + place])
            balance = np.int32(balance + gap)
        flipped[i] = given[i] if len(given) else balance > 0
        way = np.uint64(flipped[i])
        for word in range(words.shape[1]):
            inputs[i, word] = words[i, orders[way, word]]
    return inputs, flipped


def _encode_pixels(obs: np.ndarray, given: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    rows = obs.reshape(len(obs), math.prod(obs.shape[1:]))
    words = rows.view(np.uint8 if obs.shape[3] % 8 else np.uint64)
    inputs, flipped = _turn_over(obs, words, np.zeros(0, np.bool_) if given is None else given)
    return inputs.view(np.uint8).reshape(obs.shape), flipped


@dataclass(frozen=True)
class Encoder:
    """With neither option, observations pass through as they are."""

    symmetry: bool = False
    scale: bool = False
    turning_column: int = BALL_VY  # a state is turned over if this is below 0
    has_foresight: bool = False
    pooling: Pooling | None = None  # of images

    @classmethod
    def of(cls, settings: Any, pooling: Pooling | None = None) -> "Encoder":
        foresees = settings.foresight and "foresight" not in settings.taken_names()
        column = foresight.ARRIVAL_SLOPE if foresees else BALL_VY
        if "velocities" in (settings.hide or ""):
            column = BALL_Y
        return cls(settings.symmetry, settings.scale_inputs, column, foresees, pooling)

    def __call__(
        self, obs: np.ndarray, flipped: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Inputs [n, ...], and bool [n]: which are upside down, so that up and down swap.

        Unless it is given, that follows from the newest observation in each stack.
        """
        if self.pooling:
            return self.pooling(obs, flipped)
        if obs.ndim == 4 and self.symmetry:
            return _encode_pixels(obs, flipped)
        if obs.ndim < 4 and (self.symmetry or self.scale):
            states = obs.reshape(len(obs), obs.shape[1] if obs.ndim == 3 else 1, obs.shape[-1])
            if flipped is None:
                flipped = _are_turned(states, self.turning_column, self.symmetry)
            inputs = _encode_state(states, flipped, self.scale)
            if states.shape[2] > foresight.PLAIN:
                _add_foresight(states, flipped, *_FORESIGHT_WAYS, inputs)
            return inputs.reshape(len(obs), inputs.shape[1] * inputs.shape[2]), flipped
        inputs = obs if obs.dtype == np.uint8 else obs.astype(f32, copy=False)
        return inputs, np.zeros(len(obs), np.bool_)

    def example(self, view: View) -> np.ndarray:
        """A batch of two blank inputs."""
        shape, dtype = view.layout()
        return self(np.zeros((2, *shape), dtype))[0]

    def around(self, network: nn.Module) -> EncodedModule:
        """`network`, made to take plain observations."""
        signs, order = np.array([1, -1, 1, -1, -1, -1, -1, -1], f32), np.arange(foresight.PLAIN)
        if self.has_foresight:
            signs, order = np.append(signs, _SIGNS), np.append(order, foresight.PLAIN + _ORDER)
        linear = Encoder(scale=True)(np.eye(len(order), dtype=f32))[0] if self.scale else None
        pooling = self.pooling.layer.module(self.pooling.weights) if self.pooling else None
        return EncodedModule(
            network, signs if self.symmetry else None, linear, self.turning_column, order, pooling
        )
