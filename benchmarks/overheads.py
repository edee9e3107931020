"""What a default run spends outside training, and how cost grows with games and epochs.

python benchmarks/overheads.py
"""

import contextlib
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil
from common import bare_run, benchmark, report, seconds_of

from pongbox.training import session, train

PONGBOX = [sys.executable, "-m", "pongbox.cli"]


def command(*args: object) -> None:
    subprocess.run([*PONGBOX, *map(str, args)], check=True, capture_output=True)


def default_run() -> Path:
    spent = Counter()

    def timed(name: str) -> None:
        plain = getattr(session.Session, name)

        def method(*args: object) -> object:
            started = time.perf_counter()
            result = plain(*args)
            spent[name] += time.perf_counter() - started
            return result

        setattr(session.Session, name, method)

    for name in ("_evaluate", "_save"):
        timed(name)
    run = train(workers=0, quiet=True)
    total = run.seconds + spent.total()
    report("a default run", f"{total:.1f} s")
    speed = run.frames / run.seconds
    report("its frames/s", f"{speed:,.0f}", "1,000,000", speed >= 1e6)
    share = spent.total() / total
    report("its saves, GIFs and evaluation", f"{share:.1%}", "under 10%", share < 0.1)
    share = spent["_evaluate"] / total
    report("its evaluation alone", f"{share:.1%}", "under 5%", share < 0.05)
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


def main() -> None:
    with benchmark("Overheads"):
        command("train", "--epochs", 1)  # warms the caches
        seconds = median(seconds_of(lambda: command("--help")) for _ in range(5))
        report("pongbox --help", f"{seconds:.2f} s", "0.5 s", seconds < 0.5)
        seconds = median(seconds_of(lambda: command("train", "--epochs", 1)) for _ in range(3))
        report("a whole one-epoch run, from launch to exit", f"{seconds:.1f} s", "5 s", seconds < 5)
        default_run()

        long = train(epochs=24, save_every=2, eval_every=0, workers=0, quiet=True).path
        seconds = seconds_of(lambda: command("report", long))
        size = (long / "report.html").stat().st_size / 1e6
        report(
            "a report of 12 epochs",
            f"{seconds:.1f} s, {size:.1f} MB",
            "10 s, 20 MB",
            seconds < 10 and size < 20,
        )
        many = bare_run(epochs=19, save_every=1, workers=0).path
        seconds = seconds_of(lambda: command("tournament", many))
        report("a tournament of 20 players", f"{seconds:.1f} s", "60 s", seconds < 60)

        memory, cost = watched("--epochs", 15)
        report("1,024 games, 15 epochs", f"{memory:.0f} MB, {cost:.0f} ns", "1 GB", memory < 1000)
        for name, args in (
            ("games", ("--games", 10240, "--epochs", 15)),
            ("epochs", ("--epochs", 150)),
        ):
            more_memory, more_cost = watched(*args)
            value = f"{more_memory:.0f} MB, {more_cost / cost:.2f}x"
            report(
                f"ten times the {name}: memory, cost per frame",
                value,
                "1.2x",
                more_cost < 1.2 * cost,
            )
        memory, _ = watched(
            "--left", "dqn:obs=pixels,replay_size=1e6,replay_mb=1000,reuse=0.1", "--frames", 1.2e6
        )
        report("dqn with a full replay of 1,000 MB", f"{memory:.0f} MB", "2,000 MB", memory < 2000)


if __name__ == "__main__":
    main()
