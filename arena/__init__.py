"""Comparing players and runs: tournaments, exploits, analysis, sweeps, studies and reports."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .ale.running import atari
    from .analysis.running import analyze
    from .competition.tournaments import tournament
    from .exploits.attacks import exploit
    from .recording import record
    from .run_list import runs
    from .sharing.page import share
    from .studies.compare import compare
    from .studies.sweep import sweep
    from .studies.tune import tune

__all__ = [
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
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".ale.running": ["atari"],
        ".analysis.running": ["analyze"],
        ".competition.tournaments": ["tournament"],
        ".exploits.attacks": ["exploit"],
        ".recording": ["record"],
        ".run_list": ["runs"],
        ".sharing.page": ["share"],
        ".studies.compare": ["compare"],
        ".studies.tune": ["tune"],
        ".studies.sweep": ["sweep"],
    },
)
