"""The arrays of a batch of games, and the operations on them."""

from typing import Any, cast

import numpy as np

from ..utils.errors import UserError
from ..utils.machine.jit import kernel
from ..utils.seeds import derive
from ..utils.storage.saved_parts import Tree, check_keys, like
from . import decisions, kernels
from . import layout as at
from .physics import Physics, own_first, physics_from, ranges_table, rules_table
from .points import Points
from .rules import DRAWN_RULES, Rules
from .streams import keys_of, uniforms
from .variants.code import VariantCode
from .variants.hooks import Hooks

MAX_GAMES = 2**22
# A game's status. Add a side to LEFT_WON for that side's win.
LIVE, LEFT_WON, RIGHT_WON, DRAWN = at.LIVE, at.LEFT_WON, at.RIGHT_WON, at.DRAWN


@kernel
def _are_actions(actions: np.ndarray) -> bool:
    bad = False
    for i in range(len(actions)):
        bad |= np.uint64(actions[i]) > np.uint64(at.DOWN)
    return not bad


@kernel
def _scatter(row: np.ndarray, games: np.ndarray, values: np.ndarray) -> None:
    """Do `row[games] = values`, which numpy does slowly between two types."""
    for i in range(len(games)):
        row[games[i]] = values[i]


def checked_actions(actions: Any, count: int, whose: str) -> np.ndarray:
    """Return `actions` as an int array [count] of 0, 1 and 2, or raise a UserError."""
    array = np.asarray(actions)
    if array.shape != (count,):
        raise UserError(f"{whose} actions should have shape ({count},), not {array.shape}.")
    if array.dtype.kind not in "iu":
        raise UserError(f"{whose} actions should be integers, not {array.dtype}.")
    if not _are_actions(array):
        bad = array[(array < 0) | (array > 2)][0]
        raise UserError(f"{whose} actions should be 0 (stay), 1 (up) or 2 (down), not {bad}.")
    return array


