"""Imports that wait until they are used, so that a command loads only the libraries it needs."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any


class _LazyModule:
    """Stands for a module, and imports it when one of its names is first asked for."""

    def __init__(self, name: str) -> None:
        self._module_name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self._module_name), name)


# torch takes seconds to import, and a built-in player needs it only to learn.
if TYPE_CHECKING:
    import torch
else:
    torch = _LazyModule("torch")

__all__ = ["lazy_exports", "torch"]


def lazy_exports(
    package: str, modules: dict[str, list[str]], subpackages: tuple[str, ...] = ()
) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` that finds each name in the module that lists it."""
    homes = {name: module for module, names in modules.items() for name in names}

    def load(name: str) -> Any:
        if name in subpackages:
            return importlib.import_module(f".{name}", package)
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return getattr(importlib.import_module(homes[name], package), name)

    return load
