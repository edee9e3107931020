"""The players that search and imitate, and the tools that they are built on.

python benchmarks/search.py zero           zero after a minute of self-play, and its time a point
python benchmarks/search.py study          its rating against training time [--plot FILE]
python benchmarks/search.py grandmaster    against the solver, with the time of each
python benchmarks/search.py imitate        a copy of the solver
python benchmarks/search.py copy           a network that copies grandmaster, and then learns on
python benchmarks/search.py tools          the speed of simulate, and what the examples learn
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
from common import absolute, bare_run, benchmark, rate, report, spread_of

from pongbox import analyze, match
from pongbox.engine.parallel.jobs import run_jobs
from pongbox.pong_env import PongEnv, simulate
from pongbox.training.curves.figures import ShownFigure, colour, save_figure, styled
from pongbox.utils.statistics.ratings import elo, elo_radii

EXAMPLES = Path(__file__).parent.parent.absolute() / "examples"
SOLVERS = [f"solver:depth={depth}" for depth in range(1, 6)]


def timed(spec: object, opponent: str, points: int) -> tuple[float, float]:
    """Return a win rate, and the milliseconds a point that both players took together."""
    match(spec, opponent, points=2)  # compiles
    started = time.process_time()
    result = match(spec, opponent, points=points, seed=1)
    return result.win_rate, 1e3 * (time.process_time() - started) / points


def zero(args: argparse.Namespace) -> None:
    runs = [bare_run("zero", "self", seconds=60, seed=seed, workers=0) for seed in args.seeds]
    for opponent in ("solver", "master"):
        rates = [match(run, opponent, points=500, seed=1).win_rate for run in runs]
        report(f"zero against {opponent}", spread_of(rates))
    for name, spec in (("zero", runs[0]), ("solver", "solver")):
        report(f"{name}'s ms a point against predictor", f"{timed(spec, 'predictor', 500)[1]:.1f}")


def _score(first: str, second: str, points: int) -> float:
    result = match(first, second, points=points, seed=1)
    return result.wins + result.draws / 2


def study(args: argparse.Namespace) -> None:
    run = bare_run("zero", "self", seconds=60, seed=args.seeds[0], workers=0, save_every=1)
    epochs = sorted({1, 2, 4, 8, run.epochs} & set(range(run.epochs + 1)))
    depths, points = (1, 2, 3), 100
    learners = [f"{run.path}:epoch={epoch},depth={depth}" for depth in depths for epoch in epochs]
    players = [*SOLVERS, *learners]
    pairs = [*itertools.combinations(SOLVERS, 2), *itertools.product(learners, SOLVERS[1:4:2])]
    scores = np.zeros((len(players), len(players)))
    for index, score in run_jobs(_score, [(*pair, points) for pair in pairs], 0, None):
        first, second = map(players.index, pairs[index])
        scores[first, second], scores[second, first] = score, points - score
    ratings, radii = elo(scores, anchor=0), elo_radii(scores, anchor=0)
    for player, rating, radius in zip(players, ratings, radii, strict=True):
        report(player.rpartition("/")[2], f"{rating:.0f} ± {radius:.0f}")
    seconds = [run.metrics[epoch - 1]["seconds"] for epoch in epochs]
    with styled():
        figure = ShownFigure((6.5, 3.6), layout="constrained")
        axes = figure.add_subplot(xlabel="seconds of self-play", ylabel="Elo rating", xscale="log")
        for name, rating in zip(SOLVERS, ratings, strict=False):
            axes.axhline(rating, color="#999999", lw=0.7)
            axes.text(1.01, rating, name, transform=axes.get_yaxis_transform(), va="center")
        own = (one[len(SOLVERS) :].reshape(len(depths), -1) for one in (ratings, radii))
        for number, (depth, line, radius) in enumerate(zip(depths, *own, strict=True)):
            ink = {"color": colour(number), "label": f"zero:depth={depth}"}
            axes.errorbar(seconds, line, radius, marker="o", ms=3, elinewidth=0.6, **ink)
        axes.set_xticks(seconds, [f"{one:.0f}" for one in seconds])
        axes.minorticks_off()
        figure.legend(loc="outside lower center", ncols=len(depths))
    if args.plot:
        save_figure(figure, args.plot)


def grandmaster(_: argparse.Namespace) -> None:
    found = analyze("grandmaster", "solver:depth=6", points=400, depth=5, seed=1).statistics
    report("against solver:depth=6, over 400 points", f"{found['win_rate']:.1%}")
    report("proven wins thrown away", str(found["wins_thrown_away"]))
    for spec in ("grandmaster", "solver:depth=6"):
        rate, cost = timed(spec, "master", 100)
        report(f"{spec} against master", f"{rate:.1%}, {cost:.0f} ms a point")


def imitate(args: argparse.Namespace) -> None:
    spec = "imitate:teacher=solver,foresight=true"
    runs = [bare_run(spec, "self", seconds=60, seed=seed, workers=0) for seed in args.seeds]
    for opponent in ("predictor", "planner"):
        rates = [match(run, opponent, seed=1).win_rate for run in runs]
        report(f"a copy of solver against {opponent}", spread_of(rates, 1))


def copy(args: argparse.Namespace) -> None:
    seed = args.seeds[0]
    student = "imitate:teacher=grandmaster:depth=2;proofs=0,foresight=true"
    copied = bare_run(student, "self", seconds=args.seconds, seed=seed, workers=0)
    further = f"ppo:init={copied.path},lr=3e-4"
    learnt = bare_run(further, "self", seconds=args.seconds, seed=seed, workers=0)
    for name, run in (("the copy", copied), ("ppo from the copy", learnt)):
        rates = (match(run, other, seed=1).win_rate for other in ("planner", "master"))
        report(f"{name} against planner and master", ", ".join(f"{one:.1%}" for one in rates))


def tools(args: argparse.Namespace) -> None:
    obs = PongEnv(2**14).observe("left")
    moves = np.random.default_rng(0).integers(3, size=(2, len(obs)))
    for frames in (1, 4):
        speed = rate(lambda frames=frames: simulate(obs, *moves, frames=frames), frames * len(obs))
        report(f"simulate, {frames} frame(s) a call", f"{speed / 1e6:.0f} M frames/s")
    many = range(1, 21)  # halfway through learning, one learner's seeds lie 30 points apart
    for spec, frames, seeds in (
        ("ac:backprop_share=1", 5e6, many),
        (EXAMPLES / "actor_critic.py", 5e6, many),
        (EXAMPLES / "tree_search.py", 1e6, args.seeds),
    ):
        runs = [bare_run(str(spec), frames=frames, seed=seed) for seed in seeds]
        rates = [match(run.left, "tracker", points=500, seed=1).win_rate for run in runs]
        report(f"{Path(spec).name} against tracker after {frames:,.0f} frames", spread_of(rates))


def main() -> None:
    parts = {part.__name__: part for part in (zero, study, grandmaster, imitate, copy, tools)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--seconds", type=float, default=90, help="for each half of `copy`")
    parser.add_argument("--plot", type=absolute, help="a file for the study's figure")
    args = parser.parse_args()
    with benchmark("Search"):
        parts[args.part](args)


if __name__ == "__main__":
    main()
