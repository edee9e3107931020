"""Turning observations into a built-in network's inputs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from ...pong_env.view import View
from ...utils.jit import kernel
from ..core.encoded_module import EncodedModule

f32 = np.float32
BALL_Y, BALL_VY = 1, 3  # in a state observation


@kernel
def _encode_state(obs: np.ndarray, flipped: np.ndarray, scale: bool) -> np.ndarray:
    inputs = np.empty((len(obs), 10 if scale else 8), f32)
    for i in range(len(obs)):
        sign = f32(1) - f32(2) * f32(flipped[i])
        x, y, vx, vy = obs[i, 0], sign * obs[i, 1], obs[i, 2], sign * obs[i, 3]
        own, own_vy = sign * obs[i, 4], sign * obs[i, 5]
        other, other_vy = sign * obs[i, 6], sign * obs[i, 7]
        if scale:
            inputs[i, 8], inputs[i, 9] = f32(4) * (y - own), f32(1) * (y - other)
            x, y, vx, vy = f32(2) * x, f32(1.5) * y, f32(2.5) * vx, f32(3) * vy
            own_vy, other_vy = f32(0.1) * own_vy, f32(0.25) * other_vy
        inputs[i, 0], inputs[i, 1], inputs[i, 2], inputs[i, 3] = x, y, vx, vy
        inputs[i, 4], inputs[i, 5], inputs[i, 6], inputs[i, 7] = own, own_vy, other, other_vy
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

    @classmethod
    def of(cls, settings: Any) -> "Encoder":
        sees_speed = "velocities" not in (settings.hide or "")
        return cls(settings.symmetry, settings.scale_inputs, BALL_VY if sees_speed else BALL_Y)

    def __call__(
        self, obs: np.ndarray, flipped: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Inputs [n, ...], and bool [n]: which are upside down, so that up and down swap.

        Unless it is given, that follows from the newest observation in each stack.
        """
        if obs.ndim == 4 and self.symmetry:
            return _encode_pixels(obs, flipped)
        if obs.ndim < 4 and (self.symmetry or self.scale):
            stack = obs.shape[1] if obs.ndim == 3 else 1
            states = obs.reshape(-1, 8)
            if flipped is None:
                flipped = (states[stack - 1 :: stack, self.turning_column] < 0) & self.symmetry
            inputs = _encode_state(
                states, flipped.repeat(stack) if stack > 1 else flipped, self.scale
            )
            return inputs.reshape(len(obs), stack * inputs.shape[1]), flipped
        inputs = obs if obs.dtype == np.uint8 else obs.astype(f32, copy=False)
        return inputs, np.zeros(len(obs), np.bool_)

    def example(self, view: View) -> np.ndarray:
        """A batch of two blank inputs."""
        shape, dtype = view.layout()
        return self(np.zeros((2, *shape), dtype))[0]

    def around(self, network: nn.Module) -> EncodedModule:
        """`network`, made to take plain observations."""
        signs = np.array([1, -1, 1, -1, -1, -1, -1, -1], f32) if self.symmetry else None
        matrix = (
            Encoder(scale=True)(np.eye(8, dtype=f32))[0] if self.scale else None
        )  # it is linear
        return EncodedModule(network, signs, matrix, self.turning_column)
