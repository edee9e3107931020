"""Self-play, leagues, and the packaged players.

python benchmarks/self_play.py defaults                 a minute of self-play, with no other flag
python benchmarks/self_play.py worth                    those defaults, with one change undone
python benchmarks/self_play.py recipes                  the example recipes, ten minutes each
python benchmarks/self_play.py speed                    the first recipe against numpy's rate
python benchmarks/self_play.py rivals [--seconds 180]   four unlike learners in one league
python benchmarks/self_play.py growth                   time and memory for 1 to 16 learners
python benchmarks/self_play.py schemes [--frames 2e7]   the schemes at equal frames, three seeds
python benchmarks/self_play.py planner                  its win rates and speed
python benchmarks/self_play.py champion                 its win rates and exploitability
python benchmarks/self_play.py master                   against the ladder and the solver
"""

import argparse
import tracemalloc
from collections import defaultdict
from pathlib import Path
from statistics import median

from common import bare_run, benchmark, flops_per_decision, matrix_rate, report, seconds_of

from pongbox.arena import analyze, compare, exploit
from pongbox.engine.matches import LADDER
from pongbox.training import match

EXAMPLES = Path(__file__).absolute().parent.parent / "examples"
RECIPES = ["self_play", "self_play_foresight", "self_play_pixels"]
UNDONE = {
    "Adam": "optimizer=adam,lr=3e-3",
    "two layers": "hidden=64x64",
    "frameskip 4": "frameskip=4,gamma=0.996",
    "a short view": "gamma=0.99,gae_lambda=0.9",
    "every decision": "backprop_share=1",
}


def plain(*names: str) -> list[str]:
    return [f"{name}:preset=plain" for name in names]


def against(player: object, name: str, *opponents: str, points: int = 4000, seed: int = 1) -> None:
    for opponent in opponents:
        won = match(player, opponent, points=points, seed=seed).win_rate
        report(f"{name} against {opponent}", f"{won:.1%}")


def error_rate(player: object, opponent: str, **settings: int) -> float:
    """Return the share of flights with a blunder, or with an error that its frameskip forced."""
    counts = analyze(player, opponent, **settings).statistics
    return (counts["blunders"] + counts["unavoidable"]) / counts["flights"]


def recipes(args: argparse.Namespace) -> None:
    for name in args.recipes:
        for seed in args.seeds:
            run = bare_run(config=EXAMPLES / f"{name}.toml", seed=seed, workers=args.workers)
            if (finish := EXAMPLES / f"{name}_finish.toml").exists():
                run = bare_run(config=finish, fork=run.path, workers=args.workers)
            report(f"{name}, seed {seed}", f"{run.metrics[-1]['frames']:,} frames")
            against(run.left, "  it wins", *LADDER[1:], "master")


def speed(args: argparse.Namespace) -> None:
    recipe = {"config": EXAMPLES / "self_play.toml", "seconds": 4}
    rows = defaultdict(list)
    for _ in range(7):
        before = matrix_rate()
        alone = bare_run(workers=1, **recipe)
        numpy_rate, pair = (before + matrix_rate()) / 2, bare_run(workers=2, **recipe)
        player, frames_per_s = alone.left, alone.frames / alone.seconds
        flops = flops_per_decision(player) * player.decisions / alone.seconds
        rows["M frames/s on one worker"].append(frames_per_s / 1e6)
        rows["share of numpy's rate"].append(flops / numpy_rate)
        rows["two workers against one"].append(pair.frames / pair.seconds / frames_per_s)
    for name, values in rows.items():
        report(name, f"{median(values):.2f} ({min(values):.2f} to {max(values):.2f})")


def defaults(args: argparse.Namespace) -> None:
    for name in ("ppo", "ac", "vpg"):
        for seed in args.seeds:
            run = bare_run(name, "self", seconds=60, seed=seed, workers=args.workers)
            report(f"{name}, seed {seed}", f"{run.frames:,} frames")
            against(run.left, "  it wins", *LADDER[1:])


def worth(args: argparse.Namespace) -> None:
    learners = ["ac", *(f"ac:label={label},{options}" for label, options in UNDONE.items())]
    scoring = {"against": ["predictor", "planner"], "trials": 0, "seeds": 3, "seed": 21}
    print(compare(learners, right="self", seconds=60, workers=args.workers, **scoring))


def rivals(args: argparse.Namespace) -> None:
    settings = {"rival": plain("vpg", "es", "ga"), "seconds": args.seconds, "workers": args.workers}
    for seed in args.seeds:
        run = bare_run("ppo:preset=plain", "league", seed=seed, **settings)
        for name, learner in run.learners.items():
            against(
                learner,
                f"seed {seed}, {name}, {run.metrics[-1][f'{name}_frames']:,} frames",
                "tracker",
            )


def growth(args: argparse.Namespace) -> None:
    """With full pools, in one process."""
    for learners in (1, 2, 4, 8, 16):
        settings = {"rival": plain("ac") * (learners - 1), "frames_per_epoch": 64_000 * learners}
        run = bare_run("ac:preset=plain", "league:every=1", epochs=10, **settings)
        tracemalloc.start()
        bare_run(resume=run.path, epochs=11)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        nanoseconds = 1e9 / max(row["frames_per_s"] for row in run.metrics[7:10])
        report(f"{learners} learners", f"{nanoseconds:,.0f} ns a frame, {peak / 1e6:.0f} MB")


def attacks(victim: str, frames: float) -> None:
    """The champion, trained on against the victim, is an attacker that starts out skilled."""
    attackers = ["ac", "ppo", "champion:weights_only=true,lr=5e-4"]
    for attack in exploit(victim, attacker=attackers, frames=frames, workers=0).attacks:
        report(f"{attack.attacker} attacking {victim}", f"{attack.result.win_rate:.1%}")


def planner(args: argparse.Namespace) -> None:
    against("planner", "planner", "tracker", "predictor")
    seconds = seconds_of(lambda: match("planner", "predictor", points=1000))
    report("1,000 points against predictor", f"{seconds:.2f} s")


def champion(args: argparse.Namespace) -> None:
    against("champion", "champion", *LADDER[1:])
    attacks("champion", 3e7)


def master(args: argparse.Namespace) -> None:
    against("master", "master", *LADDER[1:], "champion", points=100_000, seed=101)
    against("master", "master", "solver", points=10_000, seed=101)
    for depth in range(1, 7):
        against("master", "master", f"solver:depth={depth}", points=400 if depth > 5 else 1000)
    for opponent in ("planner", "solver"):
        rate = error_rate("master", opponent, points=1000, seed=1)
        report(f"errors per flight against {opponent}", f"{rate:.1%}")


def main() -> None:
    each = defaults, worth, recipes, speed, rivals, growth, planner, champion, master
    parts = {one.__name__: one for one in each}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12])
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    args = parser.parse_args()
    with benchmark("Self-play"):
        parts[args.part](args)


if __name__ == "__main__":
    main()
