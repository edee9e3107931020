"""Comparing players and runs: ratings, tournaments, exploitability, sweeps and reports."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .exploits import exploit
    from .tournaments import tournament

__all__ = ["exploit", "tournament"]
__getattr__ = lazy_exports(__name__, {".exploits": ["exploit"], ".tournaments": ["tournament"]})
