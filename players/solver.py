"""A player that never lets a proven win go, and keeps clear of proven losses."""

from typing import Any

import numpy as np
from pydantic import Field

from ..pong_env.rules import Rules
from ..pong_env.solving.judge import MAX_DEPTH, Judge, grids_of
from ..pong_env.solving.memos import Memos
from ..pong_env.turn import Turn
from ..utils.machine.jit import kernel
from .core.player import Player
from .core.policy import Policy
from .core.settings import PlayerSettings
from .planner import PlannerPolicy


class SolverSettings(PlayerSettings):
    frameskip: int = Field(1, ge=1, le=1, description="its proofs need a move on every frame")
    depth: int = Field(5, ge=1, le=MAX_DEPTH, description="returns that it searches ahead")


@kernel
def choose_by_proofs(verdicts: np.ndarray, fallback: np.ndarray, noise: np.ndarray) -> np.ndarray:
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
        self.depth, self._judges, self._rng = depth, Memos[Judge](), np.random.default_rng(0)

    def check_rules(self, rules: Rules) -> None:
        grids_of(rules)

    def _judge(self, rules: Rules, side: int, slots: int) -> Judge:
        return Judge(rules, side, self.depth, slots)

    def act(self, obs: Any) -> np.ndarray:
        """Outside a game the frame limit is ignored, since a point's age is not known."""
        batch = self.checked(obs)
        judge = self._judges.outside(self._judge, self.rules, self.side, len(batch))
        verdicts = judge.verdicts(batch, None, np.arange(len(batch)))
        return choose_by_proofs(
            verdicts, super().act(obs), self._rng.random(len(batch), np.float32)
        )

    def _verdicts(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        judge, speed_ups = self._judges.in_game(self._judge, turn), turn.court.speed_ups[turn.rows]
        return judge.verdicts(obs, turn.frames, turn.rows, speed_ups)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        return choose_by_proofs(self._verdicts(obs, turn), super().decide(obs, turn), turn.noise)

    def advise(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """Advise each move as often as the solver would make it, whichever way its coin falls."""
        verdicts, plans = self._verdicts(obs, turn), super().decide(obs, turn)
        tosses = (np.full(len(obs), toss, np.float32) for toss in np.arange(1, 12, 2) / 12)
        return np.mean(
            [np.eye(3)[choose_by_proofs(verdicts, plans, one)] for one in tosses], axis=0
        )


class Solver(Player):
    """Searches the game exactly, several returns ahead, and plays as planner where all is open."""

    built_in_name = "solver"
    Settings = SolverSettings
    settings: SolverSettings

    def policy(self, sample: bool = False) -> Policy:
        return SolverPolicy(self.settings.depth, *self.assumed_rules)
