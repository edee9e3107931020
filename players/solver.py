"""A player that never lets a proven win go, and keeps clear of proven losses."""

import functools
import weakref
from typing import Any

import numpy as np
from pydantic import Field

from ..pong_env.court import Court
from ..pong_env.rules import Rules
from ..pong_env.solving.judge import MAX_DEPTH, Judge, grids_of
from ..pong_env.turn import Turn
from ..utils.jit import kernel
from .core.player import Player
from .core.policy import Policy
from .core.settings import PlayerSettings
from .planner import PlannerPolicy


class SolverSettings(PlayerSettings):
    frameskip: int = Field(1, ge=1, le=1, description="its proofs need a move on every frame")
    depth: int = Field(5, ge=1, le=MAX_DEPTH, description="returns that it searches ahead")


@kernel
def _choose(verdicts: np.ndarray, fallback: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Choose the quickest sure win, or else the fewest and slowest losses, and then the most wins.

    Among equals the `fallback` action is taken, unless the solver has to guess: then it tosses a
    coin.
    """
    actions = fallback.copy()
    for i in range(len(verdicts)):
        best, equals = (-1, 0, 0), 0
        for action in range(3):
            replies = verdicts[i, action]
            sure, losses, wins = max(min(replies[0], replies[1], replies[2]), 0), 0, 0
            for verdict in replies:
                losses += (verdict - 100) * (verdict < 0)
                wins += (verdict + 100) * (verdict > 0)
            if (sure, losses, wins) > best:
                best, equals = (sure, losses, wins), 0
            equals |= ((sure, losses, wins) == best) << action
        if best[1] < 0 or not equals >> fallback[i] & 1:
            skip = int(noise[i] * ((equals & 1) + (equals >> 1 & 1) + (equals >> 2)))
            for action in range(3):
                if equals >> action & 1:
                    actions[i] = action if skip == 0 else actions[i]
                    skip -= 1
    return actions


class SolverPolicy(PlannerPolicy):
    is_random = True

    def __init__(self, depth: int, rules: Rules, side: int) -> None:
        super().__init__(1, rules, side)
        self.depth = depth

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @functools.cached_property
    def _judges(self) -> "weakref.WeakKeyDictionary[Court, dict[int, Judge]]":
        """A judge for each court and side.

        Judges only save solving a flight twice, so they are never saved or sent.
        """
        return weakref.WeakKeyDictionary()

    def check_rules(self, rules: Rules) -> None:
        grids_of(rules)

    def act(self, obs: Any) -> np.ndarray:
        """Outside a game the frame limit is ignored, since a point's age is not known."""
        batch = self.checked(obs)
        if len(batch) > vars(self).get("_slots", -1):
            self._slots, self._rng = len(batch), np.random.default_rng(0)
            self._judge = Judge(self.rules, self.side, self.depth, len(batch))
        verdicts = self._judge.verdicts(batch, None, np.arange(len(batch)))
        return _choose(verdicts, super().act(obs), self._rng.random(len(batch), np.float32))

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        court, judges = turn.court, self._judges.setdefault(turn.court, {})
        if turn.side not in judges:
            judges[turn.side] = Judge(court.rules, turn.side, self.depth, court.games)
        speed_ups = court.speed_ups[turn.rows]
        verdicts = judges[turn.side].verdicts(obs, turn.frames, turn.rows, speed_ups)
        return _choose(verdicts, super().decide(obs, turn), turn.noise)


class Solver(Player):
    """Searches the game exactly, several returns ahead, and plays as planner where all is open."""

    built_in_name = "solver"
    Settings = SolverSettings
    settings: SolverSettings

    def policy(self, sample: bool = False) -> Policy:
        return SolverPolicy(self.settings.depth, *self.assumed_rules)
