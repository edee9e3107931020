"""The frame loop, and everything that runs it: matches, training, recordings and workers."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .conformance import check_player
    from .matches import MatchResult, match
    from .run import Run
    from .session import train

__all__ = ["MatchResult", "Run", "check_player", "match", "train"]
__getattr__ = lazy_exports(
    __name__,
    {
        "conformance": ["check_player"],
        "matches": ["MatchResult", "match"],
        "run": ["Run"],
        "session": ["train"],
    },
)
