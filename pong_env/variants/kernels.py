"""Handing games to a variant's code after each frame, and taking back what it made of them.

`state` is the court's. `work` is laid out like it, and has a column for each of some games.
"""

import numpy as np

from ...utils.machine.jit import kernel, subkernel
from .. import layout as at
from ..kernels import log_point
from ..layout import f32, u64
from ..motion import CONTACT, WALL

HALF_COURT, TOP_PADDLE_SPEED = 128, 64


def limits(rows: int) -> np.ndarray:
    """Return the least and the most that each row of the state may hold, float32 [rows, 2]."""
    most = np.full(rows, np.finfo(f32).max, f32)
    most[: at.PADDLE + 2] = HALF_COURT
    most[at.PADDLE_SPEED : at.PADDLE_SPEED + 2] = TOP_PADDLE_SPEED
    bounds = np.stack([-most, most], axis=1)
    bounds[at.PADDLE_HEIGHT : at.PADDLE_HEIGHT + 2] = 0, 2 * HALF_COURT
    return bounds


@kernel
def row_at_fault(work: np.ndarray, bounds: np.ndarray) -> int:
    """Return the first row with a value that is out of bounds or not a number, or else -1."""
    for row in range(len(work)):
        low, high, is_sound = bounds[row, 0], bounds[row, 1], True
        for i in range(work.shape[1]):
            is_sound &= (work[row, i] >= low) & (work[row, i] <= high)
        if not is_sound:
            return row
    return -1


@kernel
def live_games(
    state: np.ndarray, counts: np.ndarray, rules: np.ndarray, ended: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Note what happened on the frame just played. Return the live games, and their `work`.

    `ended` has the log's entries for the points that the frame has ended.
    """
    ages, frames = counts[at.AGE], state[at.FRAME]
    for side in range(2):
        actions, choices = counts[at.ACTION + side], state[at.CHOICE + side]
        hits, so_far = counts[at.HITS + side], state[at.HITS_SO_FAR + side]
        returned, earned, reward = (
            state[at.RETURNED + side],
            state[at.EARNED + side],
            rules[side, at.HIT],
        )
        for game in range(len(ages)):  # a game that waits for its serve keeps what it ended with
            old, new = choices[game], f32(actions[game])
            choices[game] = new if f32(ages[game]) != frames[game] else old
        for game in range(len(ages)):
            old, new = returned[game], f32(hits[game]) - so_far[game]
            returned[game] = new if f32(ages[game]) != frames[game] else old
        for game in range(len(ages)):
            earned[game], so_far[game] = returned[game] * reward, hits[game]
    for entry in ended:
        _log_bonus(state, entry[at.GAME], entry)
    for game in range(len(ages)):
        state[at.FRAME, game] = ages[game]
    games, count = np.empty(len(ages), np.int64), u64(0)
    for game in range(len(ages)):
        games[count] = game
        count += u64(counts[at.STATUS, game] == at.LIVE)
    work = np.empty((len(state), np.int64(count)), f32)
    for row in range(len(state)):
        source, target = state[row], work[row]
        for i in range(count):
            target[i] = source[u64(games[i])]
    return games[:count], work


@subkernel
def _log_bonus(state: np.ndarray, game: int, entry: np.ndarray) -> None:
    for side in range(2):
        entry[at.LOGGED_BONUS + side] = f32(state[at.BONUS + side, game]).view(np.int32)


@kernel
def take_back(state: np.ndarray, games: np.ndarray, work: np.ndarray) -> None:
    """Put `work` back in the court. A ball beyond a wall or a contact line is put on it."""
    for i in range(len(games)):
        work[at.X, i] = min(max(work[at.X, i], -CONTACT), CONTACT)
        work[at.Y, i] = min(max(work[at.Y, i], -WALL), WALL)
    for side in range(2):
        for i in range(len(games)):
            game = u64(games[i])
            added = work[at.EARNED + side, i] - state[at.EARNED + side, game]
            if added != 0:
                for row in (at.EARNED, at.REWARD, at.BONUS):
                    state[row + side, game] += added
    for first, last in (
        (at.X, at.PADDLE_VY),
        (at.PADDLE_SPEED, at.STATE_ROWS),
        (at.VALUES, len(state)),
    ):
        for row in range(first, last):
            source, target = work[row], state[row]
            for i in range(len(games)):
                target[u64(games[i])] = source[i]


@kernel
def take_back_and_end(
    state: np.ndarray,
    games: np.ndarray,
    work: np.ndarray,
    counts: np.ndarray,
    rules: np.ndarray,
    tally: np.ndarray,
    log: np.ndarray,
) -> None:
    """Do as `take_back` does, and end the points that the variant has given a winner."""
    take_back(state, games, work)
    for i, game in enumerate(games):
        left, right = work[at.WINS, i], work[at.WINS + 1, i]
        if left and right:
            counts[at.STATUS, game] = at.DRAWN
        elif left or right:
            winner = int(right)
            counts[at.STATUS, game] = at.LEFT_WON + winner
            state[at.REWARD + winner, game] += rules[winner, at.WIN]
            state[at.REWARD + 1 - winner, game] += rules[1 - winner, at.LOSS]
        else:
            continue
        _log_bonus(state, game, log[tally[at.LOGGED]])
        log_point(state, counts, game, tally, log)
