"""The fixed yardsticks. They are compiled beside the game, so the loop runs them without Python."""

from typing import Any, ClassVar

import numpy as np

from ..pong_env.observations.handicaps import Delay
from ..pong_env.physics import SCRIPTS, scripted_actions
from ..pong_env.turn import Turn
from .core.player import Player
from .core.policy import Policy
from .core.settings import Frameskip, PlayerSettings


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
    follows: ClassVar[str | None] = None  # its script, if that has another name

    def policy(self, sample: bool = False) -> Policy:
        script = SCRIPTS[self.follows or self.built_in_name]
        return ScriptedPolicy(script, self.settings.frameskip, self.seed or 0)


class Random(Scripted):
    """Moves at random."""

    built_in_name = "random"


class Tracker(Scripted):
    """Follows the ball up and down."""

    built_in_name = "tracker"


class Predictor(Scripted):
    """Goes to where the ball will arrive, and waits in the middle."""

    built_in_name = "predictor"


# The levels are opponents for people. benchmarks/levels.py measures them against a stand-in.
LEVELS = ("easy", "medium", "hard")
# It sees where the ball will arrive, a little unsteadily, 8 frames late: 0.27 s at 30 frames/s.
STAND_IN = "predictor:delay=8,noise=0.01"


class Easy(Scripted):
    """An opponent for people: it follows the ball, and reacts as slowly as a person."""

    built_in_name, follows = "easy", "tracker"

    class Settings(PlayerSettings):
        delay: Delay = 8


class Medium(Scripted):
    """An opponent for people: it follows the ball, and reacts at once."""

    built_in_name, follows = "medium", "tracker"

    class Settings(PlayerSettings):
        delay: Delay = 2


class Hard(Scripted):
    """An opponent for people: it goes to where the ball will arrive, a little late."""

    built_in_name, follows = "hard", "predictor"

    class Settings(PlayerSettings):
        frameskip: Frameskip = 3
        delay: Delay = 5
