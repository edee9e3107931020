"""The fixed yardsticks. They are compiled beside the game, so the loop runs them without Python."""

from typing import Any, ClassVar

import numpy as np

from ..pong_env import kernels as k
from .base import Player, PlayerSettings
from .policy import Policy


class ScriptedPolicy(Policy):
    def __init__(self, script: int, frameskip: int, seed: int) -> None:
        super().__init__(frameskip)
        self.script = script
        self._rng = np.random.default_rng(seed)

    def act(self, obs: Any) -> np.ndarray:
        batch = self.checked(obs)
        if self.script in (k.TRACKER, k.PREDICTOR):
            return k.scripted_actions(self.script or 0, self.frameskip, batch)
        return self._rng.integers(3, size=len(batch))

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        return (np.full(3, 1 / 3), None) if self.script == k.RANDOM else super().explain(obs)


class Scripted(Player):
    Settings = PlayerSettings
    script: ClassVar[int]

    def policy(self, sample: bool = False) -> Policy:
        return ScriptedPolicy(self.script, self.settings.frameskip, self.seed or 0)


class Random(Scripted):
    """Takes a uniformly random action."""

    script = k.RANDOM


class Tracker(Scripted):
    """Follows the ball's y."""

    script = k.TRACKER


class Predictor(Scripted):
    """Goes to where the ball will arrive, and waits in the middle."""

    script = k.PREDICTOR
