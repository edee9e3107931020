"""What the benchmarks share."""

import contextlib
import platform
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from pongbox.training import Run, train
from pongbox.utils.machine.resources import cores, one_thread

# Training time leaves these out anyway, so switching them off only shortens the wait.
BARE = {"gifs": False, "eval_every": 0, "save_every": 10**9, "quiet": True}


@contextlib.contextmanager
def benchmark(title: str) -> Iterator[None]:
    """Name the machine, and work in a folder that is removed afterwards."""
    print(
        f"{title}, with {cores()} core(s) of {platform.machine()} {platform.system()}", flush=True
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        yield


def bare_run(*players: Any, **settings: Any) -> Run:
    return train(*players, **BARE | settings)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def rate(step: Callable[[], object], units: float, seconds: float = 1.0) -> float:
    """Units per second, where one call of `step` does `units`."""
    step()
    calls, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        step()
        calls += 1
    return calls * units / elapsed


def report(measure: str, value: str = "") -> None:
    print(f"{measure:<56} {value:>26}", flush=True)


def absolute(path: str) -> Path:
    """For arguments, since a benchmark changes folder."""
    return Path(path).absolute()


def spread_of(rates: Sequence[float], digits: int = 0) -> str:
    """The median, and the range."""
    low, high = (f"{100 * rate:.{digits}f}" for rate in (min(rates), max(rates)))
    return f"{median(rates):.{digits}%} ({low}–{high})"


def flops_per_decision(player: Any) -> float:
    """Count 2 FLOPs a weight for each decision, and 6 more for each that is backpropagated."""
    return player.network.size * (2 + 6 * player.settings.backprop_share)


def matrix_rate(library: object = np) -> float:
    """Return the FLOP/s of numpy or torch on one thread, at the size of a network's layer."""
    a, b, out = (
        library.ones(shape, dtype=library.float32) for shape in ((4096, 64), (64, 64), (4096, 64))
    )
    with one_thread():
        return rate(lambda: library.matmul(a, b, out=out), 2 * 4096 * 64 * 64, 0.3)
