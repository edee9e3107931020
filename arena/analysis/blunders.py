"""Judging points as a chess engine would.

A *blunder* is a decision at which a player had an action that kept a proven win, or that avoided a
proven loss, and chose another that gave it up. A wrong guess is none. Nor is an error that no
action would have avoided, because a frameskip holds it too long, or that a sticky paddle made.
"""

import itertools
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from ...engine.traces import Trace
from ...pong_env.court import DRAWN, LEFT_WON, LIVE, Court
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.state_vector import in_pixels
from ...pong_env.observations.view import View
from ...pong_env.solving.judge import AT_ONCE, Judge
from ...utils.statistics.intervals import Z, wilson
from .chances import Chances, chance_statistics, chances_of, has_estimate

# Each group of rally lengths, and the number of returns at which it starts.
RALLY_LENGTHS = {"0–3": 0, "4–5": 4, "6–7": 6, "8–9": 8, "10–11": 10, "12+": 12}

# The kinds of blunder, each with what a player that usually makes it does.
MISTAKES = {
    "miss": "misses a ball that it could have reached",
    "weak_return": "returns the ball so that the opponent gets a winning shot",
    "wrong_wait": "waits in the wrong place, which leaves the opponent a winning shot",
    "shot_passed_up": "returns the ball without taking a winning shot that it had",
    "chance_not_awaited": "waits where it cannot take the winning shot that is coming",
}


class Blunder(NamedTuple):
    frame: int  # that of the decision
    returns: int  # how many returns the point has had so far
    kind: Literal["attack", "defence"]  # it gave up a proven win, or walked into a proven loss
    verdicts: list[int]  # what each action leads to, if it is held until the next decision
    after: int  # the verdict on the action that it chose
    was_receiving: bool
    held: int  # the frames for which that action was held

    @property
    def better(self) -> int:
        """The action that would have held."""
        return int(np.argmax(self.verdicts))

    @property
    def before(self) -> int:
        """The verdict that it could have had."""
        return max(self.verdicts)

    @property
    def mistake(self) -> str:
        """Its key in MISTAKES."""
        if self.after == -AT_ONCE:
            return "miss"
        if self.after < 0:
            return "weak_return" if self.was_receiving else "wrong_wait"
        return "shot_passed_up" if self.was_receiving else "chance_not_awaited"

    @property
    def severity(self) -> int:
        """A win turned into a loss is worst, then a loss, and then a win given up.

        Among those, one near the point's end is worse.
        """
        swing = (self.kind == "attack") + 2 * (self.after < 0)
        return swing * AT_ONCE + max(self.before, -self.after)


class JudgedPoint(NamedTuple):
    trace: Trace
    verdicts: np.ndarray  # int8 [frames]: after each frame, as `Judge.verdicts` gives them
    blunders: list[Blunder]  # for each flight, its first into a loss, or else its first
    unavoidable: int  # the flights without a blunder that had an error which was no decision
    win_held: bool  # whether a win that was proven with a return still to make ended in a win
    table: np.ndarray  # int8 [frames, 3, 3]: the verdict on every pair of moves
    chances: Chances | None  # the estimates, under rules that have them

    def clarity(self, blunder: Blunder) -> int:
        """Rank a blunder as an example. The clearest cost the point, and were its last."""
        was_punished = self.trace.result == -1
        return blunder.severity + 100 * was_punished * (1 + (blunder is self.blunders[-1]))

    @property
    def contacts(self) -> np.ndarray:
        """The rows of `trace.obs` at which a flight ends."""
        return np.cumsum(np.bincount(self.trace.flights))


def _verdicts_if_held(point: Trace, judge: Judge, start: int, frameskip: int) -> np.ndarray:
    """Return the worst verdict that each action leads to if it is held from a frame.

    The opponent moves as it did, and also straight to each place that it can reach meanwhile.
    """
    steps = np.tri(frameskip, frameskip - 1, -1, int)
    played = np.pad(point.moves[start:, 1], (0, frameskip))[: frameskip - 1]
    replies = np.vstack([played, steps, 2 * steps[1:]]).repeat(3, axis=0)  # 1 is up, and 2 down
    court = Court(len(replies), 0, judge.rules.seen_from(point.serve.side))
    games, seen = court.serve(), in_pixels(point.obs[[start]]).T
    court.ball[:], court.paddles[:], court.ages[:] = seen[:4], seen[4:], start
    court.speed_ups[:], court.actions[0] = point.physics.speed_up, games % 3
    for moves in replies.T:
        court.actions[1] = moves
        court.advance(1)
    obs = Observer(0).observe(court, View())
    table = judge.verdicts(obs, court.ages, np.zeros(len(obs), int), point.physics.speed_up)
    ends = [court.status == end for end in (LIVE, LEFT_WON, DRAWN)]
    verdicts = np.select(ends, [table[games, games % 3].min(axis=1), AT_ONCE, 0], -AT_ONCE)
    return verdicts.reshape(-1, 3).min(axis=0)


def judge_point(point: Trace, judge: Judge, frameskip: int = 1) -> JudgedPoint:
    frames = np.arange(len(point.actions))
    table = judge.verdicts(point.obs[:-1], frames, np.zeros_like(frames), point.physics.speed_up)
    after = table[frames, *point.moves.T]
    # the verdict that each own action makes sure of, whatever the opponent does
    sure = table.min(axis=2)
    best = sure.max(axis=1)
    thrown, fallen = (best > 0) & (after <= 0), (best >= 0) & (after < 0)
    returns = point.flights
    errors, blunders = np.flatnonzero(thrown | fallen), dict[int, Blunder]()
    for start, group in itertools.groupby(errors.tolist(), lambda frame: frame - frame % frameskip):
        own = list(group)
        flight = int(returns[own[0]])
        if flight in blunders and blunders[flight].after < 0:
            continue
        held = sure[start] if frameskip == 1 else _verdicts_if_held(point, judge, start, frameskip)
        chosen = int(held[point.actions[start]])
        if flight in blunders and chosen >= 0:
            continue
        is_attack = thrown[own].any() and held.max() > 0 >= chosen
        if is_attack or (fallen[own].any() and held.max() >= 0 > chosen):
            kind, receives = "attack" if is_attack else "defence", bool(point.obs[own[0], 2] < 0)
            blunders[flight] = Blunder(
                start, flight, kind, held.tolist(), chosen, receives, frameskip
            )
    unavoidable = len({*returns[errors].tolist()} - blunders.keys())
    since = frames > max(np.flatnonzero(thrown), default=-1)
    is_held = point.result == 1 and bool((since & (best > 0) & (best < AT_ONCE)).any())
    chances = chances_of(point, table) if has_estimate(judge.rules) else None
    return JudgedPoint(point, after, [*blunders.values()], unavoidable, is_held, table, chances)


def statistics_of(points: Sequence[JudgedPoint]) -> dict[str, Any]:
    flights = np.array([len(point.contacts) for point in points])
    counts = np.array([len(point.blunders) for point in points])
    blunders = [one for point in points for one in point.blunders]
    rate = counts.sum() / flights.sum()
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
        "unavoidable": sum(point.unavoidable for point in points),
        "mistakes": {name: sum(one.mistake == name for one in blunders) for name in MISTAKES},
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