def end_flags(status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which statuses are terminated, and which are truncated."""
    terminated, truncated = kernels.end_flags(status.reshape(-1))
    return terminated.reshape(status.shape), truncated.reshape(status.shape)


def serve_keys(seed: int, numbers: np.ndarray) -> np.ndarray:
    """Return the keys, uint64 [n], of these serves in the endless list that `seed` stands for."""
    return keys_of(np.uint64(seed), numbers)


def _rows(array: str, rows: int | slice) -> Any:
    return property(lambda court: getattr(court, array)[rows])


def _sides(array: str, row: int) -> Any:
    return _rows(array, slice(row, row + 2))


class Court:
    """Games numbered from `first`. Each has its own random stream, keyed by seed and number.

    No game is served until `serve` is called. `state`, `counts` and `keys` are laid out for the
    kernels, and everything else uses the views below: [games], or [side, games].
    """

    ball: np.ndarray = _rows("state", slice(at.X, at.VY + 1))  # [4, games]: x, y, vx, vy
    paddles: np.ndarray = _sides("state", at.PADDLE)
    paddle_velocities: np.ndarray = _sides("state", at.PADDLE_VY)
    actions: np.ndarray = _sides("counts", at.ACTION)  # held until they are set again
    action_probs: np.ndarray = _sides("state", at.ACTION_PROB)
    rewards: np.ndarray = _sides("state", at.REWARD)  # they add up until they are cleared
    hits: np.ndarray = _sides("counts", at.HITS)
    owners: np.ndarray = _sides("counts", at.OWNER)  # the key of the policy that plays the point
    # the member of a population that plays the point, or -1
    members: np.ndarray = _sides("counts", at.MEMBER)
    # what each paddle did on the last frame, kept only if one is sticky
    moves: np.ndarray = _sides("counts", at.MOVE)
    drawn: np.ndarray = _rows("state", slice(at.SPEED_UP, at.STATE_ROWS))  # [DRAWN_RULES, games]
    speed_ups: np.ndarray = _rows("state", at.SPEED_UP)
    paddle_heights: np.ndarray = _sides("state", at.PADDLE_HEIGHT)
    status: np.ndarray = _rows("counts", at.STATUS)
    ages: np.ndarray = _rows("counts", at.AGE)  # frames since the serve
    serves: np.ndarray = _rows("counts", at.SERVES)  # how many points each game has started
    serves_left: np.ndarray = _rows("counts", at.QUOTA)
    stream_keys: np.ndarray = _rows("keys", at.STREAM)
    point_keys: np.ndarray = _rows("keys", at.POINT)
    serve_keys: np.ndarray = _rows("keys", at.SERVE_KEY)

    def __init__(
        self, games: int, seed: int, rules: Rules, first: int = 0, hooks: Hooks | None = None
    ) -> None:
        """`hooks` run a variant's code. By default they are its own, once it has been examined."""
        if not isinstance(games, int | np.integer) or not 1 <= games <= MAX_GAMES:
            raise UserError(f"games should be a whole number from 1 to {MAX_GAMES:,}, not {games}.")
        self.games, self.first, self.rules = games, first, rules
        self.table, self.ranges = rules_table(rules), ranges_table(rules)
        self.hooks = hooks
        if rules.variant and not hooks:
            self.hooks = Hooks(cast(VariantCode, rules), rules.traits)
        self.state = np.zeros((self.hooks.rows if self.hooks else at.STATE_ROWS, games), np.float32)
        self.counts = np.zeros((at.COUNT_ROWS, games), np.int32)
        self.keys = np.zeros((3, games), np.uint64)
        self.status[:], self.serves_left[:], self.members[:] = at.UNSERVED, at.UNLIMITED, -1
        self.stream_keys[:] = keys_of(np.uint64(derive(seed, "games")), first + np.arange(games))
        self.drawn[:] = [[rules.bounds(name)[0]] for name in DRAWN_RULES]
        self.past = self._no_past(0)
        self._scripts, self._stickies = np.zeros((0, 4), np.int64), np.zeros((0, 3))
        self._tally = np.zeros(at.TALLY_SIZE, np.int64)
        self._log = np.zeros((2 * games, at.LOG_COLUMNS), np.int32)

    @property
    def last_moves(self) -> np.ndarray:
        """What moved each paddle on the last frame, [side, games]. A sticky one may not obey."""
        return self.moves if len(self._stickies) else self.actions

    def drawn_rules(self, side: int, games: np.ndarray) -> np.ndarray:
        """Return a row of rules for each of these games, as `physics_from` takes it."""
        return own_first(self.drawn[:, games], side)

    def physics(self, side: int, game: int = 0) -> Physics:
        """Return the physics of one game's present point."""
        return physics_from(self.drawn_rules(side, np.array([game]))[0], self.rules.frame_limit)

    def keep_past(self, frames: int) -> None:
        """Keep at least this many earlier frames of each point that is served from now on."""
        if frames > self.past.shape[1]:
            self.past = self._no_past(frames)

    def _no_past(self, frames: int) -> np.ndarray:
        fields = len(self.state) if self.hooks else at.ACTION_PROB
        return np.zeros((self.games, frames, fields), np.float32)

    def reseed(self, game: int, seed: int) -> None:
        """From its next serve on, a game is like the first of a new court with this seed."""
        self.stream_keys[game] = keys_of(np.uint64(derive(seed, "games")), np.arange(1))[0]
        self.serves[game] = 0

    def limit_serves(self, quota: int | np.ndarray | None) -> None:
        """Set how many more points each game may start. None is no limit."""
        self.serves_left[:] = at.UNLIMITED if quota is None else quota

    def abandon_points(self, games: np.ndarray | slice) -> None:
        self.status[games] = at.UNSERVED

    def copy_games(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for array in (self.state, self.counts, self.keys):
            array[:, targets] = array[:, sources]
        self.past[targets] = self.past[sources]

    def serve(self) -> np.ndarray:
        """Start a point wherever one may start. Return those games."""
        games = kernels.serve(self.state, self.counts, self.keys, self.ranges)
        if self.hooks and len(games):
            self.hooks.serve(self.state, self.keys, games)
        return games

    def use_serves(self, games: np.ndarray, keys: np.ndarray) -> None:
        """Replace the serves just made. The same key always gives the same serve."""
        self.serve_keys[games] = keys
        kernels.place_balls(self.state, self.keys, self.ranges, games)
        if self.hooks and len(games):
            self.hooks.serve(self.state, self.keys, games)

    def use_scripts(self, scripts: list[tuple[int, int, int, int]]) -> None:
        """Set the scripted players that `advance` runs, by side, owner, script and frameskip."""
        self._scripts = np.array(scripts, np.int64).reshape(-1, 4)

    def use_stickies(self, stickies: list[tuple[int, int, float]]) -> None:
        """Set the side, owner and chance of each player whose paddle may repeat its last move."""
        self._stickies = np.array(stickies, float).reshape(-1, 3)

    def due(self, side: int, owner: int, frameskip: int) -> np.ndarray:
        """Return the live games of one policy in which it decides on the coming frame."""
        return decisions.due(self.counts, side, owner, frameskip)

    def decide(self, side: int, games: np.ndarray, actions: np.ndarray) -> None:
        _scatter(self.counts[at.ACTION + side], games, actions)
        self._tally[at.DECISIONS + side] += len(games)

    def frame_noise(self, side: int, games: np.ndarray) -> np.ndarray:
        """Return a side's uniform number for the coming frame, float32 [n]."""
        return decisions.noise(self.keys, self.counts, side, games)

    def serve_noise(self, side: int, games: np.ndarray) -> np.ndarray:
        """Return a side's uniform number that follows from the serve alone, float32 [n]."""
        return uniforms(self.serve_keys[games], 4 + side)

    def advance(self, frames: int) -> None:
        if self._tally[at.LOGGED] + self.games > len(self._log):
            self._log = np.concatenate([self._log, np.zeros_like(self._log)])
        arrays, results = (self.state, self.counts, self.keys, self.table), (self._tally, self._log)
        if not self.hooks:
            kernels.advance(*arrays, self._scripts, self._stickies, self.past, frames, *results)
            return
        for _ in range(frames):
            logged = self._tally[at.LOGGED]
            kernels.advance(*arrays, self._scripts, self._stickies, self.past, 1, *results)
            self.hooks.frame(*arrays, *results, logged)

    def follow_clumsily(self, rng: np.random.Generator) -> None:
        """Set both paddles' actions, so that they follow the ball and now and then miss it."""
        gaps = self.ball[1] - self.paddles + rng.normal(0, 20, (2, self.games))
        self.actions[:] = np.where(abs(gaps) < 8, 0, 1 + (gaps > 0))

    def shapes(self) -> np.ndarray:
        """Return what a variant draws in each game, float32 [games, shapes, 4]."""
        if not self.hooks:
            return np.zeros((self.games, 0, 4), np.float32)
        return self.hooks.shapes(self.state, self.point_keys)

    def is_idle(self) -> bool:
        """Return whether no point is being played and none may start."""
        return bool(self.status.all() and not self.serves_left.any())

    def take_points(self) -> Points:
        """Return the points that have ended since the last call."""
        points = Points(self._log[: self._tally[at.LOGGED]].copy())
        self._tally[at.LOGGED] = 0
        return points

    def take_counts(self) -> np.ndarray:
        """Return the frames played, and each side's decisions, since the last call."""
        rows = [at.FRAMES, at.DECISIONS, at.DECISIONS + 1]
        counts, self._tally[rows] = self._tally[rows], 0
        return counts

    def to_tree(self) -> Tree:
        tree = {
            "ball": self.ball,
            "paddles": self.paddles,
            "paddle_velocities": self.paddle_velocities,
            "actions": self.actions,
            "action_probs": self.action_probs,
            "rewards": self.rewards,
            "hits": self.hits,
            "owners": self.owners,
            "members": self.members,
            "status": self.status,
            "ages": self.ages,
            "serves": self.serves,
            "serves_left": self.serves_left,
            "stream_keys": self.stream_keys,
            "point_keys": self.point_keys,
            "serve_keys": self.serve_keys,
            "moves": self.moves,
            "past": self.past,
        }
        tree |= {"drawn_rules": self.drawn} if len(self.ranges) else {}
        return tree | ({"variant": self.state[at.STATE_ROWS :]} if self.hooks else {})

    def from_tree(self, tree: Tree) -> None:
        self.past = self._no_past(tree["past"].shape[1])
        check_keys(tree, views := self.to_tree())
        for key, view in views.items():
            view[:] = like(view, tree[key], key)
