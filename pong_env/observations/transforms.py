"""Changing what one side sees."""

from typing import TYPE_CHECKING

import numpy as np

from .handicaps import HIDDEN_COLUMNS

if TYPE_CHECKING:
    from gymnasium.spaces import Box


class Transform:
    """Subclass this to hide or add something.

    Write `__call__(self, obs, turn)` to be given a `Turn` too, with the games' ids, their serves
    and random numbers. Whatever lasts from one call to the next belongs in `turn.memory`.
    """

    def initial_memory(self) -> dict[str, np.ndarray]:
        """Return one game's memory at the serve, by name."""
        return {}

    def space(self, space: "Box") -> "Box":
        """Return the space of one transformed observation, given that of a plain one."""
        return space

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """Transform a batch, [n, *plain shape], which may be changed in place."""
        raise NotImplementedError


def hide(obs: np.ndarray, things: list[str]) -> np.ndarray:
    """Hide things in place, in state observations or in images."""
    for thing in things:
        if obs.dtype == np.uint8:
            obs[..., obs.shape[-1] * 236 // 256 :] = 0  # the opponent, from its face outward
        else:
            obs[..., HIDDEN_COLUMNS[thing]] = 0
    return obs


class HideOpponent(Transform):
    """The opponent's paddle reads as still at the centre, or is blacked out."""

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        return hide(obs, ["opponent"])


TRANSFORMS: dict[str, type[Transform]] = {"hide_opponent": HideOpponent}
