"""Learners trained against ac as it learns too, with default settings, at equal frames.

python benchmarks/races.py [SPEC ...] [--frames 6e7] [--workers 0]
"""

import argparse
from statistics import median

from common import bare_run, benchmark, spread_of

from pongbox.engine.parallel.jobs import run_jobs
from pongbox.training import match

LEARNERS, SEEDS = ("vpg", "ppo", "es", "ga"), (1, 2, 3)


def race(left: str, right: str, seed: int, frames: float) -> list[float]:
    run = bare_run(left, right, seed=seed, frames=frames)
    pairs = (run.left, run.right), (run.left, "tracker"), (run.right, "tracker")
    rates = [match(*pair, points=1000, seed=seed).win_rate for pair in pairs]
    return [*rates, run.left.updates, run.right.updates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=LEARNERS)
    parser.add_argument("--frames", type=float, default=6e7)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    pairs = [("ac", spec) for spec in args.specs]
    jobs = [(*pair, seed, args.frames) for pair in pairs for seed in SEEDS]
    with benchmark("Races"):
        results = dict(run_jobs(race, jobs, args.workers, None))
    print("| A | B | A against B | A against `tracker` | B against `tracker` | updates: A, B |")
    print("|---|---|---|---|---|---|")
    for number, (left, right) in enumerate(pairs):
        own = [results[number * len(SEEDS) + i] for i in range(len(SEEDS))]
        *rates, first, second = zip(*own, strict=True)
        cells = " | ".join(map(spread_of, rates))
        print(f"| `{left}` | `{right}` | {cells} | {median(first):,}, {median(second):,} |")


if __name__ == "__main__":
    main()
