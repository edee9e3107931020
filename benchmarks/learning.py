"""Win rates against tracker with default settings, on all cores: three seeds, 2,000 points each.

python benchmarks/learning.py [SPEC ...] [--plots docs/images]
"""

import argparse
from pathlib import Path
from statistics import median

from common import absolute, bare_run, benchmark
from matplotlib.ticker import EngFormatter

from pongbox.training import Run, match
from pongbox.training.curves.curves import find_runs
from pongbox.training.curves.figures import curve_figure, save_figure, use_log_x

SECONDS = {
    "ac": 3,
    "ppo": 15,
    "vpg": 15,
    "dqn": 30,
    "es": 10,
    "ga": 10,
    "neat": 60,
    "q-learning": 20,
    "sarsa": 20,
    "two-memory": 10,
    "mfec": 10,
    "ac:obs=pixels": 30,
    "ac:obs=pixels,model=cnn": 60,
    "vpg:obs=pixels": 30,
    "es:obs=pixels": 30,
    "ga:obs=pixels": 30,
    "ppo:model=gru,hide=velocities": 60,
    "ppo:hide=velocities": 60,
}
FIGURES = {
    "policy-gradient": ["ac", "ppo", "vpg"],
    "evolution": ["es", "ga"],
    "neat": ["neat"],
    "tables": ["q-learning", "sarsa"],
    "memory": ["dqn", "mfec", "two-memory"],
    "pixels": [spec for spec in SECONDS if spec.endswith("obs=pixels")],
}
# Settings of the player, and rules, that a pixel player should hardly notice.
CHANGES = [
    ("", "paddle_height=37"),
    ("", "paddle_height=44"),
    (":noise=0.01", None),
    (":noise=0.03", None),
]


def rate_with(run: Run, settings: str, rules: str | None) -> float:
    return match(f"{run.path}{settings}", "tracker", seed=1, rules=rules).win_rate


def measure(spec: str, seeds: list[int]) -> list[Path]:
    seconds = SECONDS.get(spec, 15)
    runs = [bare_run(spec, seed=seed, seconds=seconds, workers=0) for seed in seeds]
    rates = [100 * match(run.left, "tracker", seed=1).win_rate for run in runs]
    speed = median(run.frames / run.seconds for run in runs) / 1e6
    wins = f"{median(rates):.1f}% | {min(rates):.1f}–{max(rates):.1f}"
    print(f"| `{spec}` | {seconds} s | {wins} | {speed:.2g} M |", flush=True)
    if spec.endswith("obs=pixels"):
        changed = [median(rate_with(run, *change) for run in runs) for change in CHANGES]
        print("  with changes:", " | ".join(f"{rate:.1%}" for rate in changed), flush=True)
    return [run.path for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="*", default=list(SECONDS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--plots", type=absolute, help="a folder for the learning curves")
    args = parser.parse_args()
    with benchmark("Learning"):
        folders = {spec: measure(spec, args.seeds) for spec in args.specs}
        for name, specs in FIGURES.items():
            if args.plots and folders.keys() >= set(specs):
                figure = curve_figure(
                    {s: find_runs(folders[s]) for s in specs}, "frames", "left_win_rate"
                )
                use_log_x(figure.axes[0])
                figure.axes[0].xaxis.set_major_formatter(EngFormatter(sep=""))
                save_figure(figure, args.plots / f"{name}.png")


if __name__ == "__main__":
    main()
