"""The frames that a study's runs get from a budget in seconds, alone and beside busy programs.

python benchmarks/busy.py
"""

import contextlib
import subprocess
import sys

from common import benchmark, report

import pongbox

BUSY = 4


def frames(out: str) -> dict[str, float]:
    settings = {"seconds": 2, "trials": 0, "seeds": 2, "points": 50, "quiet": True}
    result = pongbox.compare("ac", "ppo", "es", out=out, **settings)
    return {row["learner"]: row["frames"] for row in result.summary}


def main() -> None:
    with benchmark("A study beside busy programs"), contextlib.ExitStack() as stack:
        alone = frames("alone")
        for _ in range(BUSY):
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for name, count in frames("busy").items():
            report(
                f"{name}: share of its frames beside {BUSY} programs", f"{count / alone[name]:.0%}"
            )


if __name__ == "__main__":
    main()
