"""Judging points as a chess engine would.

A *blunder* is a frame on which a player had an action that kept a proven win, or that avoided a
proven loss, whatever the opponent did, and took another that gave it up. A wrong guess is none.
"""

import itertools
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from ...engine.traces import Trace
from ...pong_env.solving.judge import AT_ONCE, Judge
from ...utils.statistics.intervals import Z, wilson
from .chances import Chances, chance_statistics, chances_of, has_estimate

# Each group of rally lengths, and the number of returns at which it starts.
RALLY_LENGTHS = {"0–3": 0, "4–5": 4, "6–7": 6, "8–9": 8, "10–11": 10, "12+": 12}


class Blunder(NamedTuple):
    frame: int
    returns: int  # how many returns the point has had so far
    kind: Literal["attack", "defence"]  # it gave up a proven win, or walked into a proven loss
    better: int  # the action that would have held
    before: int  # the verdict that it could have made sure of
    after: int  # the worst that it came to in that flight

    @property
    def severity(self) -> tuple[int, int]:
        """Rank a blunder. A win turned into a loss is worst, and then one near the point's end."""
        return (self.before > 0) + (self.after < 0), max(self.before, -self.after)


class JudgedPoint(NamedTuple):
    trace: Trace
    verdicts: np.ndarray  # int8 [frames]: after each frame, as `Judge.verdicts` gives them
    blunders: list[Blunder]  # the first in each flight
    win_held: bool  # whether a win that was proven with a return still to make ended in a win
    table: np.ndarray  # int8 [frames, 3, 3]: the verdict on every pair of moves
    chances: Chances | None  # the estimates, under rules that have them

    @property
    def contacts(self) -> np.ndarray:
        """The rows of `trace.obs` at which a flight ends."""
        return np.append(
            np.flatnonzero(np.diff(np.sign(self.trace.obs[:-1, 2]))) + 1, len(self.verdicts)
        )


def judge_point(point: Trace, judge: Judge) -> JudgedPoint:
    frames = np.arange(len(point.actions))
    table = judge.verdicts(point.obs[:-1], frames, np.zeros_like(frames), point.physics.speed_up)
    after = table[frames, *point.moves.T]
    # the verdict that each own action makes sure of, whatever the opponent does
    sure = table.min(axis=2)
    best = sure.max(axis=1)
    thrown, fallen = (best > 0) & (after <= 0), (best >= 0) & (after < 0)
    returns = np.cumsum(np.diff(np.sign(point.obs[:-1, 2]), prepend=np.sign(point.obs[0, 2])) != 0)
    blunders = []
    for flight in np.unique(returns[thrown | fallen]).tolist():
        errors = np.flatnonzero((thrown | fallen) & (returns == flight))
        frame, better = int(errors[0]), int(sure[errors[0]].argmax())
        kind = "attack" if thrown[frame] else "defence"
        blunders.append(
            Blunder(frame, flight, kind, better, int(best[frame]), int(after[errors].min()))
        )
    since = frames > max(np.flatnonzero(thrown), default=-1)
    held = point.result == 1 and bool((since & (best > 0) & (best < AT_ONCE)).any())
    chances = chances_of(point, table) if has_estimate(judge.rules) else None
    return JudgedPoint(point, after, blunders, held, table, chances)


def statistics_of(points: Sequence[JudgedPoint]) -> dict[str, Any]:
    flights = np.array([len(point.contacts) for point in points])
    counts = np.array([len(point.blunders) for point in points])
    blunders, rate = (
        [one for point in points for one in point.blunders],
        counts.sum() / flights.sum(),
    )
    # The flights of one point are not independent, so the error is that of a ratio over points.
    error = np.sqrt(np.square(counts - rate * flights).sum()) / flights.sum()
    low, high = wilson(counts.sum(), flights.sum())
    bounds = max(min(low, rate - Z * error), 0), min(max(high, rate + Z * error), 1)
    starts = [*RALLY_LENGTHS.values(), int(flights.max()) + max(RALLY_LENGTHS.values())]
    by_length = [
        {"returns": name}
        | _split(
            [one for one in blunders if start <= one.returns < end],
            int((flights.clip(start, end) - start).sum()),
        )
        for name, (start, end) in zip(RALLY_LENGTHS, itertools.pairwise(starts), strict=True)
    ]
    estimated = [(point.trace, point.chances) for point in points if point.chances]
    return _split(blunders, int(flights.sum())) | {
        "interval": [float(bound) for bound in bounds],
        "points": len(points),
        "win_rate": fmean(point.trace.result == 1 for point in points),
        "wins_held": sum(point.win_held for point in points),
        "wins_thrown_away": sum(one.kind == "attack" for one in blunders),
        "by_rally_length": by_length,
        "estimates": chance_statistics(estimated) if estimated else None,
    }


def _split(blunders: list[Blunder], flights: int) -> dict[str, Any]:
    attack = sum(one.kind == "attack" for one in blunders)
    counts = {
        "flights": flights,
        "blunders": len(blunders),
        "attack": attack,
        "defence": len(blunders) - attack,
    }
    return {"blunder_rate": len(blunders) / flights if flights else None} | counts
