"""Scores in Atari's Pong: the recipes, and the state recipe with each of its parts taken away.

python benchmarks/atari.py [NAME ...] [--seeds 1 2 3] [--games 20]
"""

import argparse
import tomllib
from pathlib import Path
from statistics import median
from typing import Any

from common import bare_run, benchmark

from pongbox import atari

EXAMPLES = Path(__file__).parent.parent.absolute() / "examples"


def recipe(name: str, **left_out: list[str]) -> dict[str, Any]:
    """Return a recipe's settings, without the keys named for each of its tables."""
    settings = tomllib.loads((EXAMPLES / f"{name}.toml").read_text("utf-8"))
    for table, keys in left_out.items():
        settings[table] = {key: one for key, one in settings[table].items() if key not in keys}
    return settings


def at_the_middle_of_each_range(settings: dict[str, Any]) -> dict[str, Any]:
    ends = {key: [*map(float, str(one).split(".."))] for key, one in settings["rules"].items()}
    return settings | {"rules": {key: sum(both) / len(both) for key, both in ends.items()}}


RUNS = {
    "master": None,
    "default": {},
    "recipe": recipe("atari"),
    "pixels": recipe("atari_pixels"),
    "no-handicaps": recipe("atari", left=["sticky"], right=["noise"]),
    "no-ranges": at_the_middle_of_each_range(recipe("atari")),
    "no-coasting": recipe("atari", rules=["paddle_inertia"]),
    "standard-paddles": recipe(
        "atari", rules=["left_paddle_speed", "right_paddle_speed", "paddle_height"]
    ),
    "standard-ball": recipe("atari", rules=["speed_up", "slope_kept", "bend", "top_slope"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RUNS), help=", ".join(RUNS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--games", type=int, default=20)
    parser.add_argument("--max-frames", type=int, default=108_000)
    args = parser.parse_args()
    with benchmark("Atari"):
        for name in args.names:
            scores, seconds = [], 0.0
            for seed in args.seeds:
                settings = RUNS[name]
                run = (
                    None
                    if settings is None
                    else bare_run(**settings | {"seed": seed, "workers": 0})
                )
                games = {"games": args.games, "max_frames": args.max_frames}
                result = atari(run or name, seed=seed, quiet=True, **games)
                scores.append(result.mean_score)
                seconds = max(seconds, run.seconds if run else 0)
            each = ", ".join(f"{score:+.1f}" for score in scores)
            print(f"| {name} | {median(scores):+.1f} | {each} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
