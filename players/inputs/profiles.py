"""Images as column profiles: how bright each column is, and how high or low that brightness lies.

The kernels are for play and learning. Their twin in torch is for a network that is inspected or
exported.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...utils.lazy import torch
from ...utils.machine.jit import kernel, subkernel
from .flip import is_bottom_heavy, y_sign

f32, i16, i32, u64 = np.float32, np.int16, np.int32, np.uint64
ROWS_AT_ONCE = 8  # one row is too short a loop to be worth starting, and these fit 16-bit sums
# Noise on black has a mean of 0.4 standard deviations, so this many means are nearly 5 of those.
BLACK_PER_MEAN = 12


class Normalisation(NamedTuple):
    """What makes a profile the same under faint noise, and for a paddle of any height.

    In a clean image some column is all black. Otherwise the columns that hold nothing but noise
    give a black level that nearly none of it reaches, and darker pixels count as black.

    An image has three zones: each paddle's columns, and the court between them. A zone's moments
    are divided by its brightness, which makes them a centre of brightness. With the defaults,
    which older saves have, a profile is left as it is.
    """

    blackest: int = 0  # the highest black level, which has to leave the ball visible
    edge: int = 0  # the columns at each side that a paddle reaches into
    dimmest: float = 0.0  # a zone counts as at least this bright, so that an empty one reads 0
    tallest: float = 0.0  # the brightness of a paddle that is as tall as the court

    @classmethod
    def for_size(cls, size: int) -> Normalisation:
        """A ball that lies over four pixels gives each a quarter of its light."""
        width = size / 32  # of the ball and of a paddle, in pixels
        ball = 255 * width**2
        return cls(round(min(ball, 255) / 5), -(-20 * size // 256), ball / 4, 255 * width * size)


@subkernel
def _above(pixel: np.uint8, black_level: np.uint8) -> np.int16:
    return i16(pixel if pixel >= black_level else np.uint8(0))


@kernel
def _plain_profiles(images: np.ndarray, black_levels: np.ndarray) -> np.ndarray:
    """Return whole numbers, float32 [n, stack, 2, size]. Flat indices let the loops vectorise."""
    count, stack, size, _ = images.shape
    profiles = np.zeros((count, stack, 2, size), f32)
    pixels, out = images.reshape(-1), profiles.reshape(-1)
    in_blocks = size - size % ROWS_AT_ONCE
    for image in range(count * stack):
        black = black_levels[image]
        for row in range(0, in_blocks, ROWS_AT_ONCE):
            start, height = u64((image * size + row) * size), f32(2 * row + 1 - size)
            for column in range(u64(size)):
                total = moment = i16(0)
                for down in range(ROWS_AT_ONCE):
                    value = _above(pixels[start + u64(down * size) + column], black)
                    total, moment = i16(total + value), i16(moment + i16(2 * down) * value)
                out[u64(2 * image * size) + column] += f32(total)
                out[u64((2 * image + 1) * size) + column] += f32(moment) + f32(total) * height
    for image in range(count * stack):
        black = black_levels[image]
        for row in range(in_blocks, size):
            for column in range(u64(size)):
                level = f32(_above(pixels[u64((image * size + row) * size) + column], black))
                out[u64(2 * image * size) + column] += level
                out[u64((2 * image + 1) * size) + column] += level * f32(2 * row + 1 - size)
    return profiles


@kernel
def _black_levels(profiles: np.ndarray, blackest: int) -> np.ndarray:
    """Return the black level of each image, uint8, from its profiles [images, 2, size]."""
    levels, size = np.empty(len(profiles), np.uint8), profiles.shape[2]
    brightest_empty = i32(size * blackest // 8)
    for image in range(len(profiles)):
        darkest, total, empty = i32(255 * size), i32(0), i32(0)
        for column in range(u64(size)):
            level = i32(profiles[image, 0, column])
            is_empty = i32(level < brightest_empty)
            darkest = min(darkest, level)
            total, empty = i32(total + level * is_empty), i32(empty + is_empty)
        if darkest and empty:
            levels[image] = min(BLACK_PER_MEAN * total // (empty * size), blackest)
        else:
            levels[image] = blackest if darkest else 0
    return levels


@kernel
def _flip(profiles: np.ndarray, symmetry: bool, given: np.ndarray) -> np.ndarray:
    count, stack, _, size = profiles.shape
    flipped = np.empty(count, np.bool_)
    for i in range(count):
        balance = 0
        for column in range(u64(size)):
            balance += i32(profiles[i, stack - 1, 1, column])
        flipped[i] = given[i] if len(given) else symmetry & is_bottom_heavy(balance)
        for age in range(stack):
            for column in range(u64(size)):
                profiles[i, age, 1, column] *= y_sign(flipped[i])
    return flipped


@kernel
def _normalise(profiles: np.ndarray, edge: int, dimmest: float, tallest: float) -> None:
    """Change profiles, [images, 2, size], in place. Sums of integers are what vectorises."""
    size, paddle_gain = profiles.shape[2], f32(1 / tallest)
    first, last = i32(edge), i32(size - edge)
    for image in range(len(profiles)):
        whole = own = other = i32(0)
        for column in range(u64(size)):
            level = i32(profiles[image, 0, column])
            whole = i32(whole + level)
            own = i32(own + (level if i32(column) < first else i32(0)))
            other = i32(other + (level if i32(column) >= last else i32(0)))
        left = f32(1) / max(f32(own), f32(dimmest))
        middle = f32(1) / max(f32(whole - own - other), f32(dimmest))
        right = f32(1) / max(f32(other), f32(dimmest))
        for column in range(u64(size)):
            is_left, is_right = i32(column) < first, i32(column) >= last
            profiles[image, 0, column] *= paddle_gain if is_left | is_right else middle
            profiles[image, 1, column] *= left if is_left else right if is_right else middle


def column_profiles(
    images: np.ndarray, how: Normalisation, symmetry: bool, given: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sum, and its moment about the middle row: float32 [n, stack, 2, size].

    It also says which are flipped: those `given`, or else those whose newest image is bottom-heavy.
    """
    images, (count, stack, size, _) = np.ascontiguousarray(images), images.shape
    profiles = _plain_profiles(images, np.zeros(count * stack, np.uint8))
    if (black_levels := _black_levels(profiles.reshape(-1, 2, size), how.blackest)).any():
        profiles = _plain_profiles(images, black_levels)
    flipped = _flip(profiles, symmetry, np.zeros(0, np.bool_) if given is None else given)
    if how.edge:
        _normalise(profiles.reshape(-1, 2, size), how.edge, how.dimmest, how.tallest)
    return profiles, flipped


