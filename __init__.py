"""A self-play Pong sandbox for comparing kinds of learning. Each command is a function here.

Nothing heavy is imported until it is used.
"""

from typing import TYPE_CHECKING

from .utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .arena import (
        analyze,
        atari,
        compare,
        exploit,
        record,
        runs,
        share,
        sweep,
        tournament,
        tune,
    )
    from .arena.filming import gif
    from .arena.reports.command import report
    from .engine.matches import match
    from .players.store.loading import load_model, load_policy
    from .training.conformance import check_player
    from .training.launch import train

__all__ = [
    "analyze",
    "atari",
    "check_player",
    "compare",
    "exploit",
    "gif",
    "load_model",
    "load_policy",
    "match",
    "record",
    "report",
    "runs",
    "share",
    "sweep",
    "tournament",
    "train",
    "tune",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".arena": [
            "analyze",
            "atari",
            "compare",
            "exploit",
            "record",
            "runs",
            "share",
            "sweep",
            "tournament",
            "tune",
        ],
        ".arena.filming": ["gif"],
        ".arena.reports.command": ["report"],
        ".engine.matches": ["match"],
        ".players.store.loading": ["load_model", "load_policy"],
        ".training.conformance": ["check_player"],
        ".training.launch": ["train"],
    },
    subpackages=("adapters", "arena", "models", "players", "pong_env", "training"),
)


def __dir__() -> list[str]:
    return __all__
