"""A ball's whole flight in one step, for whatever looks ahead: the planner and foresight.

A kernel calls these on numbers. Plain Python may call them on torch tensors, which is how an
exported network gets the same inputs.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from ..utils.machine.jit import subkernel
from .physics import Paddle, Physics

Number = Any  # a float or a tensor
# The rules that these flights follow. The planner and foresight remark on any other.
MODELLED_RULES = (
    *("speed_up", "frame_limit"),
    *("left_paddle_speed", "right_paddle_speed", "left_paddle_height", "right_paddle_height"),
)


def floor(value: Number) -> Number:
    return value.floor()


def clip(value: Number, low: Number, high: Number) -> Number:
    value = value.where(value > low, low)  # ONNX's optimizer spoils a graph with many clamps
    return value.where(value < high, high)


@overload(floor, strict=False)
def _floor(value: Number) -> Any:
    return lambda value: np.floor(value)


@overload(clip, strict=False)
def _clip(value: Number, low: Number, high: Number) -> Any:
    return lambda value, low, high: min(max(value, low), high)


@subkernel
def fly(y: Number, slope: Number, distance: Number, game: Physics) -> tuple[Number, Number]:
    """Return the ball's y and slope after it has covered `distance` in x, walls included."""
    shifted, period = y + slope * distance + game.wall, 4 * game.wall
    phase = shifted - floor(shifted * (1 / period)) * period
    return game.wall - abs(phase - period / 2), slope * (2 * (phase < period / 2) - 1)


@subkernel
def return_slope(y: Number, slope: Number, place: Number, hitter: Paddle, game: Physics) -> Number:
    """Return the new slope of a ball that arrives at `y` and meets a paddle at `place`."""
    return clip(slope + (y - place) / hitter.reach, -game.top_slope, game.top_slope)


@subkernel
def shot(
    y: Number, slope: Number, place: Number, hitter: Paddle, game: Physics
) -> tuple[Number, Number]:
    """Return that ball's y and slope when it reaches the other contact line."""
    return fly(y, return_slope(y, slope, place, hitter, game), 2 * game.contact, game)


@subkernel
def flight_frames(speed: Number, game: Physics) -> Number:
    """Return the frames that a ball takes from one contact line to the other."""
    return -floor(-2 * game.contact / clip(speed, 0.0, game.top_speed))
