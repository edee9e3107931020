"""The solver, and what it says of the other players.

python benchmarks/solver.py depths      win rates and time at each depth, on one core
python benchmarks/solver.py proofs      10,000 points, in which no proven win should slip
python benchmarks/solver.py players     what a search wins against each, and its blunder rate
"""

import argparse
import time

from common import benchmark, report

from pongbox.arena import analyze, exploit
from pongbox.training import match

OPPONENTS = ["planner", "champion", "champion:sample=true", "predictor", "predictor:frameskip=3"]
OPPONENTS += ["tracker", "random", "solver:depth=1", "solver:depth=3", "solver:depth=4"]


def depths() -> None:
    match("solver", "planner", points=2)  # compiles
    for depth in range(1, 7):
        spec, points = f"solver:depth={depth}", 400 if depth > 5 else 1000
        started = time.process_time()
        rates = [
            match(spec, other, points=points, seed=1).win_rate for other in ("planner", "champion")
        ]
        cost = 1e3 * (time.process_time() - started) / (2 * points)
        before = (
            match(spec, f"solver:depth={depth - 1}", points=points, seed=1) if depth > 1 else None
        )
        step = (
            "{:.1%} ({:.0%} to {:.0%})".format(before.win_rate, *before.interval) if before else ""
        )
        print(f"| {depth} | {rates[0]:.1%} | {rates[1]:.1%} | {step} | {cost:.1f} |", flush=True)


def proofs() -> None:
    proven = lost = 0
    for opponent in OPPONENTS:
        for point in analyze("solver", opponent, points=1000, depth=5, seed=1).points:
            was_proven = bool((point.verdicts > 0).any())
            proven, lost = proven + was_proven, lost + (was_proven and point.trace.result != 1)
    report("points proven won, of 10,000", f"{proven:,}")
    report("of those, not won", str(lost))


def players() -> None:
    for victim in ("tracker", "predictor", "planner", "champion"):
        started = time.process_time()
        found = exploit(victim, attacker=["solver", "simulation"], seed=1)
        rates = " | ".join(f"{attack.result.win_rate:.1%}" for attack in found.attacks)
        seconds = time.process_time() - started
        blunders = analyze(victim, "planner", points=1000, seed=1).blunder_rate
        print(f"| `{victim}` | {rates} | {seconds:.0f} s | {blunders:.1%} |", flush=True)


def main() -> None:
    parts = {"depths": depths, "proofs": proofs, "players": players}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=list(parts))
    with benchmark("Solver"):
        parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()
