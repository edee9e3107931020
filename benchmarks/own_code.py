"""What an auxiliary head gains: examples/auxiliary_head.py with its loss on, against off.

python benchmarks/own_code.py
"""

from pathlib import Path

from common import bare_run, benchmark, spread_of

from pongbox.training import match

EXAMPLE = Path(__file__).parent.parent.absolute() / "examples/auxiliary_head.py"
SEEDS, FRAMES, OPPONENT = range(11, 16), 10_000_000, "predictor"


def main() -> None:
    with benchmark("The auxiliary head"):
        for weight in (0, 1):
            spec = f"{EXAMPLE}:model={EXAMPLE},arrival_weight={weight}"
            runs = [bare_run(spec, OPPONENT, seed=seed, frames=FRAMES, workers=0) for seed in SEEDS]
            rates = [match(run.left, OPPONENT, points=4000, seed=1).win_rate for run in runs]
            print(f"| {weight} | {spread_of(rates)} |", flush=True)


if __name__ == "__main__":
    main()
