"""torch, imported when it is first used. Until then it stays out of sys.modules."""

import functools
import importlib
from typing import TYPE_CHECKING, Any

_imported = functools.cache(importlib.import_module)  # a loss asks for names in every step


class _LazyModule:
    """Stands for a module, and imports it when one of its names is first asked for."""

    def __init__(self, name: str) -> None:
        self._module_name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(_imported(self._module_name), name)


# torch takes seconds to import, and a built-in player needs it only to learn.
if TYPE_CHECKING:
    import torch
else:
    torch = _LazyModule("torch")

__all__ = ["torch"]
