"""The arrays of a batch of games, and the operations on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.errors import UserError
from ..utils.jit import kernel
from ..utils.seeds import derive
from ..utils.state import Stateful
from . import kernels as k
from .rules import PER_SIDE, SIDES, Rules

MAX_GAMES = 2**22


@dataclass(frozen=True)
class Points:
    """Finished points, in the order in which they ended. Every array is [points]."""

    log: np.ndarray

    def __len__(self) -> int:
        return len(self.log)

    @property
    def games(self) -> np.ndarray:
        return self.log[:, k.GAME]

    @property
    def frames(self) -> np.ndarray:
        return self.log[:, k.AGE]

    def won(self, side: int) -> np.ndarray:
        return self.log[:, k.STATUS] == k.LEFT_WON + side

    def score(self, side: int) -> np.ndarray:
        """1 for a win, ½ for a draw, 0 for a loss."""
        return 0.5 + 0.5 * self.won(side) - 0.5 * self.won(1 - side)

    def hits(self, side: int) -> np.ndarray:
        return self.log[:, k.HITS + side]

    def owners(self, side: int) -> np.ndarray:
        return self.log[:, k.OWNER + side]

    def members(self, side: int) -> np.ndarray:
        return self.log[:, k.MEMBER + side]

    def rewards(self, side: int, rules: Rules) -> np.ndarray:
        win, loss, hit = rules.rewards(side)
        return win * self.won(side) + loss * self.won(1 - side) + hit * self.hits(side)


@kernel
def _are_actions(actions: np.ndarray) -> bool:
    bad = False
    for i in range(len(actions)):
        bad |= np.uint64(actions[i]) > np.uint64(k.DOWN)
    return not bad


def checked_actions(actions: Any, count: int, whose: str) -> np.ndarray:
    """`actions` as an int array [count] of 0, 1 and 2, or a UserError."""
    array = np.asarray(actions)
    if array.shape != (count,):
        raise UserError(f"{whose} actions should have shape ({count},), not {array.shape}.")
    if array.dtype.kind not in "iu":
        raise UserError(f"{whose} actions should be integers, not {array.dtype}.")
    if not _are_actions(array):
        bad = array[(array < 0) | (array > 2)][0]
        raise UserError(f"{whose} actions should be 0 (stay), 1 (up) or 2 (down), not {bad}.")
    return array


class Court(Stateful):
    """Games numbered from `first`. Each has its own random stream, keyed by seed and number.

    No game is served until `serve` is called; `kernels` names the rows of the arrays.
    """

    rebuilt = ("games", "first", "table", "scripts", "tally", "_log")

    def __init__(self, games: int, seed: int, rules: Rules, first: int = 0) -> None:
        if not isinstance(games, int | np.integer) or not 1 <= games <= MAX_GAMES:
            raise UserError(f"games should be a whole number from 1 to {MAX_GAMES:,}, not {games}.")
        self.games, self.first, self.rules = games, first, rules
        self.table = rules_table(rules)
        self.state = np.zeros((k.STATE_ROWS, games), np.float32)
        self.counts = np.zeros((k.COUNT_ROWS, games), np.int32)
        self.counts[k.STATUS] = k.UNSERVED
        self.counts[k.QUOTA] = k.UNLIMITED
        self.counts[k.MEMBER : k.MEMBER + 2] = -1
        self.keys = np.zeros((3, games), np.uint64)
        self.keys[k.STREAM] = k.keys_of(np.uint64(derive(seed, "games")), first + np.arange(games))
        self.scripts = np.zeros((0, 4), np.int64)
        self.tally = np.zeros(k.TALLY_SIZE, np.int64)
        self._log = np.empty((2 * games, k.GAME + 1), np.int32)

    def limit_serves(self, quota: int | np.ndarray | None) -> None:
        """How many more points each game may start. None is no limit."""
        self.counts[k.QUOTA] = k.UNLIMITED if quota is None else quota

    def serve(self) -> np.ndarray:
        """Start a point wherever one may start. Returns those games."""
        return k.serve(self.state, self.counts, self.keys)

    def use_serves(self, games: np.ndarray, tickets: np.ndarray) -> None:
        """Replace the serves just made. The same ticket always gives the same serve."""
        self.keys[k.TICKET, games] = tickets
        k.place_balls(self.state, self.keys, games)

    def advance(self, frames: int) -> None:
        if self.tally[k.LOGGED] + self.games > len(self._log):
            self._log = np.concatenate([self._log, np.empty_like(self._log)])
        k.advance(
            self.state,
            self.counts,
            self.keys,
            self.table,
            self.scripts,
            frames,
            self.tally,
            self._log,
        )

    def is_idle(self) -> bool:
        """Whether no point is being played and none may start."""
        return bool(self.counts[k.STATUS].all() and not self.counts[k.QUOTA].any())

    def take_points(self) -> Points:
        """The points that have ended since the last call."""
        points = Points(self._log[: self.tally[k.LOGGED]].copy())
        self.tally[k.LOGGED] = 0
        return points

    def take_counts(self) -> np.ndarray:
        """Frames played, and each side's decisions, since the last call."""
        rows = [k.FRAMES, k.DECISIONS, k.DECISIONS + 1]
        counts, self.tally[rows] = self.tally[rows], 0
        return counts

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Which games stand terminated, and which truncated: bool [games] each."""
        return k.end_flags(self.counts[k.STATUS])


def rules_table(rules: Rules) -> np.ndarray:
    """The rules as kernels take them: float32 [side, column]."""
    rows = [
        [rules.speed_up, rules.frame_limit, *(getattr(rules, f"{side}_{key}") for key in PER_SIDE)]
        for side in SIDES
    ]
    return np.array(rows, np.float32)
