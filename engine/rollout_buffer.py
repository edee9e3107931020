"""Writing down one side's decisions, and handing them over as experience."""

from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..players.core.experience import RECORDED, Experience, flat, joined
from ..pong_env.court import DRAWN, LEFT_WON, Court, end_flags
from ..pong_env.memory import Memory
from ..utils.errors import UserError
from ..utils.storage.saved_parts import Tree, check_keys, like

Observe = Callable[[np.ndarray], np.ndarray]


class Seen(NamedTuple):
    row: int
    games: np.ndarray  # int [n]
    obs: np.ndarray  # [n, ...]
    recorded: dict[str, np.ndarray]  # [n, ...] each


class Row(NamedTuple):
    """How a decision of every game ended. Each array is [games]."""

    status: np.ndarray
    actions: np.ndarray
    owners: np.ndarray
    opponents: np.ndarray
    rewards: np.ndarray
    action_probs: np.ndarray
    serve_keys: np.ndarray


_ROW_KEYS = "status", "actions", "owners", "opponents", "rewards", "action_probs", "serve_keys"
# What is kept of a decision until its point ends: its key in a save, and its field of Experience.
_UNFINISHED = {
    "obs": "obs",
    "actions": "actions",
    "rewards": "rewards",
    "terminated": "terminated",
    "truncated": "truncated",
    "won": "won",
    "live": "live",
    "action_probs": "chances",
    "owners": "owners",
    "opponents": "opponents",
    "serve_keys": "tickets",
    "games": "games",
    "opponent_actions": "opponent_actions",  # this one is kept only if the learner asks for it
}