def tensor_profiles(images: torch.Tensor, how: Normalisation) -> torch.Tensor:
    """Do as `column_profiles` does, without flipping. Pixels run from 0 to 1."""
    levels, size = _grey_levels(images, how), images.shape[2]
    sums, moments = levels.sum(dim=2), (levels * _heights(images)).sum(dim=2)
    if how.edge:
        zones = sums.split([how.edge, size - 2 * how.edge, how.edge], dim=2)
        totals = [zone.sum(2, keepdim=True).clamp(min=how.dimmest) for zone in zones]
        spread = [total.expand_as(zone) for total, zone in zip(totals, zones, strict=True)]
        moments = moments / torch.cat(spread, dim=2)
        sums = torch.cat([zones[0] / how.tallest, zones[1] / totals[1], zones[2] / how.tallest], 2)
    return torch.stack([sums, moments], dim=2)


def tensor_balance(images: torch.Tensor, how: Normalisation) -> torch.Tensor:
    """Return what decides the flip, [n]. It is in whole grey levels, so that ties are exact."""
    return (_grey_levels(images[:, -1:], how).round() * _heights(images)).sum(dim=(1, 2, 3))


def _grey_levels(images: torch.Tensor, how: Normalisation) -> torch.Tensor:
    levels, size = 255 * images, images.shape[2]
    if not how.blackest:
        return levels
    whole = levels.detach().round()
    sums = whole.sum(2, keepdim=True)
    is_empty = (sums < size * how.blackest // 8).to(sums.dtype)
    total, empty = (sums * is_empty).sum(3, keepdim=True), is_empty.sum(3, keepdim=True)
    black = (BLACK_PER_MEAN * total / (empty.clamp(min=1) * size)).floor().clamp(max=how.blackest)
    is_black = whole < torch.where(empty > 0, black, how.blackest)
    return torch.where(is_black & (sums.amin(3, keepdim=True) > 0), 0, levels)


def _heights(images: torch.Tensor) -> torch.Tensor:
    size = images.shape[2]
    return torch.arange(1 - size, size, 2, device=images.device)[:, None]
