"""The points that a stand-in for a person wins against each level of `pongbox play`.

python benchmarks/levels.py
"""

from common import benchmark, report

from pongbox import match
from pongbox.players.scripted import STAND_IN


def main() -> None:
    with benchmark("The levels"):
        for level in ("easy", "medium", "hard", "champion"):
            report(level, f"{match(STAND_IN, level, points=20_000, seed=101).win_rate:.1%}")


if __name__ == "__main__":
    main()
