"""Self-play and the top of the ladder.

python benchmarks/self_play.py league [--seconds 600]   ppo in a league, with no scripted opponent
python benchmarks/self_play.py schemes [--frames 3e7]   four schemes at equal frames, three seeds
python benchmarks/self_play.py planner                  its win rates and speed
python benchmarks/self_play.py champion                 its win rates and exploitability
"""

import argparse
from statistics import fmean, median

from common import bare_run, benchmark, report, seconds_of

from pongbox.arena import exploit
from pongbox.engine.matches import LADDER
from pongbox.training import match

SCHEMES = {
    "fixed (tracker)": {"right": "tracker"},
    "self": {"right": "self"},
    "league": {"right": "league:every=4"},
    "bursts": {"right": "ppo", "burst": 4},
}


def against(player: object, name: str, *opponents: str) -> None:
    for opponent in opponents:
        won = match(player, opponent, points=4000, seed=1).win_rate
        report(f"{name} against {opponent}", f"{won:.1%}")


def schemes(frames: float) -> None:
    for name, settings in SCHEMES.items():
        rows = []
        for seed in (1, 2, 3):
            player = bare_run("ppo", frames=frames, seed=seed, workers=0, **settings).left
            ladder = [match(player, rung, points=1000, seed=seed).win_rate for rung in LADDER]
            attack = exploit(player, attacker=["ppo"], frames=frames / 2, seed=seed, workers=0)
            rows.append([*ladder, fmean(ladder), attack.result.win_rate])
        columns = zip((*LADDER, "strength", "exploit"), zip(*rows, strict=True), strict=True)
        print(
            name,
            *(f"{c} {median(v):.0%} ({min(v):.0%}-{max(v):.0%})" for c, v in columns),
            sep="; ",
            flush=True,
        )


def attacks(victim: str, frames: float) -> None:
    """The champion, trained on against the victim, is an attacker that starts out skilled."""
    attackers = ["ac", "ppo", "champion:weights_only=true,lr=5e-4"]
    for attack in exploit(victim, attacker=attackers, frames=frames, workers=0).attacks:
        report(f"{attack.attacker} attacking {victim}", f"{attack.result.win_rate:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["league", "schemes", "planner", "champion"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--frames", type=float, default=3e7)
    args = parser.parse_args()
    with benchmark("Self-play"):
        if args.part == "league":
            run = bare_run("ppo", "league", seconds=args.seconds, seed=1, workers=0)
            against(run.left, "league", *LADDER[1:])
        elif args.part == "schemes":
            schemes(args.frames)
        elif args.part == "planner":
            against("planner", "planner", "tracker", "predictor")
            seconds = seconds_of(lambda: match("planner", "predictor", points=1000))
            report("1,000 points against predictor", f"{seconds:.2f} s")
            attacks("planner", args.frames)
        else:
            against("champion", "champion", *LADDER[1:])
            attacks("champion", args.frames)


if __name__ == "__main__":
    main()
