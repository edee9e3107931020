"""Comparing players and runs: tournaments, exploits, analysis, sweeps, studies and reports."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .analysis.running import analyze
    from .competition.tournaments import tournament
    from .exploits.attacks import exploit
    from .recording import record
    from .run_list import runs
    from .studies.comparing import compare
    from .studies.tuning import tune
    from .sweeps.running import sweep

__all__ = ["analyze", "compare", "exploit", "record", "runs", "sweep", "tournament", "tune"]
__getattr__ = lazy_exports(
    __name__,
    {
        ".analysis.running": ["analyze"],
        ".competition.tournaments": ["tournament"],
        ".exploits.attacks": ["exploit"],
        ".recording": ["record"],
        ".run_list": ["runs"],
        ".studies.comparing": ["compare"],
        ".studies.tuning": ["tune"],
        ".sweeps.running": ["sweep"],
    },
)
