"""The game for direct use: many games, one frame at a time."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..utils.errors import UserError
from ..utils.storage.saved_parts import Tree
from . import kernels
from . import layout as at
from .court import Court, checked_actions, end_flags
from .observations.observer import Observer
from .observations.view import View
from .rules import Rules, RulesLike, side_index


@dataclass(frozen=True)
class Snapshot:
    """All that a `PongEnv` held at one moment. It can be restored any number of times."""

    made_with: tuple[int, Rules, View]
    court: Tree
    rest: tuple[Any, ...]


class PongEnv:
    """A batch of games, already served. A game whose point ends is served again at once."""

    def __init__(
        self,
        games: int = 1,
        seed: int = 0,
        rules: RulesLike = None,
        *,
        size: int = 32,
        stack: int = 2,
    ) -> None:
        """`size` and `stack` shape the pixel observation."""
        self._court = Court(games, seed, Rules.of(rules))
        self._views = {kind: View(kind).under(self.rules) for kind in ("state", "dict")}
        self._views["pixels"] = View("pixels", size, stack)
        self._court.serve()
        self._observers = Observer(0), Observer(1)
        self._observers_before = Observer(0), Observer(1)
        # The first `_ends` rows are the games that the last step ended, and their final states.
        self._ends = 0
        self._ended = np.empty(games, np.int64)
        self._finals = np.empty((games, len(self._court.state)), np.float32)

    @property
    def games(self) -> int:
        return self._court.games

    @property
    def rules(self) -> Rules:
        """The rules that it plays by. For others, make a new environment."""
        return self._court.rules

    def observe(self, side: str, obs: str = "state") -> Any:
        """Return a new array for `side`: float32 [games, 8], or uint8 [games, stack, size, size].

        A variant's inputs follow the eight values. A pixel stack gains one image for each frame on
        which it is asked for.
        """
        view = self._view(obs)
        return view.present(self._observers[side_index(side)].observe(self._court, view))

    def final_observation(self, side: str, obs: str = "state") -> Any:
        """Do as `observe` does, but show the games that the last step ended as they ended."""
        view, index = self._view(obs), side_index(side)
        array = self._observers[index].observe(self._court, view)
        if len(ended := self._ended[: self._ends]):
            ends = Court(self.games, 0, self.rules)
            ends.state[:, ended] = self._finals[: len(ended)].T
            ends.counts[at.SERVES], ends.counts[at.AGE] = self._court.counts[at.SERVES] - 1, -1
            array[ended] = copy.deepcopy(self._observers_before[index]).observe(ends, view, ended)
        return view.present(array)

    def step(self, left: Any, right: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Play one frame. Actions are int [games]: 0 stay, 1 up, 2 down.

        Returns rewards, float32 [2, games], and terminated and truncated, bool [games] each.
        """
        games, court = self.games, self._court
        left = checked_actions(left, games, "The left")
        right = checked_actions(right, games, "The right")
        results = np.zeros((2, games), np.float32), np.zeros(games, bool), np.zeros(games, bool)
        arrays = court.state, court.counts, court.keys, court.table, court.ranges
        if court.hooks:
            results = self._step_variant(left, right)
        else:
            self._ends = kernels.step_and_serve(
                *arrays, left, right, results, self._ended, self._finals
            )
        if any(one.cameras or one.memory for one in self._observers):
            self._observers_before = copy.deepcopy(self._observers)
        return results

    def _step_variant(
        self, left: np.ndarray, right: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        court = self._court
        court.actions[:], court.rewards[:] = (left, right), 0
        court.advance(1)
        results, ended = (court.rewards.copy(), *end_flags(court.status)), court.take_points().games
        self._ends = len(ended)
        self._ended[: self._ends], self._finals[: self._ends] = ended, court.state[:, ended].T
        court.serve()
        return results

    def snapshot(self) -> Snapshot:
        """Return all that decides what comes next, random streams and pixel stacks included."""
        ends = self._ended[: self._ends], self._finals[: self._ends]
        rest = self._observers, self._observers_before, *ends
        made_with = self.games, self.rules, self._views["pixels"]
        return Snapshot(made_with, *copy.deepcopy((self._court.to_tree(), rest)))

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot of this environment, or of one with the same settings."""
        if not isinstance(snapshot, Snapshot):
            raise UserError(
                f"restore() takes what snapshot() gave, not a {type(snapshot).__name__}."
            )
        if snapshot.made_with != (self.games, self.rules, self._views["pixels"]):
            raise UserError(
                "That snapshot is of an environment with other games, rules, size or stack."
            )
        self._court.from_tree(snapshot.court)
        self._observers, self._observers_before, ended, finals = copy.deepcopy(snapshot.rest)
        self._ends = len(ended)
        self._ended[: self._ends], self._finals[: self._ends] = ended, finals

    def _view(self, kind: str) -> View:
        return self._views.get(kind) or View(kind)
