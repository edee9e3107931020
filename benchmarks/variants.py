"""What a variant costs, how well each built-in one is learnt, and what a shaped reward gains.

python benchmarks/variants.py [speed] [learning] [shaping]
"""

import argparse
from pathlib import Path
from statistics import median

from common import bare_run, benchmark, report, spread_of

from pongbox import match
from pongbox.pong_env.rules import VARIANTS

SHAPED = Path(__file__).parents[1] / "examples/shaped_reward.py"


def speed(args: argparse.Namespace) -> None:
    """A variant's frames/s as a share of the standard game's, in the runs before and after it."""

    def rate(variant: str) -> float:
        run = bare_run(rules=f"variant={variant}", frames=6e6, workers=0)
        return median(row["frames_per_s"] for row in run.metrics[1:])

    for variant in args.variants:
        rates = [rate(name) for name in ["none", variant] * 3 + ["none"]]
        shares = [2 * rates[i] / (rates[i - 1] + rates[i + 1]) for i in (1, 3, 5)]
        report(f"ac's speed with {variant}", spread_of(shares))


def learning(args: argparse.Namespace) -> None:
    for variant in args.variants:
        how = {"rules": f"variant={variant}", "seconds": args.seconds, "workers": 0}
        runs = [bare_run(args.player, seed=seed, **how) for seed in args.seeds]
        rates = [match(run, "tracker", seed=1).win_rate for run in runs]
        report(f"{args.player} against tracker with {variant}", spread_of(rates, 1))


def shaping(args: argparse.Namespace) -> None:
    for frames in (1e6, 2e6, 4e6, 8e6):
        for name, spec in (("ac", "ac"), ("ac with shaping", f"ac:reward={SHAPED}")):
            how = {"frames": frames, "frames_per_epoch": 100_000}
            runs = [bare_run(spec, seed=seed, **how) for seed in args.seeds]
            rates = [match(run, "tracker", seed=1).win_rate for run in runs]
            report(f"{name} after {frames:,.0f} frames", spread_of(rates))


def main() -> None:
    parts = {part.__name__: part for part in (speed, learning, shaping)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--variants", nargs="+", default=VARIANTS)
    parser.add_argument("--player", default="ac")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    args = parser.parse_args()
    with benchmark("Variants"):
        for name in args.parts:
            parts[name](args)


if __name__ == "__main__":
    main()
