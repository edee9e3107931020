"""The solver's flights with estimated values in place of proofs.

A flight's *values* are the receiver's expected result, from -1 to 1, from each of its positions
just after the hitter's return. A *table* has that result for both paddles' positions on one frame,
as [waiter, receiver]. Positions are numbered so that the middle of the court is CENTRE.
"""

from typing import NamedTuple

import numpy as np

from ...utils.machine.jit import kernel, subkernel
from ..layout import f32, u64
from .search import POSITIONS, Grid, coming_flights, open_flight, returning

CENTRE = POSITIONS // 2
_WIDE = POSITIONS + 2  # a working table has a spare row and column at each end
_UNIT = 16_000  # it holds int16 in which this stands for 1, which is several times as fast


class Flights(NamedTuple):
    """Some flights, by how each will reach its receiver's line. Each array is [n]."""

    y: np.ndarray  # float32
    vy: np.ndarray  # float32
    speed: np.ndarray  # float32
    receiver: np.ndarray  # int64: which of the two grids is the receiver's
    hitter: np.ndarray  # int64: the position from which the ball was hit
    frames: np.ndarray  # int64: how long the flight takes

    def take(self, rows: np.ndarray | slice) -> "Flights":
        return Flights(*(np.ascontiguousarray(array[rows]) for array in self))


@subkernel
def first_position(grid: Grid) -> int:
    return CENTRE - grid.positions // 2


@kernel
def returns_of(
    flights: Flights, grids: tuple[Grid, Grid], speed_up: f32
) -> tuple[Flights, np.ndarray]:
    """Return every flight that can follow these. Those after flight i start at `starts[i]`."""
    starts = np.zeros(len(flights.y) + 1, np.int64)
    for i in range(len(flights.y)):
        low, high = returning(flights.y[i], grids[flights.receiver[i]])
        starts[i + 1] = starts[i] + max(high - low + 1, 0)
    floats, ints = np.empty((3, starts[-1]), f32), np.empty((3, starts[-1]), np.int64)
    ys, vys = np.empty(POSITIONS + 8, f32), np.empty(POSITIONS + 8, f32)
    known, coming = f32(-1), coming_flights(f32(1), speed_up, 0)
    for i in range(len(flights.y)):
        speed, grid = flights.speed[i], grids[flights.receiver[i]]
        if speed != known:
            known, coming = speed, coming_flights(speed, speed_up, 1)
        faster, frames, share = coming[0][1], coming[1][1], coming[2][1]
        low = open_flight(
            flights.y[i], flights.vy[i], speed, speed_up, frames, share, grid, ys, vys
        )[0]
        for n in range(starts[i + 1] - starts[i]):
            at = starts[i] + n
            floats[0, at], floats[1, at], floats[2, at] = ys[n], vys[n], faster
            ints[0, at], ints[1, at] = 1 - flights.receiver[i], first_position(grid) + low + n
            ints[2, at] = frames
    return Flights(floats[0], floats[1], floats[2], ints[0], ints[1], ints[2]), starts


@subkernel
def within_reach(y: f32, frames: int, grid: Grid) -> tuple[int, int]:
    """Return the first and last position from which a paddle can return a ball at `y` in time."""
    low, high = returning(y, grid)
    if low > high:
        return 1, 0
    first = first_position(grid)
    return first + max(low - frames, 0), first + min(high + frames, grid.positions - 1)


@subkernel
def nearest_position(y: float, grid: Grid) -> int:
    half = grid.positions // 2
    return CENTRE + min(max(int(np.rint(y / grid.step)), -half), half)


@subkernel
def _step_back(table: np.ndarray, earlier: np.ndarray, rows: tuple[int, int], ends: tuple) -> None:
    """Fill in the working table of one frame `earlier`, from its first of `rows` to its last.

    Both paddles move at once. The value of that is taken as the mean of its two bounds: the
    receiver's result if it had to move first, and if the waiter had to.
    """
    (top, bottom), (first_row, last_row, first, last) = rows, ends
    # A paddle at the edge stays there, as if the position beyond were the same.
    for row in range(max(top - 1, first_row), min(bottom + 1, last_row) + 1):
        left, right = u64(row * _WIDE + first), u64(row * _WIDE + last)
        table[left - u64(1)], table[right + u64(1)] = table[left], table[right]
    for row, beyond in ((first_row, first_row - 1), (last_row, last_row + 1)):
        for column in range(_WIDE if top <= row <= bottom else 0):
            table[u64(beyond * _WIDE + column)] = table[u64(row * _WIDE + column)]
    above, here = table[(top - 1) * _WIDE :], table[top * _WIDE :]
    below, out = table[(top + 1) * _WIDE :], earlier[top * _WIDE + 1 :]
    for at in range(u64((bottom - top + 1) * _WIDE - 2)):
        a, b, c = at, at + u64(1), at + u64(2)
        up, stay = min(above[a], here[a], below[a]), min(above[b], here[b], below[b])
        lower = max(up, stay, min(above[c], here[c], below[c]))
        up, stay = max(above[a], above[b], above[c]), max(here[a], here[b], here[c])
        upper = min(up, stay, max(below[a], below[b], below[c]))
        out[at] = np.int16(lower + upper) >> np.int16(1)


