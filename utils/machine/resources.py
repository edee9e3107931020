"""What this computer offers, and how one process shares it."""

import contextlib
import ctypes
import functools
import os
import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
from threadpoolctl import ThreadpoolController

from ..errors import UserError

_RAM_QUOTAS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def cores() -> int:
    """Return the physical cores that this process may use, by its affinity and any quota."""
    import loky

    return min(loky.cpu_count(), psutil.cpu_count(logical=False) or sys.maxsize)


@functools.cache
def processor() -> str:
    """Return the processor's name. On Linux, Python's own function gives only its family."""
    with contextlib.suppress(OSError):
        if named := re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return named[1].strip()
    return platform.processor() or platform.machine()


def ram() -> int:
    """Return the bytes of memory in this machine or, if that is less, in its container's quota."""
    limits = [psutil.virtual_memory().total]
    for file in _RAM_QUOTAS:
        # there is no container, or its quota reads "max"
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_bytes()))
    return min(limits)


def require_ram(size: float, what: str, fix: str) -> None:
    """Refuse a request of `size` bytes that cannot fit in this machine's memory."""
    if size > (total := ram()):
        raise UserError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB. {fix}"
        )


@functools.lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the libraries is slow, and only an import of more `modules` can bring a new one."""
    return ThreadpoolController()


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS and torch to one thread: sums then have one order, and workers have the cores."""
    with contextlib.ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        else:
            stack.enter_context(_one_thread_if_torch_is_imported())
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=1))
        yield


@contextlib.contextmanager
def _one_thread_if_torch_is_imported() -> Iterator[None]:
    """Limit torch without the seconds that its import takes. It reads these as it loads."""
    before = {name: os.environ.get(name) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS")}
    os.environ.update(dict.fromkeys(before, "1"))
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})
        if torch := sys.modules.get("torch"):
            wanted = before["OMP_NUM_THREADS"] or ""
            torch.set_num_threads(int(wanted) if wanted.isdigit() else cores())


def reuse_freed_ram() -> None:
    """Have glibc keep freed arrays for the next round, instead of faulting their pages in anew."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 128 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)
