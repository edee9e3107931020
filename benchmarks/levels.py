"""The points that a stand-in for a person wins against each level of `pongbox play`.

python benchmarks/levels.py
"""

from common import benchmark, report

from pongbox import match

# It sees where the ball will arrive, a little unsteadily, 8 frames late: 0.27 s at 30 frames/s.
STAND_IN = "predictor:delay=8,noise=0.01"


def main() -> None:
    with benchmark("The levels"):
        for level in ("easy", "medium", "hard", "champion"):
            report(level, f"{match(STAND_IN, level, points=20_000, seed=101).win_rate:.1%}")


if __name__ == "__main__":
    main()
