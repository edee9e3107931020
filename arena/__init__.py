"""Comparing players and runs: ratings, tournaments, exploits, analysis, sweeps and reports."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .analysis.running import analyze
    from .exploits.attacks import exploit
    from .tournaments import tournament

__all__ = ["analyze", "exploit", "tournament"]
__getattr__ = lazy_exports(
    __name__,
    {
        ".analysis.running": ["analyze"],
        ".exploits.attacks": ["exploit"],
        ".tournaments": ["tournament"],
    },
)
