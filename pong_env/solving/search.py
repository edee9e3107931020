"""Proving wins, flight by flight, with the game's own float32 arithmetic.

A *flight* is the ball's way from one contact line to the other. The *receiver* returns it from
one of a few positions, each of which gives one next flight, while the *waiter* picks its place.

A *table* has a bit mask for each of the receiver's positions: the waiter's positions at which one
of them, the *prover*, wins. The prover commits to its move first on every frame, so what it can
force here it can force against anybody.
"""

from typing import NamedTuple

import numpy as np

from ...utils.machine.jit import kernel
from ..layout import f32, u64
from ..motion import CONTACT, hit_offset, move_across, move_down, rebound

POSITIONS = 64  # the most that a paddle may have: one bit each
NONE, ONE = u64(0), u64(1)


class Grid(NamedTuple):
    """A paddle's positions, numbered from the top."""

    positions: int
    step: f32
    edge: f32
    reach: f32


@kernel
def arrival(x: f32, y: f32, vx: f32, vy: f32) -> tuple[f32, f32, int]:
    """Return the ball's y and vy on the line that it is heading for, and the frames until then."""
    frames = 0
    while frames == 0 or abs(x) < CONTACT:
        x, share = move_across(x, vx)
        y, vy = move_down(y, vy, share)
        frames += 1
    return y, vy, frames


