"""The up-down flip. The game is the same upside down, so a network need learn only half of it.

An observation in the other half is flipped before the network sees it, and the network's up and
down are then swapped. Outside the standard game up and down may differ, so there the network is
also told whether it was flipped, and then the flip loses nothing.

All that says when and how to flip is here, for arrays and for torch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from ...pong_env.observations import foresight
from ...pong_env.observations.view import View
from ...utils.lazy import torch
from ...utils.machine.jit import kernel, subkernel

# Whether a player's network is told of the flip. Only an older save's default model has it off.
Flip = Literal["untold", "told", "off"]
BALL_Y, BALL_VY = 1, 3  # columns of a state observation
STATE_SIGNS = (1, -1, 1, -1, -1, -1, -1, -1)  # what flipping multiplies each column by
# A recurrent player flips a whole point or none of it, so that its memory stays true. Under this
# name its memory holds 1 for a flipped point, -1 for an upright one, and 0 before the serve.
MEMORY_NAME = "turned"


# When to flip.


def deciding_column(view: View) -> int:
    """Return the column of a state that is below 0 when the state is flipped."""
    if "velocities" in view.handicaps.hidden:
        return BALL_Y
    return foresight.ARRIVAL_SLOPE if view.foresight else BALL_VY


@kernel
def states_to_flip(states: np.ndarray, column: int) -> np.ndarray:
    """Return bool [n], by the newest of each stack of states [n, stack, values]."""
    flipped = np.empty(len(states), np.bool_)
    for i in range(len(states)):
        flipped[i] = states[i, -1, column] < 0
    return flipped


@subkernel
def is_bottom_heavy(balance: Any) -> Any:
    """An image is flipped if its `balance`, the brightness below less that above, is positive."""
    return balance > 0


@subkernel
def flight_sign(vy: float) -> np.float32:
    """A flight is flipped, which is -1, if the ball arrives on its way up."""
    return y_sign(vy < 0)


def as_remembered(flipped: np.ndarray, memory: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the flip that each point began with. Only a new point goes by `flipped`."""
    return np.where(memory[MEMORY_NAME], memory[MEMORY_NAME] > 0, flipped)


def to_remember(flipped: np.ndarray) -> dict[str, np.ndarray]:
    return {MEMORY_NAME: 2 * flipped - 1}


