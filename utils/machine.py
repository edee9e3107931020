"""What this computer offers, and how one process shares it."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

import psutil
from threadpoolctl import threadpool_limits

from .errors import UserError


def cores() -> int:
    """The physical cores that this process may use."""
    count = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(count, len(os.sched_getaffinity(0))) if sys.platform == "linux" else count


def require_memory(size: float, what: str, fix: str) -> None:
    """Refuse a request of `size` bytes that cannot fit in this machine's memory."""
    total = psutil.virtual_memory().total
    if size > total:
        raise UserError(
            f"{what} needs about {size / 1e9:,.0f} GB of memory, and this machine has "
            f"{total / 1e9:,.0f} GB. {fix}"
        )


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS and torch to one thread: sums then have one order, and workers have the cores."""
    import torch

    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays for the next round, instead of faulting their pages in anew."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 128 * 2**20)
        mallopt(mmap_threshold, 32 * 2**20)
