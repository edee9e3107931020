"""What each pair of moves leads to on the coming frame: a proven win, a proven loss, or neither."""

from typing import Any

import numpy as np

from ...utils.errors import UserError
from ...utils.machine.jit import kernel, subkernel
from ..layout import f32, u64
from ..motion import CONTACT
from ..observations.state_vector import in_pixels
from ..physics import Physics
from ..rules import DRAWN_RULES, Rules
from .search import NONE, ONE, POSITIONS, Grid, arrival, coming_flights, prove, step_back

MAX_DEPTH = 9
AT_ONCE = MAX_DEPTH + 1  # the verdict on a win that needs no more returns; each return takes off 1
# The rules that the search follows. A proof would be false under any other, so those are refused.
MODELLED_RULES = (
    *("speed_up", "frame_limit"),
    *("left_paddle_speed", "right_paddle_speed", "left_paddle_height", "right_paddle_height"),
)
NO_LIMIT = 10**6  # more frames than any search looks ahead
MOVES = (0, -1, 1)  # what each action does to a position


def grids_of(rules: Rules, side: int = 0) -> tuple[Grid, Grid]:
    """Return the grids of the own paddle and the other.

    A UserError is raised if a proof could not be exact.
    """
    if others := rules.changed_beyond(MODELLED_RULES):
        raise UserError(
            f"The solver does not model the rule {others[0]}, so its proofs would be false. "
            "Leave that rule as it is, or use planner."
        )
    if drawn := [name for name in DRAWN_RULES[1:] if len(set(rules.bounds(name))) > 1]:
        raise UserError(
            f"The solver is exact only if a paddle keeps to evenly spaced positions, and with "
            f"{drawn[0]} drawn from a range it does not. Give that rule one value, or use planner."
        )
    physics, grids = Physics.of(rules, side), []
    for paddle in (physics.own, physics.other):
        steps = paddle.edge / paddle.speed
        if steps % 1 or paddle.speed * 1024 % 1 or 2 * steps >= POSITIONS:
            raise UserError(
                f"The solver is exact only if a paddle keeps to at most {POSITIONS} evenly spaced "
                f"positions. With paddle_speed={paddle.speed:g} it would need the {paddle.edge:g} "
                "pixels from the middle to its edge, 128 - paddle_height/2, to be a whole number "
                f"of steps, and at most {POSITIONS // 2 - 1}. Change the rules, or use planner."
            )
        grids.append(
            Grid(int(2 * steps) + 1, f32(paddle.speed), f32(paddle.edge), f32(paddle.reach))
        )
    return grids[0], grids[1]


@subkernel
def is_a_position(x: f32, y: f32, vx: f32, vy: f32) -> bool:
    """Return whether a ball can be searched from. A handicap may have hidden or spoilt it."""
    return bool(abs(vx) >= 1 and abs(x) <= CONTACT and abs(y) <= 128 and abs(vy) <= 128)


@kernel
def _solve(
    y: f32,
    vy: f32,
    speed: f32,
    speed_up: f32,
    grids: tuple[Grid, Grid],
    frames_left: int,
    tables: np.ndarray,
) -> None:
    """Fill in a table for each horizon. Even ones are the waiter's wins, and odd the receiver's."""
    flights = coming_flights(speed, speed_up, len(tables) - 1)
    wanted = np.full(POSITIONS, ~NONE >> u64(POSITIONS - grids[1].positions))
    for horizon in range(len(tables)):
        frames_left -= flights[1][horizon]
        found = prove(y, vy, flights, speed_up, grids, horizon if frames_left >= 0 else 0, wanted)
        for row in range(POSITIONS):
            new = found[row] if frames_left >= 0 else NONE  # a miss past the limit never happens
            tables[horizon, row] = new | (tables[horizon - 2, row] if horizon > 1 else NONE)
            wanted[row] &= ~new


