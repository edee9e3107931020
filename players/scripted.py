"""The fixed yardsticks. They are compiled beside the game, so the loop runs them without Python."""

from typing import Any

import numpy as np

from ..pong_env.physics import SCRIPTS, scripted_actions
from ..pong_env.turn import Turn
from .core.player import Player
from .core.policy import Policy
from .core.settings import PlayerSettings


class ScriptedPolicy(Policy):
    def __init__(self, script: int, frameskip: int, seed: int) -> None:
        super().__init__(frameskip)
        self.script = script
        self._rng = np.random.default_rng(seed)

    def act(self, obs: Any) -> np.ndarray:
        batch = self.checked(obs)
        if self.script != SCRIPTS["random"]:
            return scripted_actions(self.script or 0, self.frameskip, batch)
        return self._rng.integers(3, size=len(batch))

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        if self.script == SCRIPTS["random"]:
            return (3 * turn.noise.astype(float)).astype(np.int64)
        return self.act(obs)

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        return (
            (np.full(3, 1 / 3), None) if self.script == SCRIPTS["random"] else super().explain(obs)
        )


class Scripted(Player):
    Settings = PlayerSettings

    def policy(self, sample: bool = False) -> Policy:
        return ScriptedPolicy(SCRIPTS[self.built_in_name], self.settings.frameskip, self.seed or 0)


class Random(Scripted):
    """Takes a uniformly random action."""

    built_in_name = "random"


class Tracker(Scripted):
    """Follows the ball's y."""

    built_in_name = "tracker"


class Predictor(Scripted):
    """Goes to where the ball will arrive, and waits in the middle."""

    built_in_name = "predictor"
