"""Win rates against tracker with default settings: the median of three seeds, 2,000 points each.

    python benchmarks/learning.py [SPEC ...] [--share 0.25] [--plots docs/images]

`--share` trains for that share of each target's time, and for the rest only if the target is not
met by then.
"""

import argparse
from pathlib import Path
from statistics import median

import numpy as np
from common import absolute, bare_run, benchmark, report
from matplotlib.ticker import EngFormatter

from pongbox.arena.curves import find_runs
from pongbox.arena.figures import curve_figure, save_figure
from pongbox.training import match

# spec: (seconds of training, win rate to reach)
TARGETS = {
    "ac": [(8, 0.90), (30, 0.90)],
    "ppo": [(30, 0.90)],
    "vpg": [(60, 0.85)],
    "vpg:baseline=none": [(90, 0.80)],
    "vpg:baseline=best": [(90, 0.80)],
    "es": [(60, 0.80)],
    "ga": [(60, 0.80)],
    "dqn": [(120, 0.75)],
    "two-memory": [(120, 0.70)],
    "mfec": [(120, 0.35)],
    "ac:obs=pixels": [(180, 0.80)],
}
FIGURES = {
    "policy-gradient": ["ac", "ppo", "vpg", "vpg:baseline=none", "vpg:baseline=best"],
    "evolution": ["es", "ga"],
    "memory": ["dqn", "mfec", "two-memory"],
    "pixels": ["ac:obs=pixels"],
}


def measure(spec: str, seeds: list[int], share: float) -> list[Path]:
    runs = [bare_run(spec, seed=seed, epochs=0) for seed in seeds]
    spent = 0.0
    for budget, target in TARGETS[spec]:
        for seconds in sorted({share * budget, budget}):
            if seconds <= spent:
                continue
            runs = [
                bare_run(resume=run.path, seconds=seconds - trained(run.metrics), workers=0)
                for run in runs
            ]
            spent = seconds
            rates = [
                match(run.left, "tracker", seed=seed).win_rate
                for run, seed in zip(runs, seeds, strict=True)
            ]
            speed = median(run.frames / run.seconds for run in runs) / 1e6
            each = " ".join(f"{rate:.1%}" for rate in rates)
            met = median(rates) >= target
            name = f"{spec} after {seconds:g} s ({each}; {speed:.2f}M frames/s)"
            report(
                name,
                f"{median(rates):.1%}",
                f"{target:.0%} in {budget} s",
                met or (None if seconds < budget else False),
            )
            if met:
                break
    return [run.path for run in runs]


def trained(rows: list[dict]) -> float:
    return rows[-1]["seconds"] if rows else 0.0


def per_frame(folders: dict[str, list[Path]]) -> None:
    """The two-memory player beside its halves: training win rates at equal frames."""
    records = {spec: find_runs(folders[spec]) for spec in FIGURES["memory"]}
    reach = min(run.columns["frames"][-1] for runs in records.values() for run in runs)
    for frames in (reach / 8, reach / 4, reach / 2, reach):
        for spec, runs in records.items():
            rates = [np.interp(frames, *run.series("frames", "left_win_rate")) for run in runs]
            report(f"{spec} in training, at {frames / 1e6:.1f}M frames", f"{median(rates):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=list(TARGETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--plots", type=absolute, help="a folder for the learning curves")
    args = parser.parse_args()
    with benchmark("Learning"):
        folders = {spec: measure(spec, args.seeds, args.share) for spec in args.specs}
        if folders.keys() >= set(FIGURES["memory"]):
            per_frame(folders)
        for name, specs in FIGURES.items():
            if args.plots and folders.keys() >= set(specs):
                figure = curve_figure(
                    {s: find_runs(folders[s]) for s in specs}, "frames", "left_win_rate"
                )
                figure.axes[0].set_xscale("log")
                figure.axes[0].xaxis.set_major_formatter(EngFormatter(sep=""))
                figure.axes[0].xaxis.set_minor_formatter("")
                save_figure(figure, args.plots / f"{name}.png")


if __name__ == "__main__":
    main()
