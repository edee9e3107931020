"""Win rate against reaction delay, for an MLP, a stack and a GRU: three seeds at equal frames.

python benchmarks/delay.py [--frames 1.2e7] [--plot docs/images/delay.png]
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from common import absolute, bare_run, benchmark, spread_of
from matplotlib.figure import Figure

from pongbox.engine.parallel.jobs import run_jobs
from pongbox.training import match
from pongbox.training.curves.figures import colour, save_figure, styled

PLAYERS = {"MLP": "model=mlp", "stack of 4": "stack=4", "GRU": "model=gru"}
DELAYS, SEEDS = (0, 8, 16, 32), (1, 2, 3)


def win_rate(settings: str, delay: int, seed: int, frames: float) -> float:
    run = bare_run(f"ppo:{settings},delay={delay}", seed=seed, frames=frames)
    return match(run.left, "tracker", seed=seed).win_rate


def plot(rates: np.ndarray, path: Path) -> None:
    with styled():
        figure = Figure((5.0, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel="delay in frames", ylabel="win rate against tracker")
        for index, (name, own) in enumerate(zip(PLAYERS, rates, strict=True)):
            axes.plot(DELAYS, np.median(own, axis=1), "o-", color=colour(index), ms=3, label=name)
            axes.fill_between(
                DELAYS, own.min(axis=1), own.max(axis=1), color=colour(index), alpha=0.18, lw=0
            )
        axes.set(xticks=DELAYS, ylim=(-0.02, 1.02))
        figure.legend(loc="outside lower center", ncols=len(PLAYERS))
    save_figure(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=float, default=1.2e7)
    parser.add_argument("--plot", type=absolute)
    args = parser.parse_args()
    jobs = list(itertools.product(PLAYERS.values(), DELAYS, SEEDS, [args.frames]))
    with benchmark("Delay"):
        results = dict(run_jobs(win_rate, jobs, 0, None))
    rates = np.reshape([results[i] for i in range(len(jobs))], (len(PLAYERS), len(DELAYS), -1))
    for name, own in zip(PLAYERS, rates.tolist(), strict=True):
        print(f"| {name} | {' | '.join(map(spread_of, own))} |")
    if args.plot:
        plot(rates, args.plot)


if __name__ == "__main__":
    main()
