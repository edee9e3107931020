"""The speed of training with each handicap on, as a share of the speed with none, on one core.

python benchmarks/handicaps.py
"""

from statistics import median

from common import bare_run, benchmark

HANDICAPS = "delay=4", "hide=opponent", "noise=0.05", "flicker=0.1", "stack=4", "sticky=0.25"
PLAYERS = {"ac:obs=state": 3_000_000, "ac:obs=pixels": 700_000}  # and the frames of one run
ROUNDS = 5


def speed(spec: str, frames: int) -> float:
    run = bare_run(spec, frames=frames, frames_per_epoch=frames)
    return run.frames / run.seconds


def share_kept(player: str, handicap: str) -> float:
    """Each run is next to its own baseline, since the machine's speed drifts."""
    frames = PLAYERS[player]
    return median(
        speed(f"{player},{handicap}", frames) / speed(player, frames) for _ in range(ROUNDS)
    )


def main() -> None:
    with benchmark("Handicaps"):
        for handicap in HANDICAPS:
            shares = " | ".join(f"{share_kept(player, handicap):.0%}" for player in PLAYERS)
            print(f"| `{handicap}` | {shares} |", flush=True)


if __name__ == "__main__":
    main()
