"""Changing what one side sees."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gymnasium.spaces import Box


class Transform:
    """Subclass this to hide or add something. It should keep no state between calls."""

    def space(self, space: "Box") -> "Box":
        """The space of one transformed observation, given that of a plain one."""
        return space

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        """Transform a batch, [n, *plain shape], which may be changed in place."""
        raise NotImplementedError


class HideOpponent(Transform):
    """The opponent's paddle reads as still at the centre, or is blacked out."""

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        if obs.ndim == 2:
            obs[:, 6:] = 0
        else:
            obs[..., obs.shape[-1] * 236 // 256 :] = 0  # from the paddle's face outward
        return obs


TRANSFORMS: dict[str, type[Transform]] = {"hide_opponent": HideOpponent}
