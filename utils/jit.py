"""Compiling kernels with numba, and accounting for the time that takes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call: serial, without the GIL, and cached on disk where that is possible.

    The cache is keyed on the function's own file, so kernels that call each other share a file.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**options)(function))


def subkernel(function: Function) -> Function:
    """For what only kernels call, which then compiles faster. From Python it runs uncompiled."""
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))


class CompileClock(event.Listener):
    """Adds up the seconds spent compiling kernels or loading them from the cache."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0
        self._started = 0.0

    def on_start(self, event: object) -> None:
        if self._depth == 0:
            self._started = time.perf_counter()
        self._depth += 1

    def on_end(self, event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._started


@contextlib.contextmanager
def compile_clock() -> Iterator[CompileClock]:
    clock = CompileClock()
    with event.install_listener("numba:compiler_lock", clock):
        yield clock


class _FirstCompile(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell: Callable[[], None] | None = tell

    def on_start(self, event: object) -> None:
        if self._tell:
            self._tell()
        self._tell = None

    def on_end(self, event: object) -> None:
        pass


def on_first_compile(tell: Callable[[], None]) -> contextlib.AbstractContextManager[object]:
    """Calls `tell` if a kernel has to be compiled, rather than loaded from the cache."""
    return event.install_listener("numba:compile", _FirstCompile(tell))
