"""Inputs worked out from the rules: where the ball will arrive, and what can be done with it.

They follow from one state observation, so they tell a player nothing that a handicap has hidden.
Each is scaled to about ±1. Saved players depend on these exact numbers.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from ...utils.machine.jit import kernel, subkernel
from ..flight import Number, clip, flight_frames, floor, fly, return_slope, shot
from ..physics import Paddle, Physics
from ..rules import Rules

PLAIN = 8  # values in a state observation
# A shot is shown for each of these numbers of frames of moving down, or up if it is below 0.
MOVES = (-6, -4, -2, 0, 2, 4, 6)
# Each input's name, and whether it is a vertical position or slope.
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
    "opponent's shot from higher up": True,
    "opponent's shot from lower down": True,
}
PER_SHOT = {"landing from opponent": True, "stretch": False, "spread of the replies": False}
FIRST_SHOT = len(GENERAL)
SIZE = FIRST_SHOT + len(MOVES) * len(PER_SHOT)
ARRIVAL_SLOPE = PLAIN + list(GENERAL).index("arrival slope")


class Arrival(NamedTuple):
    """The ball on the next contact line, and the paddles now, in pixels and frames."""

    y: Number
    slope: Number
    speed: Number
    frames: Number
    own: Number
    other: Number
    # One is 1 and the other 0, unless a handicap hides the ball's speed.
    receiving: Number
    waiting: Number


@subkernel
def arrival_of(state: Any, game: Physics) -> Arrival:
    """Work out the arrival from the eight values of a state observation."""
    x, vx, own, other = 128.0 * state[0], 16.0 * state[2], 128.0 * state[4], 128.0 * state[6]
    receiving, waiting = 1.0 * (vx < -0.1), 1.0 * (vx > 0.1)
    speed, distance = clip(abs(vx), 0.1, game.top_speed), game.contact + (receiving - waiting) * x
    y, slope = fly(128.0 * state[1], clip(16.0 * state[3] / speed, -2.0, 2.0), distance, game)
    frames = clip(-floor(1e-4 - distance / speed), 1.0, 100.0)
    return Arrival(y, slope, speed, frames, own, other, receiving, waiting)


@subkernel
def extremes(
    y: Number, slope: Number, start: Number, frames: Number, hitter: Paddle, game: Physics
) -> tuple[Number, Number]:
    """Return the least and greatest y at which a hitter with `frames` to move can land a return."""
    run, length, period = frames * hitter.speed, 2 * game.contact, 4 * game.wall
    highest = clip(clip(y - hitter.reach, start - run, start + run), -hitter.edge, hitter.edge)
    lowest = clip(clip(y + hitter.reach, start - run, start + run), -hitter.edge, hitter.edge)
    most = return_slope(y, slope, highest, hitter, game)
    least = return_slope(y, slope, lowest, hitter, game)
    one, other = fly(y, least, length, game)[0], fly(y, most, length, game)[0]
    # Between those two, the landing may pass a wall and come back.
    first, last = (y + least * length) / period, (y + most * length) / period
    meets_top = floor(last + 0.25) - floor(first + 0.25)
    meets_bottom = floor(last - 0.25) - floor(first - 0.25)
    middle, half = (one + other) / 2, abs(one - other) / 2
    return (
        clip(middle - half - period * meets_top, -game.wall, game.wall),
        clip(middle + half + period * meets_bottom, -game.wall, game.wall),
    )


@subkernel
def _cover(speed: Number, paddle: Paddle, game: Physics) -> Number:
    """Return how far from where it stands a paddle can still meet a return at this speed."""
    return flight_frames(speed, game) * paddle.speed + paddle.reach


@subkernel
def general_inputs(ball: Arrival, game: Physics) -> tuple[Number, ...]:
    """Return the inputs in the order of GENERAL.

    Those on the opponent's shots are 0 unless it is receiving.
    """
    y, slope, speed, frames, own, other, receiving, waiting = ball
    moving, move = receiving + waiting, 2 * game.other.speed
    low, high = extremes(y, slope, other, frames, game.other, game)
    uncovered = (high - low) / 2 - _cover(speed * game.speed_up, game.own, game)
    return (
        moving * y / 96,
        moving * slope,
        moving * clip((y - own) / game.own.reach, -2.0, 2.0),
        moving * clip((y - other) / game.other.reach, -2.0, 2.0),
        receiving - waiting,
        moving * (speed - 8) / 4,
        moving * (frames / 16 - 1),
        moving * clip(2 - frames / 4, 0.0, 2.0),
        waiting * (shot(y, slope, other, game.other, game)[0] - own) / 64,
        waiting * clip(((low + high) / 2 - own) / 32, -2.0, 2.0),
        waiting * clip(uncovered / 32, -1.0, 2.0),
        waiting * (shot(y, slope, other - move, game.other, game)[0] - own) / 96,
        waiting * (shot(y, slope, other + move, game.other, game)[0] - own) / 96,
    )


@subkernel
def shot_inputs(ball: Arrival, move: Number, game: Physics) -> tuple[Number, Number, Number]:
    """Return the inputs of PER_SHOT for one of MOVES.

    All are 0 for a miss, and while the player waits.
    """
    y, slope, speed, frames, own, other, receiving, _ = ball
    place = own + clip(move, -frames, frames) * game.own.speed
    place = clip(place, -game.own.edge, game.own.edge)
    hits, faster = receiving * (abs(y - place) <= game.own.reach), speed * game.speed_up
    lands, onward = shot(y, slope, place, game.own, game)
    # above 0, the shot is out of the opponent's reach
    stretch = abs(lands - other) - _cover(faster, game.other, game)
    low, high = extremes(lands, onward, other, flight_frames(faster, game), game.other, game)
    uncovered = (high - low) / 2 - _cover(faster * game.speed_up, game.own, game)
    return (
        hits * (lands - other) / 128,
        hits * (1.5 + clip(stretch / 48, -1.0, 0.5) + 0.5 * (stretch > 0)),
        hits * (1 + clip(uncovered / 32, -1.0, 1.5)),
    )


@kernel
def _with_foresight(states: np.ndarray, game: Physics) -> np.ndarray:
    out = np.zeros((len(states), PLAIN + SIZE), np.float32)
    for i in range(len(states)):
        for column in range(PLAIN):
            out[i, column] = states[i, column]
        ball = arrival_of(states[i], game)
        for column, value in enumerate(general_inputs(ball, game)):
            out[i, PLAIN + column] = value
        for number in range(len(MOVES) if ball.receiving else 0):
            at = PLAIN + FIRST_SHOT + 3 * number
            out[i, at], out[i, at + 1], out[i, at + 2] = shot_inputs(ball, MOVES[number], game)
    return out


def with_foresight(obs: np.ndarray, game: Physics) -> np.ndarray:
    """Follow each state observation, float32 [..., 8], with its foresight.

    The result is [..., 8 + SIZE].
    """
    return _with_foresight(obs.reshape(-1, PLAIN), game).reshape(*obs.shape[:-1], PLAIN + SIZE)


@functools.lru_cache
def known_physics(rules: Rules, side: int) -> Physics:
    """Return the physics that a player is told.

    A rule that is drawn counts with the middle of its range.
    """
    return Physics.of(rules, side)
