"""A self-play Pong sandbox for comparing kinds of learning. Each command is a function here.

Nothing heavy is imported until it is used.
"""

from typing import TYPE_CHECKING

from .utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .arena.analysis.running import analyze
    from .arena.competition.tournaments import tournament
    from .arena.exploits.attacks import exploit
    from .arena.filming import gif
    from .arena.reports.command import report
    from .arena.run_list import runs
    from .engine.matches import match
    from .players.store.loading import load_model, load_policy
    from .training.conformance import check_player
    from .training.launch import train

__all__ = [
    "analyze",
    "check_player",
    "exploit",
    "gif",
    "load_model",
    "load_policy",
    "match",
    "report",
    "runs",
    "tournament",
    "train",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".arena.analysis.running": ["analyze"],
        ".arena.competition.tournaments": ["tournament"],
        ".arena.exploits.attacks": ["exploit"],
        ".arena.filming": ["gif"],
        ".arena.reports.command": ["report"],
        ".arena.run_list": ["runs"],
        ".engine.matches": ["match"],
        ".players.store.loading": ["load_model", "load_policy"],
        ".training.conformance": ["check_player"],
        ".training.launch": ["train"],
    },
    subpackages=("adapters", "arena", "models", "players", "pong_env", "training"),
)


def __dir__() -> list[str]:
    return __all__
