"""Any callable as a player."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...pong_env.observations.view import View
from .player import Player
from .policy import Policy


class FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Any], Any], frameskip: int, view: View) -> None:
        super().__init__(frameskip, view)
        self.function = function

    def act(self, obs: Any) -> np.ndarray:
        return np.asarray(self.function(obs))


class FunctionPlayer(Player):
    """Plays with a function from a batch of observations, [n, ...], to actions, int [n]."""

    rebuilt = ("function",)

    def __init__(self, function: Callable[[Any], Any], **settings: Any) -> None:
        super().__init__(**settings)
        self.function = function

    def policy(self, sample: bool = False) -> Policy:
        return FunctionPolicy(self.function, self.settings.frameskip, self.view)
