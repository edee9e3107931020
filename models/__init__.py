"""Function approximators. They know nothing of Pong or of learning rules."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .modules import CNN, MLP

__all__ = ["CNN", "MLP"]
__getattr__ = lazy_exports(__name__, {".modules": ["CNN", "MLP"]})
