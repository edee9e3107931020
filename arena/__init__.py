"""Comparing players and runs: ratings, tournaments, exploits, analysis, sweeps and reports."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .analysis.running import analyze
    from .competition.tournaments import tournament
    from .exploits.attacks import exploit
    from .run_list import runs

__all__ = ["analyze", "exploit", "runs", "tournament"]
__getattr__ = lazy_exports(
    __name__,
    {
        ".analysis.running": ["analyze"],
        ".exploits.attacks": ["exploit"],
        ".competition.tournaments": ["tournament"],
        ".run_list": ["runs"],
    },
)
