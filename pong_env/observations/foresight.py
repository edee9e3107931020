"""Inputs worked out from the rules: where the ball will arrive, and what can be done with it.

They follow from one state observation, so they tell a player nothing that a handicap has hidden.
"""

import functools
import os
from typing import Any

import numpy as np

from ...utils.jit import kernel
from ..flight import Number, clip, flight_frames, floor, fly, formula, return_slope, shot
from ..physics import Paddle, Physics
from ..rules import Rules

PLAIN = 8  # values in a state observation
STEPS = int(
    os.environ.get("STEPS", 3)
)  # the shots on offer are those from up to this many moves up or down
MOVE = int(os.environ.get("MOVE", 2))
THREAT = float(os.environ.get("THREAT", 1))
SHOTS = 2 * STEPS + 1
# Each input's name, and whether it changes sign when the court is turned upside down.
GENERAL = {
    "arrival y": True,
    "arrival slope": True,
    "arrival from own paddle": True,
    "arrival from opponent": True,
    "receiving": False,
    "speed": False,
    "frames to arrival": False,
    "arrival is near": False,
    "opponent's shot": True,
    "middle of opponent's shots": True,
    "spread of opponent's shots": False,
    "opponent's shot from one move up": True,
    "opponent's shot from one move down": True,
}
PER_SHOT = {"lands": True, "stretches opponent": False, "invites a spread": False}
FIRST_SHOT = len(GENERAL)
SIZE = FIRST_SHOT + SHOTS * len(PER_SHOT)
ARRIVAL_SLOPE = PLAIN + 1


def upside_down() -> tuple[np.ndarray, np.ndarray]:
    """With the court turned over, input i is `signs[i]` times what input `order[i]` was."""
    order = np.arange(SIZE)
    order[FIRST_SHOT - 2 : FIRST_SHOT] = FIRST_SHOT - 1, FIRST_SHOT - 2
    order[FIRST_SHOT:] = order[FIRST_SHOT:].reshape(SHOTS, -1)[::-1].ravel()
    return order, np.where([*GENERAL.values(), *[*PER_SHOT.values()] * SHOTS], -1, 1).astype(
        np.float32
    )


@formula
def _extremes(
    y: Number, slope: Number, start: Number, frames: Number, hitter: Paddle, game: Physics
) -> tuple[Number, Number]:
    """The least and greatest y at which the returns of a hitter with `frames` to move can land."""
    run, length, period = frames * hitter.speed, 2 * game.contact, 4 * game.wall
    highest = clip(clip(y - hitter.reach, start - run, start + run), -hitter.edge, hitter.edge)
    lowest = clip(clip(y + hitter.reach, start - run, start + run), -hitter.edge, hitter.edge)
    most, least = (
        return_slope(y, slope, highest, hitter, game),
        return_slope(y, slope, lowest, hitter, game),
    )
    one, other = fly(y, least, length, game)[0], fly(y, most, length, game)[0]
    first, last = (y + least * length) / period, (y + most * length) / period
    meets_top = floor(last + 0.25) - floor(first + 0.25)
    meets_bottom = floor(last - 0.25) - floor(first - 0.25)
    middle, half = (one + other) / 2, abs(one - other) / 2
    return (
        clip(middle - half - period * meets_top, -game.wall, game.wall),
        clip(middle + half + period * meets_bottom, -game.wall, game.wall),
    )


@formula
def foresee(state: Any, game: Physics, out: Any) -> None:
    """Set `out[i]` for each input i, from the eight values of `state`."""
    x, vx, own, other = 128.0 * state[0], 16.0 * state[2], 128.0 * state[4], 128.0 * state[6]
    receiving, waiting = 1 * (vx < -0.1), 1 * (vx > 0.1)  # neither, if a handicap hides the speed
    moving, speed = receiving + waiting, clip(abs(vx), 0.1, game.top_speed)
    distance = game.contact + (receiving - waiting) * x
    y, slope = fly(128.0 * state[1], clip(16.0 * state[3] / speed, -2.0, 2.0), distance, game)
    frames = clip(-floor(1e-4 - distance / speed), 1.0, 100.0)
    out[0], out[1] = moving * y / 96, moving * slope
    out[2] = moving * clip((y - own) / game.own.reach, -2.0, 2.0)
    out[3] = moving * clip((y - other) / game.other.reach, -2.0, 2.0)
    out[4], out[5] = receiving - waiting, moving * (speed - 8) / 4
    out[6], out[7] = moving * (frames / 16 - 1), moving * clip(2 - frames / 4, 0.0, 2.0)

    flight, after = (
        flight_frames(speed * game.speed_up, game),
        flight_frames(speed * game.speed_up**2, game),
    )
    low, high = _extremes(y, slope, other, frames, game.other, game)
    out[8] = waiting * (shot(y, slope, other, game.other, game)[0] - own) / 64
    out[9] = waiting * clip(((low + high) / 2 - own) / 32, -2.0, 2.0)
    out[10] = waiting * clip(
        ((high - low) / 2 - flight * game.own.speed - game.own.reach) / 32, -1.0, 2.0
    )
    move = MOVE * game.other.speed
    out[11] = waiting * (shot(y, slope, other - move, game.other, game)[0] - own) / 96
    out[12] = waiting * (shot(y, slope, other + move, game.other, game)[0] - own) / 96

    run, cover = frames * game.own.speed, flight * game.other.speed + game.other.reach
    for number in range(SHOTS):
        place = clip(own + MOVE * (number - STEPS) * game.own.speed, own - run, own + run)
        place = clip(place, -game.own.edge, game.own.edge)
        lands, onward = shot(y, slope, place, game.own, game)
        low, high = _extremes(lands, onward, other, flight, game.other, game)
        hit, at = receiving * (abs(y - place) <= game.own.reach), FIRST_SHOT + 3 * number
        out[at] = hit * (lands - other) / 128
        out[at + 1] = hit * (
            1.5
            + clip((abs(lands - other) - cover) / 48, -1.0, 0.5)
            + 0.5 * (abs(lands - other) > cover)
        )
        out[at + 2] = (
            THREAT
            * hit
            * (
                1
                + clip(((high - low) / 2 - after * game.own.speed - game.own.reach) / 32, -1.0, 1.5)
            )
        )


@kernel
def _with_foresight(states: np.ndarray, game: Physics) -> np.ndarray:
    out = np.empty((len(states), PLAIN + SIZE), np.float32)
    for i in range(len(states)):
        for column in range(PLAIN):
            out[i, column] = states[i, column]
        foresee(states[i], game, out[i, PLAIN:])
    return out


def with_foresight(obs: np.ndarray, game: Physics) -> np.ndarray:
    """State observations, float32 [..., 8], each followed by its foresight: [..., 8 + SIZE]."""
    return _with_foresight(obs.reshape(-1, PLAIN), game).reshape(*obs.shape[:-1], PLAIN + SIZE)


@functools.lru_cache
def known_physics(rules: Rules, side: int) -> Physics:
    """What a player is told: not the draws of rules that have a range."""
    return Physics.of(rules, side)