def once_per_point(
    flipped: np.ndarray, starts: np.ndarray, memory: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Apply `as_remembered` along sequences, in which a point begins where `starts`, [time, n]."""
    flips = flipped.reshape(starts.shape).copy()
    flips[0] = as_remembered(flips[0], memory)
    serves = np.maximum.accumulate(starts * np.arange(len(starts))[:, None])
    return np.take_along_axis(flips, serves, axis=0).ravel()


# Flipping observations.


@subkernel
def y_sign(flipped: bool) -> np.float32:
    """Return the factor for a vertical position or velocity."""
    return np.float32(1) - np.float32(2) * np.float32(flipped)


def state_flip(has_foresight: bool, input_signs: tuple[float, ...] = ()) -> tuple[Any, Any]:
    """Return `order` and `signs`. A flipped state is `state[order] * signs`."""
    signs = np.array([*STATE_SIGNS, *input_signs], np.float32)
    order = np.arange(len(signs))
    if not has_foresight:
        return order, signs
    first, more = foresight.FIRST_SHOT, np.arange(foresight.SIZE)
    more[first - 2 : first] = first - 1, first - 2  # the shots from higher up and from lower down
    more[first:] = more[first:].reshape(len(foresight.MOVES), -1)[::-1].ravel()
    is_vertical = [
        *foresight.GENERAL.values(),
        *[*foresight.PER_SHOT.values()] * len(foresight.MOVES),
    ]
    more_signs = np.where(is_vertical, -1, 1).astype(np.float32)
    return np.append(order, foresight.PLAIN + more), np.append(signs, more_signs)


@functools.cache
def _further_flips(has_foresight: bool, input_signs: tuple[float, ...]) -> tuple[Any, Any]:
    """Return the order and the factors of the values after the eight: upright, and then flipped."""
    order, signs = (array[foresight.PLAIN :] for array in state_flip(has_foresight, input_signs))
    return np.stack([np.sort(order), order]).astype(np.uint32), np.stack([abs(signs), signs])


@kernel
def _copy_further(
    states: np.ndarray, flipped: np.ndarray, orders: np.ndarray, signs: np.ndarray, out: np.ndarray
) -> None:
    size, first = orders.shape[1], np.uint64(out.shape[2] - orders.shape[1])
    for i in range(len(states)):
        way = np.uint64(flipped[i])
        for j in range(states.shape[1]):
            for k in range(np.uint64(size)):
                out[i, j, first + k] = signs[way, k] * states[i, j, orders[way, k]]


def copy_further(states: np.ndarray, flipped: np.ndarray, out: np.ndarray, *kind: Any) -> None:
    """Copy the foresight, or a variant's inputs, of states [n, stack, values] to the end of `out`.

    `kind` is as `state_flip` takes it.
    """
    _copy_further(states, flipped, *_further_flips(*kind), out)


@kernel
def _flip_images(
    obs: np.ndarray, words: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`words` is `obs` as [n, words], in the widest integers that fit a row, for fast copying."""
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
        flipped[i] = given[i] if len(given) else is_bottom_heavy(balance)
        way = np.uint64(flipped[i])
        for word in range(words.shape[1]):
            inputs[i, word] = words[i, orders[way, word]]
    return inputs, flipped


def flip_images(obs: np.ndarray, given: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Flip the `given` stacks, or else those whose newest image is bottom-heavy. Say which."""
    rows = obs.reshape(len(obs), math.prod(obs.shape[1:]))
    words = rows.view(np.uint8 if obs.shape[3] % 8 else np.uint64)
    inputs, flipped = _flip_images(obs, words, np.zeros(0, np.bool_) if given is None else given)
    return inputs.view(np.uint8).reshape(obs.shape), flipped


def with_sign(inputs: np.ndarray, flipped: np.ndarray, repeated: int) -> np.ndarray:
    """Add the input that tells a network of the flip: -1 if it was flipped, and otherwise 1.

    The last `repeated` inputs, which are a variant's, follow again times that sign, since nobody
    knows which of them turn over. Images gain a black one, with a pixel lit if they were flipped.
    """
    if inputs.ndim == 4:
        marks = np.zeros_like(inputs[:, :1])
        marks[flipped, 0, 1, 1] = 255
        return np.concatenate([inputs, marks], axis=1)
    signs = np.where(flipped, np.float32(-1), np.float32(1))[:, None]
    return np.concatenate([inputs, signs, signs * inputs[:, inputs.shape[1] - repeated :]], axis=1)


# Flipping actions and scores back.


@subkernel
def swapped(action: int, flipped: Any) -> int:
    """Swap up (1) and down (2) if `flipped`. Any other action or column stays as it is."""
    return action ^ (3 * (flipped & (0 < action < 3)))


@kernel
def flip_actions(actions: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    out = np.empty(len(actions), np.int64)
    for i in range(len(actions)):
        out[i] = swapped(actions[i], flipped[i])
    return out


# The same in torch, for a network that is inspected or exported.


def flip_tensor(
    inputs: torch.Tensor, flipped: torch.Tensor, order: torch.Tensor, signs: torch.Tensor
) -> torch.Tensor:
    """Flip some rows of a batch of images or, by `state_flip`'s arrays, of states."""
    upside_down = inputs.flip(2) if inputs.ndim == 4 else inputs[..., order] * signs
    return torch.where(flipped.reshape(-1, *[1] * (inputs.ndim - 1)), upside_down, inputs)


def tensor_with_sign(inputs: torch.Tensor, flipped: torch.Tensor, repeated: int) -> torch.Tensor:
    if inputs.ndim == 4:
        is_mark = torch.arange(inputs.shape[2], device=inputs.device) == 1
        marks = flipped.reshape(-1, 1, 1, 1).float() * (is_mark[:, None] & is_mark).float()
        return torch.cat([inputs, marks], dim=1)
    inputs, signs = inputs.flatten(1), 1 - 2 * flipped[:, None].float()
    return torch.cat([inputs, signs, signs * inputs[:, inputs.shape[1] - repeated :]], dim=1)


def tensors_to_flip(inputs: torch.Tensor, column: int, balance: torch.Tensor | None) -> Any:
    """Return bool [n]. Pooled images go by their own `balance`, [n]."""
    if inputs.ndim < 4:
        return (inputs if inputs.ndim == 2 else inputs[:, -1])[:, column] < 0
    if balance is not None:
        return is_bottom_heavy(balance)
    rows, half = (255 * inputs[:, -1]).round().sum(dim=2), inputs.shape[2] // 2
    return is_bottom_heavy(rows[:, -half:].sum(dim=1) - rows[:, :half].sum(dim=1))


def flip_output_tensor(outputs: torch.Tensor, flipped: torch.Tensor) -> torch.Tensor:
    if outputs.shape[1] < 3:  # these are values, and no scores of actions
        return outputs
    upside_down = torch.cat([outputs[:, :1], outputs[:, 1:3].flip(1), outputs[:, 3:]], dim=1)
    return torch.where(flipped[:, None], upside_down, outputs)
