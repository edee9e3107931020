"""What a default run spends outside training, and how cost grows with games and epochs.

python benchmarks/overheads.py
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from common import bare_run, benchmark, report, seconds_of

from pongbox.training import train
from pongbox.training.epochs import session

PONGBOX = [sys.executable, "-m", "pongbox.cli"]


def command(*args: object, **variables: str) -> None:
    words = [*PONGBOX, *map(str, args)]
    subprocess.run(words, check=True, capture_output=True, env=os.environ | variables)


def first_and_later_run() -> tuple[float, float]:
    """Seconds from launch to exit for one epoch: with no kernels cached, and then with them."""

    def run() -> None:
        command("train", "--epochs", 1, NUMBA_CACHE_DIR=str(Path("kernels").absolute()))

    return seconds_of(run), median(seconds_of(run) for _ in range(3))


def default_run() -> Path:
    spent = Counter()

    def timed(name: str) -> None:
        plain = getattr(session.Session, name)

        def method(*args: object, **options: object) -> object:
            started = time.perf_counter()
            result = plain(*args, **options)
            spent[name] += time.perf_counter() - started
            return result

        setattr(session.Session, name, method)

    for name in ("_evaluate", "_save"):
        timed(name)
    run = train(workers=0, quiet=True)
    total = run.seconds + spent.total()
    report("a default run", f"{total:.1f} s")
    speed = run.frames / run.seconds
    report("its frames/s", f"{speed:,.0f}")
    share = spent.total() / total
    report("its saves, GIFs and evaluation", f"{share:.1%}")
    share = spent["_evaluate"] / total
    report("its evaluation alone", f"{share:.1%}")
    return run.path


def watched(*args: object) -> tuple[float, float]:
    """A run's peak megabytes, workers included, and its nanoseconds per frame."""
    words = [*PONGBOX, "train", "--json", "--quiet", *map(str, args)]
    peak = 0
    with psutil.Popen(words, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
        result = json.loads(process.stdout.read())
    return peak / 1e6, 1e9 * result["seconds"] / result["frames"]


def saving_growth() -> float:
    times: list[float] = []
    small = {"games": 16, "frames_per_epoch": 500, "epochs": 1500, "save_every": 1}
    bare_run(on_epoch=lambda row: times.append(time.perf_counter()), **small)
    gaps = np.diff(times)
    return float(np.median(gaps[-200:]) / np.median(gaps[:200]))


def main() -> None:
    with benchmark("Overheads"):
        command("train", "--epochs", 1)  # warms the caches
        seconds = median(seconds_of(lambda: command("--help")) for _ in range(5))
        report("pongbox --help", f"{seconds:.2f} s")
        first, later = first_and_later_run()
        report("a whole one-epoch run, from launch to exit", f"{later:.1f} s")
        report("the first time, compiling adds", f"{first - later:.1f} s")
        run = default_run()
        report("its report", f"{seconds_of(lambda: command('report', run)):.1f} s")
        many = bare_run(epochs=19, save_every=1, workers=0).path
        seconds = seconds_of(lambda: command("tournament", many))
        report("a tournament of 20 players", f"{seconds:.1f} s")

        memory, _ = watched("--epochs", 15)
        report("memory for 15 epochs", f"{memory:.0f} MB")
        few, many = (watched("--games", games, "--frames", 1.3e7)[1] for games in (10_240, 204_800))
        report("cost per frame with 204,800 games against 10,240", f"{many / few:.2f}x")
        report("cost of the last 200 of 1,500 saves against the first", f"{saving_growth():.2f}x")
        memory, _ = watched(
            "--left", "dqn:obs=pixels,replay_size=1e6,replay_mb=1000,reuse=0.1", "--frames", 1.2e6
        )
        report("dqn with a full replay of 1,000 MB", f"{memory:.0f} MB")


if __name__ == "__main__":
    main()
