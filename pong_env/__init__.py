"""The game: its rules, compiled kernels, observations and drawing."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .env import PongEnv
    from .observations.transforms import Transform
    from .rules import Rules
    from .tools import mirrored, simulate, verdicts

__all__ = ["PongEnv", "Rules", "Transform", "mirrored", "simulate", "verdicts"]
__getattr__ = lazy_exports(
    __name__,
    {
        ".env": ["PongEnv"],
        ".rules": ["Rules"],
        ".observations.transforms": ["Transform"],
        ".tools": ["mirrored", "simulate", "verdicts"],
    },
)
