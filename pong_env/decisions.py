"""Decisions, compiled: when one is due, its random number, and the scripted players' own."""

import numpy as np

from ..utils.machine.jit import kernel, subkernel
from .layout import (
    ACTION,
    AGE,
    DOWN,
    LIVE,
    OWNER,
    PADDLE,
    POINT,
    RANDOM,
    STATUS,
    TRACKER,
    UP,
    VX,
    VY,
    Row,
    X,
    Y,
    f32,
    i32,
    u64,
)
from .motion import CONTACT, WALL
from .streams import uniform


@subkernel
def frame_uniform(keys: np.ndarray, counts: np.ndarray, side: int, game: int) -> np.float32:
    """Return a side's random number for this frame of this point.

    A serve uses the stream's first few.
    """
    return uniform(keys[POINT, game], 8 + 2 * counts[AGE, game] + side)


@kernel
def noise(keys: np.ndarray, counts: np.ndarray, side: int, games: np.ndarray) -> np.ndarray:
    out = np.empty(len(games), f32)
    for i, game in enumerate(games):
        out[i] = frame_uniform(keys, counts, side, game)
    return out


@subkernel
def _targets(script: int, mirror: f32, x: Row, y: Row, vx: Row, vy: Row) -> Row:
    """Return the y that the tracker or the predictor heads for. `mirror` is -1 on the right."""
    if script == TRACKER:
        return y
    targets, period = np.empty(len(y), f32), f32(4) * WALL
    for i in range(len(y)):
        unfolded = y[i] + vy[i] * (-CONTACT * mirror - x[i]) / vx[i] - WALL
        crossing = abs(unfolded - np.floor(unfolded / period) * period - f32(2) * WALL) - WALL
        targets[i] = crossing if mirror * vx[i] < 0 else f32(0)
    return targets


@subkernel
def _toward(gap: f32, frameskip: int) -> np.int32:
    slack = f32(2 * frameskip)
    return i32(i32(gap < -slack) * UP + i32(gap > slack) * DOWN)


@kernel
def scripted_actions(script: int, frameskip: int, obs: np.ndarray) -> np.ndarray:
    x, y, own = obs[:, 0] * f32(128), obs[:, 1] * f32(128), obs[:, 4] * f32(128)
    gaps = _targets(script, f32(1), x, y, obs[:, 2] * f32(16), obs[:, 3] * f32(16)) - own
    actions = np.empty(len(gaps), np.int64)
    for i in range(len(gaps)):
        actions[i] = _toward(gaps[i], frameskip)
    return actions


@subkernel
def _due_mask(counts: np.ndarray, side: int, owner: int, frameskip: int) -> np.ndarray:
    status, age, owners = counts[STATUS], counts[AGE], counts[OWNER + side]
    mask, skip = np.empty(len(status), np.bool_), f32(frameskip)
    for game in range(len(status)):
        on_beat = np.floor(f32(age[game]) / skip) * skip == f32(age[game])  # `%` is not vectorised
        mask[game] = (status[game] == i32(LIVE)) & (owners[game] == i32(owner)) & on_beat
    return mask


@kernel
def due(counts: np.ndarray, side: int, owner: int, frameskip: int) -> np.ndarray:
    """Return the live games of one policy in which it decides on the coming frame."""
    mask = _due_mask(counts, side, owner, frameskip)
    games, found = np.empty(len(mask), np.int64), u64(0)
    for game in range(len(mask)):
        games[found] = game
        found += u64(mask[game])
    return games[:found]


@subkernel
def run_script(state: np.ndarray, counts: np.ndarray, keys: np.ndarray, row: np.ndarray) -> int:
    """Let a scripted player decide in those of its games where it is due. Return how many."""
    side, owner, script, frameskip = row[0], row[1], row[2], row[3]
    mask, actions = _due_mask(counts, side, owner, frameskip), counts[ACTION + side]
    if script == RANDOM:
        for game in range(len(mask)):
            if mask[game]:
                actions[game] = int(3 * frame_uniform(keys, counts, side, game))
    else:
        targets = _targets(script, f32(1 - 2 * side), state[X], state[Y], state[VX], state[VY])
        paddle = state[PADDLE + side]
        for game in range(len(mask)):
            old, new = actions[game], _toward(targets[game] - paddle[game], frameskip)
            actions[game] = new if mask[game] else old
    decisions = 0
    for game in range(len(mask)):
        decisions += mask[game]
    return decisions