class RolloutBuffer:
    """Records one side's decisions.

    A row is one decision of every game, and is open until its last frame.
    """

    def __init__(self, court: Court, side: int) -> None:
        self.court, self.side = court, side
        self.clear()

    def clear(self) -> None:
        self.is_open, self.rows = False, []
        self._start_rollout()
        # Decisions of points that are still being played, by field, and the game of each.
        self.unfinished: dict[str, np.ndarray] = {}

    def _start_rollout(self) -> None:
        # A rollout is usually as long as the last. Its observations then go straight to their
        # places in one array while they are still in the cache, which matters for images.
        self._usual_rows, self._obs = len(self.rows), np.empty(0)
        self.seen: list[Seen] = []
        self.rows: list[Row] = []
        self.finals: list[np.ndarray] = []  # the last observations of drawn points
        self.opponent_actions: list[np.ndarray] = []
        self.memory: Memory = {}  # the policy's memory before the first row

    def open(self) -> None:
        self.is_open = True
        self.court.rewards[self.side] = 0

    def recalled(self, games: np.ndarray, memory: Memory) -> None:
        """Record the memory with which these games are about to decide."""
        for name, rows in memory.items():
            if name not in self.memory:
                self.memory[name] = np.zeros((self.court.games, *rows.shape[1:]), rows.dtype)
            if not self.rows:
                self.memory[name][games] = rows

    def note_opponent(self) -> None:
        self.opponent_actions.append(self.court.actions[1 - self.side].astype(np.int64))

    def decided(self, games: np.ndarray, obs: np.ndarray, recorded: dict[str, np.ndarray]) -> None:
        if (row := len(self.rows)) < self._usual_rows and len(games) == self.court.games:
            if not len(self._obs):
                self._obs = np.empty((self._usual_rows, *obs.shape), obs.dtype)
            self._obs[row] = obs
            obs = self._obs[row]
        self.seen.append(Seen(row, games, obs, recorded))

    def close(self, observe: Observe) -> None:
        """Close the open row.

        A game whose point has ended has not been served again, so it shows its end.
        """
        row = len(self.rows)
        self.is_open = False
        self.rows.append(self._row())
        if len(drawn := (self.court.status == DRAWN).nonzero()[0]):
            playing = [one.games for one in takewhile(lambda s: s.row == row, reversed(self.seen))]
            if playing and len(drawn := np.intersect1d(drawn, np.concatenate(playing))):
                self.finals.append(observe(drawn))

    def _row(self) -> Row:
        court, side, owners = self.court, self.side, self.court.owners.copy()
        return Row(
            court.status.copy(),
            court.actions[side].copy(),
            owners[side],
            owners[1 - side],
            court.rewards[side].copy(),
            court.action_probs[side].copy(),
            court.serve_keys.copy(),
        )

    def cut(self, observe: Observe) -> Experience | None:
        """Return everything since the last cut as [time, games], or None if nobody decided."""
        if not self.seen:
            self._start_rollout()
            return None
        shape, example = (len(self.rows), self.court.games), self.seen[0].obs
        full = sum(len(seen.games) for seen in self.seen) == shape[0] * shape[1]
        obs = self._obs  # numpy skips the copy of a row that is in its place
        if not full or len(obs) != shape[0]:
            obs = np.zeros((*shape, *example.shape[1:]), example.dtype)
        live = np.zeros(shape, np.bool_)
        recorded: dict[str, np.ndarray] = {}
        for row, games, seen, own in self.seen:
            at = slice(None) if len(games) == shape[1] else games
            obs[row, at], live[row, at] = seen, True
            for name, values in own.items():
                _room_for(recorded, name, values, shape)[row, at] = values
        rows = Row(*map(np.array, zip(*self.rows, strict=True)))
        for array in () if full else (rows.status, rows.actions, rows.owners, rows.opponents):
            array *= live
        terminated, truncated = end_flags(rows.status)
        experience = Experience(
            obs=obs,
            actions=rows.actions.astype(np.int64),
            rewards=rows.rewards,
            terminated=terminated,
            truncated=truncated,
            won=rows.status == LEFT_WON + self.side,
            live=live,
            chances=rows.action_probs,
            owners=rows.owners,
            opponents=rows.opponents,
            tickets=rows.serve_keys,
            last_obs=observe(np.arange(shape[1])),
            final_obs=np.concatenate([example[:0], *self.finals]),
            opponent_actions=np.array(self.opponent_actions) * live
            if self.opponent_actions
            else None,
            memory=self.memory,
            recorded=dict(sorted(recorded.items())),
        )
        self._start_rollout()
        return experience

    def cut_points(self, observe: Observe, initial_memory: Memory) -> Experience | None:
        """Return the points that have ended since the last cut, whole, game by game."""
        if (new := self.cut(observe)) is None:
            return None
        rows = np.flatnonzero(new.live)
        fields = {name: flat(array) for name, array in new.per_decision().items()}
        if len(rows) < new.live.size:
            fields = {name: array.take(rows, axis=0) for name, array in fields.items()}
        fields["games"] = rows % self.court.games
        if self.unfinished:
            fields = joined([self.unfinished, fields], np.concatenate)
        games, places = fields["games"], np.arange(len(fields["games"]))
        ends = np.flatnonzero(fields["terminated"] | fields["truncated"])
        last_end = np.full(self.court.games, -1)
        np.maximum.at(last_end, games[ends], ends)
        is_whole = places <= last_end[games]
        rest, whole = places[~is_whole], places[is_whole]
        self.unfinished = {name: array.take(rest, axis=0) for name, array in fields.items()}
        if not len(whole):
            return None
        # numpy sorts small integers by radix, which is faster
        small = games[whole].astype(np.min_scalar_type(self.court.games))
        order = whole[np.argsort(small, kind="stable")]
        return Experience.of(
            {
                name: one.take(order, axis=0)[:, None]
                for name, one in fields.items()
                if name != "games"
            },
            memory={name: np.array([one]) for name, one in initial_memory.items()},
            last_obs=np.zeros_like(new.last_obs[:1]),
            final_obs=new.final_obs[np.argsort(games[fields["truncated"]], kind="stable")],
        )

    def to_tree(self) -> Tree:
        keys = {name: key for key, name in _UNFINISHED.items()}
        return {
            "is_open": self.is_open,
            "seen": [seen._asdict() for seen in self.seen],
            "rows": [dict(zip(_ROW_KEYS, row, strict=True)) for row in self.rows],
            "finals": self.finals,
            "opponent_actions": self.opponent_actions,
            "memory": [[name, array] for name, array in self.memory.items()],
            "unfinished": {keys.get(name, name): one for name, one in self.unfinished.items()},
        }

    def from_tree(self, tree: Tree) -> None:
        self.clear()
        check_keys(tree, self.to_tree())
        self.is_open, self.finals = tree["is_open"], list(tree["finals"])
        self.opponent_actions = list(tree["opponent_actions"])
        self.memory = {name: np.array(array) for name, array in tree["memory"]}
        for seen in tree["seen"]:
            check_keys(seen, ["row", "games", "obs"], ["recorded"])
            self.seen.append(Seen(**{"recorded": {}} | seen))
        for row in tree["rows"]:
            check_keys(row, _ROW_KEYS)
            self.rows.append(Row(*map(like, self._row(), map(row.get, _ROW_KEYS), _ROW_KEYS)))
        if kept := tree["unfinished"]:
            optional = ["opponent_actions", *(key for key in kept if key.startswith(RECORDED))]
            check_keys(kept, _UNFINISHED.keys() - set(optional), optional)
            self.unfinished = {_UNFINISHED.get(key) or key: array for key, array in kept.items()}


def _room_for(
    recorded: dict[str, np.ndarray], name: str, values: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Return the array, [time, games, ...], that holds what is recorded under a name."""
    if name not in recorded:
        recorded[name] = np.zeros((*shape, *values.shape[1:]), values.dtype)
    if (recorded[name].shape[2:], recorded[name].dtype) != (values.shape[1:], values.dtype):
        raise UserError(
            f"turn.record('{name}', …) was given rows of {recorded[name].dtype} "
            f"{recorded[name].shape[2:]}, and then of {values.dtype} {values.shape[1:]}."
        )
    return recorded[name]