@subkernel
def _at_contact(
    table: np.ndarray, values: np.ndarray, first: int, discount: f32, rows: tuple[int, int]
) -> None:
    """Fill a working table's rows. `values` are those of the returns from position `first` on."""
    for at in range(u64(rows[0] * _WIDE), u64((rows[1] + 1) * _WIDE)):
        table[at] = -_UNIT
    for n in range(len(values)):
        for row in range(rows[0], rows[1] + 1):
            value = -discount * f32(_UNIT) * values[n, u64(row - 1)]
            table[u64(row * _WIDE + first + n + 1)] = np.int16(value)


@subkernel
def _rows_near(row: int, frames: int, ends: tuple) -> tuple[int, int]:
    """Return the first and last row that the waiter can reach in so many frames."""
    return max(row - frames, ends[0]), min(row + frames, ends[1])


@subkernel
def _ends(receiver: Grid, waiter: Grid) -> tuple[int, int, int, int]:
    """Return the first and last row, and column, that the paddles have in a working table."""
    row, column = first_position(waiter) + 1, first_position(receiver) + 1
    return row, row + waiter.positions - 1, column, column + receiver.positions - 1


@kernel
def back_up(
    flights: Flights,
    returns: Flights,
    starts: np.ndarray,
    values: np.ndarray,
    grids: tuple[Grid, Grid],
    discount: f32,
) -> np.ndarray:
    """Return the flights' values, float32 [n, POSITIONS], given the `values` of their returns."""
    out = np.full((len(flights.y), POSITIONS), -1, f32)
    table, spare = np.zeros(_WIDE * _WIDE, np.int16), np.zeros(_WIDE * _WIDE, np.int16)
    for i in range(len(out)):
        if starts[i] == starts[i + 1]:
            continue
        ends = _ends(grids[flights.receiver[i]], grids[1 - flights.receiver[i]])
        row, time = flights.hitter[i] + 1, flights.frames[i]
        own, first = values[starts[i] : starts[i + 1]], int(returns.hitter[starts[i]])
        _at_contact(table, own, first, discount, _rows_near(row, time, ends))
        for gone in range(time - 1, -1, -1):
            _step_back(table, spare, _rows_near(row, gone, ends), ends)
            table, spare = spare, table
        for column in range(POSITIONS):
            out[i, column] = table[row * _WIDE + min(max(column + 1, ends[2]), ends[3])] / f32(
                _UNIT
            )
    return out


@kernel
def coming_tables(
    values: np.ndarray,
    first: int,
    receiver: Grid,
    waiter: Grid,
    discount: f32,
    frames: int,
    places: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Fill `out`, [k, 2k + 1, 2k + 1], with the tables after each of the next k frames.

    They are centred on `places`, the waiter's position and the receiver's, `frames` before contact.
    `values` are those of the returns from position `first` on.
    """
    table, spare = np.zeros(_WIDE * _WIDE, np.int16), np.zeros(_WIDE * _WIDE, np.int16)
    ends, row, span = _ends(receiver, waiter), places[0] + 1, len(out)
    _at_contact(table, values, first, discount, _rows_near(row, frames, ends))
    for ahead in range(frames, 0, -1):
        if ahead < frames:
            _step_back(table, spare, _rows_near(row, ahead, ends), ends)
            table, spare = spare, table
        for down in range(-ahead, ahead + 1 if ahead <= span else -ahead):
            at = min(max(row + down, ends[0]), ends[1]) * _WIDE
            for across in range(-ahead, ahead + 1):
                column = min(max(places[1] + 1 + across, ends[2]), ends[3])
                out[ahead - 1, span + down, span + across] = table[at + column] / f32(_UNIT)