@kernel
def coming_flights(
    speed: f32, speed_up: f32, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the speed, frames and last frame's share of this flight and the next `count`."""
    speeds, frames = np.full(count + 1, speed, f32), np.zeros(count + 1, np.int64)
    shares = np.ones(count + 1, f32)
    for level in range(1, count + 1):
        speeds[level], x = rebound(speeds[level - 1], f32(0), f32(0), speed_up)[0], -CONTACT
        while x < CONTACT:
            x, shares[level] = move_across(x, speeds[level])
            frames[level] += 1
    return speeds, frames, shares


@kernel
def _between(low: int, high: int, count: int) -> u64:
    """Return the mask of the positions from `low` to `high`, within the paddle's `count`."""
    low, high = max(low, 0), min(high, count - 1)
    return NONE if low > high else ~NONE >> u64(63 - high + low) << u64(low)


@kernel
def _offset(y: f32, position: int, grid: Grid) -> f32:
    return hit_offset(y, f32(position) * grid.step - grid.edge, grid.reach)


@kernel
def returning(y: f32, grid: Grid) -> tuple[int, int]:
    """Return the first and last position that returns a ball at `y`, as the game itself judges."""
    low = int(np.floor((y - grid.reach + grid.edge) / grid.step + f32(0.5)))
    high = int(np.floor((y + grid.reach + grid.edge) / grid.step + f32(0.5)))
    low += int(_offset(y, low, grid) > 1)
    high -= int(_offset(y, high, grid) < -1)
    return max(low, 0), min(high, grid.positions - 1)


@kernel
def step_back(
    table: np.ndarray, spare: np.ndarray, rows: int, columns: int, receiver_proves: bool
) -> bool:
    """Turn a table into that of one frame earlier, in place. Return whether it has any win left."""
    everywhere, last, found = _between(0, columns, columns), ONE << u64(columns - 1), NONE
    if receiver_proves:  # some move of the receiver's wins wherever the waiter steps
        for row in range(POSITIONS):
            mask = table[row]
            spare[row + 1] = mask & (mask << ONE | ONE) & (mask >> ONE | last)
        spare[0] = spare[rows + 1] = NONE
        for row in range(POSITIONS):
            table[row] = spare[row] | spare[row + 1] | spare[row + 2]
    else:  # some move of the waiter's wins wherever the receiver steps
        for row in range(POSITIONS):
            spare[row + 1] = table[row]
        spare[0] = spare[rows + 1] = everywhere
        for row in range(POSITIONS):
            mask = spare[row] & spare[row + 1] & spare[row + 2]
            table[row] = (mask | mask << ONE | mask >> ONE) & everywhere
    for row in range(rows):
        found |= table[row]
    return found != NONE


@kernel
def open_flight(
    y: f32,
    vy: f32,
    speed: f32,
    speed_up: f32,
    frames: int,
    share: f32,
    grid: Grid,
    ys: np.ndarray,
    vys: np.ndarray,
) -> tuple[int, int]:
    """Return the positions that return this arrival.

    Fill `ys` and `vys` with where each return arrives.
    """
    low, high = returning(y, grid)
    size = (high - low + 8) // 8 * 8  # round up to whole vectors, which is faster
    for i in range(size):
        ys[i], vys[i] = y, rebound(speed, vy, _offset(y, low + i, grid), speed_up)[1]
    for frame in range(frames):
        part = share if frame == frames - 1 else f32(1)
        for i in range(size):
            ys[i], vys[i] = move_down(ys[i], vys[i], part)
    return low, high


@kernel
def prove(
    y: f32,
    vy: f32,
    flights: tuple[np.ndarray, np.ndarray, np.ndarray],
    speed_up: f32,
    grids: tuple[Grid, Grid],
    horizon: int,
    wanted: np.ndarray,
) -> np.ndarray:
    """Return the table, at contact, of wins within `horizon` returns, in the `wanted` places.

    The last return is the prover's, so it is the receiver if `horizon` is odd. `grids` has the
    receiver's first. This is a depth-first search with a *level* for each flight, in arrays because
    numba cannot cache a function that calls itself.
    """
    speeds, frames, shares = flights
    tables, spare = np.zeros((horizon + 1, POSITIONS), u64), np.zeros(POSITIONS + 2, u64)
    ys, vys = (
        np.empty((horizon + 1, POSITIONS + 8), f32),
        np.empty((horizon + 1, POSITIONS + 8), f32),
    )
    # The returns of a level are tried from both ends inward, since the sharpest settle most.
    lows, highs, tried, current = np.zeros((4, horizon + 1), np.int64)
    # Below the top, the waiter's start is known. These are the positions that it can reach, and the
    # receiver's starts that are still unsettled, and won.
    reachable, unsettled, won = np.zeros((3, horizon + 1), u64)
    level, entering, needed = 0, True, NONE
    while True:
        receiver, waiter = grids[level % 2], grids[1 - level % 2]
        receiver_proves, time = (horizon - level) % 2 == 1, frames[level]
        if entering:
            if level < horizon:
                low, high = open_flight(
                    y,
                    vy,
                    speeds[level],
                    speed_up,
                    frames[level + 1],
                    shares[level + 1],
                    receiver,
                    ys[level],
                    vys[level],
                )
            else:
                low, high = returning(y, receiver)
            missed = NONE if receiver_proves else _between(0, POSITIONS, waiter.positions)
            for row in range(POSITIONS):
                tables[level, row] = NONE if low <= row <= high else missed
            lows[level], highs[level], tried[level], entering = low, high, 0, False
            if level:
                start = current[level - 1]
                in_time = (
                    _between(low - time, high + time, receiver.positions) if low <= high else NONE
                )
                reachable[level] = _between(start - time, start + time, waiter.positions)
                unsettled[level], won[level] = (
                    needed & in_time,
                    NONE if receiver_proves else needed & ~in_time,
                )
        count = tried[level]
        if (
            level < horizon
            and count <= highs[level] - lows[level]
            and (level == 0 or unsettled[level])
        ):
            row = highs[level] - count // 2 if count % 2 else lows[level] + count // 2
            tried[level], current[level] = count + 1, row
            needed = reachable[level] if level else wanted[row]
            if not needed or (
                level
                and not unsettled[level] & _between(row - time, row + time, receiver.positions)
            ):
                continue
            y, vy = ys[level, row - lows[level]], vys[level, row - lows[level]]
            if level + 1 < horizon:
                level, entering = level + 1, True
                continue
            low, high = returning(
                y, waiter
            )  # this is the last flight, which wins if it cannot be reached in time
            in_time = _between(low - frames[horizon], high + frames[horizon], waiter.positions)
            result = needed & ~in_time if low <= high else needed
        elif level == 0:
            return tables[0]
        else:
            result = won[level]
            if unsettled[level]:
                table, left = tables[level], time
                while left and step_back(
                    table, spare, receiver.positions, waiter.positions, receiver_proves
                ):
                    left -= 1
                start_bit = u64(current[level - 1])
                for row in range(0 if left else receiver.positions):
                    result |= (table[row] >> start_bit & ONE) << u64(row) & unsettled[level]
            level -= 1
        # A return that wins wherever the waiter stands, or nowhere, settles every start near it.
        row, receiver_proves = current[level], (horizon - level) % 2 == 1
        tables[level, row] = result
        if level and result == (reachable[level] if receiver_proves else NONE):
            near = _between(row - frames[level], row + frames[level], grids[level % 2].positions)
            won[level] |= unsettled[level] & near if receiver_proves else NONE
            unsettled[level] &= ~near
