"""A person at the keyboard."""

from typing import Any

import numpy as np

from .core.player import Player
from .core.policy import Policy
from .core.settings import PlayerSettings


class HumanPolicy(Policy):
    """The window sets `action` from the keys that are held."""

    action = 0

    def act(self, obs: Any) -> np.ndarray:
        return np.full(len(obs), self.action)


class HumanSettings(PlayerSettings):
    def unused(self) -> dict[str, str]:
        return dict.fromkeys(
            ("stack", "delay", "hide", "noise", "flicker"), "on what a person sees"
        )


class Human(Player):
    """You, on W and S or the arrow keys, in `pongbox play` and `pongbox watch`."""

    built_in_name = "human"
    Settings = HumanSettings

    def policy(self, sample: bool = False) -> Policy:
        return HumanPolicy(self.settings.frameskip)
