"""Compiling kernels with numba, and accounting for the time that takes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core import config, event
from numba.extending import register_jitable

from ..errors import UserError
from .kernel_cache import KernelCache, digest_for

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It runs serially and without the GIL."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError, OSError):  # without a writable folder, nothing is cached
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Mark a function that only kernels call, which compiles faster. Python runs it uncompiled."""
    with contextlib.suppress(OSError):
        digest_for(function)  # so that later kernels are cached under the sources as imported
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))


def require_compiler(what: str) -> None:
    """Refuse something that is written in machine instructions, if numba is switched off."""
    if vars(config)["DISABLE_JIT"]:
        raise UserError(
            f"{what} has to be compiled, and NUMBA_DISABLE_JIT switches the compiler off. "
            "Unset that variable, or use a torch module as the model."
        )


class CompileClock(event.Listener):
    """Adds up the seconds spent compiling kernels or loading them from the cache."""

    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self.now, self.seconds = now, 0.0
        self._depth = 0
        self._started = 0.0

    def on_start(self, event: object) -> None:
        if self._depth == 0:
            self._started = self.now()
        self._depth += 1

    def on_end(self, event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += self.now() - self._started


@contextlib.contextmanager
def compile_clock(now: Callable[[], float] = time.perf_counter) -> Iterator[CompileClock]:
    clock = CompileClock(now)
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
    """Call `tell` if a kernel has to be compiled, rather than loaded from the cache."""
    return event.install_listener("numba:compile", _FirstCompile(tell))
