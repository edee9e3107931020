"""The time and memory of a class competition, for entries of the manual's shortest kind.

python benchmarks/competition.py [SIZE ...] [--remembering]
"""

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil
from common import benchmark, report

PLAIN = """
def act(obs):
    ball_y, own_y = obs[1], obs[4]
    return 1 if ball_y + {shift} < own_y else 2
"""
REMEMBERING = """
before = 0.0

def act(obs):
    global before
    step, before = obs[1] - before, obs[1]
    return 1 if obs[1] + step + {shift} < obs[4] else 2
"""


def ram_of(process: psutil.Process) -> int:
    """Return the resident bytes of a process and all that it has started, shared ones included."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += one.memory_info().rss
    return total


def measure(size: int, entry: str) -> None:
    (folder := Path(f"class of {size}")).mkdir()
    for number in range(size):
        (folder / f"student_{number}.py").write_text(entry.format(shift=(number / size - 0.5) / 10))
    command = [sys.executable, "-m", "pongbox.cli", "tournament", folder, "--points", "100"]
    started, most = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, ram_of(process))
            time.sleep(0.5)
    assert process.returncode == 0
    seconds, pairs = time.perf_counter() - started, size * (size - 1) / 2
    report(
        f"{size} entries: in all, and for each pair", f"{seconds:.0f} s, {seconds / pairs:.3f} s"
    )
    report(f"{size} entries: the most memory", f"{most / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[30, 100])
    parser.add_argument("--remembering", action="store_true", help="each remembers the last frame")
    args = parser.parse_args()
    with benchmark("A class competition"):
        for size in args.sizes:
            measure(size, REMEMBERING if args.remembering else PLAIN)


if __name__ == "__main__":
    main()
