"""The frame loop, and everything that runs it: matches, training, recordings and workers."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .conformance import check_player
    from .launch import train
    from .matches import MatchResult, match
    from .run import Run

__all__ = ["MatchResult", "Run", "check_player", "match", "train"]
__getattr__ = lazy_exports(
    __name__,
    {
        "conformance": ["check_player"],
        "launch": ["train"],
        "matches": ["MatchResult", "match"],
        "run": ["Run"],
    },
)
