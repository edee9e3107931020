"""A run: its settings, plan, opponents and trainer, saving and resuming it, and its progress."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from ..engine.matches import MatchResult, match
    from .conformance import check_player
    from .launch import train
    from .run import Run

__all__ = ["MatchResult", "Run", "check_player", "match", "train"]
__getattr__ = lazy_exports(
    __name__,
    {
        ".conformance": ["check_player"],
        ".launch": ["train"],
        "..engine.matches": ["MatchResult", "match"],
        ".run": ["Run"],
    },
)