@kernel
def _verdicts(
    obs: np.ndarray,
    frames_left: np.ndarray,
    slots: np.ndarray,
    own: Grid,
    other: Grid,
    speed_ups: np.ndarray,
    keys: np.ndarray,
    solved: np.ndarray,
    out: np.ndarray,
) -> None:
    table, spare = np.empty(POSITIONS, u64), np.empty(POSITIONS + 2, u64)
    for i in range(len(obs)):
        x, y, vx, vy = f32(obs[i, 0]), f32(obs[i, 1]), f32(obs[i, 2]), f32(obs[i, 3])
        if not is_a_position(x, y, vx, vy):
            continue
        y, vy, frames = arrival(x, y, vx, vy)
        receives, slot = vx < 0, slots[i]
        grids, tables = (own, other) if receives else (other, own), solved[slot]
        later = min(frames_left[i] - frames, NO_LIMIT)
        key = np.float64(y), np.float64(vy), np.float64(vx), np.float64(later)
        if (keys[slot, 0], keys[slot, 1], keys[slot, 2], keys[slot, 3]) != key:
            _solve(y, vy, abs(vx), speed_ups[i], grids, later, tables)
            keys[slot, 0], keys[slot, 1], keys[slot, 2], keys[slot, 3] = key
        mine = int(np.rint((obs[i, 4] + own.edge) / own.step))
        theirs = int(np.rint((obs[i, 5] + other.edge) / other.step))
        for horizon in range(len(tables)):
            left, is_new = frames - 1, False
            for row in range(POSITIONS):
                table[row] = tables[horizon, row]
                is_new |= table[row] != (tables[horizon - 2, row] if horizon > 1 else NONE)
            while (
                is_new
                and left
                and step_back(
                    table, spare, grids[0].positions, grids[1].positions, horizon % 2 == 1
                )
            ):
                left -= 1
            verdict = (AT_ONCE - horizon) * (1 if (horizon % 2 == 1) == receives else -1)
            for a in range(3 if is_new and not left else 0):
                for b in range(3):
                    here = min(max(mine + MOVES[a], 0), own.positions - 1)
                    there = min(max(theirs + MOVES[b], 0), other.positions - 1)
                    row, column = (here, there) if receives else (there, here)
                    if not out[i, a, b] and table[row] >> u64(column) & ONE:
                        out[i, a, b] = verdict


class Judge:
    """Gives one side's verdicts.

    It searches `depth` returns ahead, once for each flight in each slot.
    """

    def __init__(self, rules: Rules, side: int, depth: int, slots: int) -> None:
        self.rules, self.grids = rules, grids_of(rules, side)
        self._speed_up = Physics.of(rules).speed_up
        self._keys = np.full((slots, 4), np.nan)
        self._solved = np.zeros((slots, depth + 1, POSITIONS), u64)

    def verdicts(
        self, obs: np.ndarray, ages: np.ndarray | None, slots: np.ndarray, speed_up: Any = None
    ) -> np.ndarray:
        """int8 [n, own action, opponent's action], for state observations at these ages.

        Above 0 is a proven win and below 0 a proven loss, and the further from 0 the sooner.
        Without `ages` the frame limit is ignored. Give the points' `speed_up` if it is drawn.
        """
        out = np.zeros((len(obs), 3, 3), np.int8)
        frames_left = np.full(len(obs), 2 * NO_LIMIT)
        if ages is not None:
            frames_left = self.rules.frame_limit - ages.astype(np.int64)
        speed_ups = np.full(len(obs), self._speed_up if speed_up is None else speed_up, f32)
        memo = self._keys, self._solved
        _verdicts(in_pixels(obs), frames_left, slots, *self.grids, speed_ups, *memo, out)
        return out


@kernel
def _arrival_heights(positions: np.ndarray) -> np.ndarray:
    heights = np.empty(len(positions))
    for i in range(len(positions)):
        x, y, vx, vy = positions[i, :4]
        heights[i] = arrival(f32(x), f32(y), f32(vx), f32(vy))[0]
    return heights


def arrival_heights(obs: np.ndarray) -> np.ndarray:
    """Return the y at which each ball in some state observations will reach its line, [n]."""
    return _arrival_heights(in_pixels(obs))
