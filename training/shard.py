"""A fixed share of a run's games. What it does never depends on where it runs."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..players.experience import Experience
from ..players.policy import Lineup, Policy
from ..pong_env import kernels as k
from ..pong_env.court import Court, Points
from ..pong_env.rules import Rules
from ..utils.state import Stateful, capture, restore
from .loop import Loop
from .seat import Seat


class Change(NamedTuple):
    """A new lineup, without the policies that the shard already has."""

    lineup: Lineup
    kept: tuple[int, ...]

    @classmethod
    def between(cls, old: Lineup | None, new: Lineup) -> "Change | None":
        if old is new:
            return None
        had = old.policies if old else {}
        kept = tuple(key for key, policy in new.policies.items() if had.get(key) is policy)
        fresh = {key: policy for key, policy in new.policies.items() if key not in kept}
        return cls(dataclasses.replace(new, policies=fresh), kept)

    def applied(self, old: Lineup) -> Lineup:
        if not self.kept:
            return self.lineup
        policies = {**self.lineup.policies, **{key: old.policies[key] for key in self.kept}}
        return dataclasses.replace(self.lineup, policies=dict(sorted(policies.items())))


class Report(NamedTuple):
    """A round, in a few numbers."""

    counts: list[int]  # frames, left's decisions, right's decisions
    points: list[int]  # left's wins, right's wins, draws, their frames, left's hits, right's hits
    members_played: list[int]  # for each side's population: this generation's finished points
    against: dict[int, tuple[float, int]]  # left's total score and points, by right's owner
    finished: bool


class Shard(Stateful):
    rebuilt = ("index", "seed", "rollouts")

    def __init__(
        self, index: int, games: range, total: int, seed: int, rules: Rules, period: int
    ) -> None:
        self.index, self.seed = index, seed
        self.loop = Loop(Court(len(games), seed, rules, games.start), period)
        for seat in self.loop.seats:
            seat.total_games = total
        self.rationed = False  # whether the trainer has set how many points may start
        self.rollouts: list[ShardRollout | None] = [None, None]

    def ration(self, points: int | None, offset: int = 0) -> None:
        """Let the whole run start just `points` more, dealt round the games from `offset`."""
        court, total = self.loop.court, self.loop.seats[0].total_games
        self.rationed = points is not None
        if points is not None:
            place = (court.first + np.arange(court.games) - offset) % total
            court.limit_serves(points // total + (place < points % total))

    def play(self, changes: list[Change | None], until: int) -> Report:
        loop, court, seats = self.loop, self.loop.court, self.loop.seats
        self.rollouts = [None, None]
        pairs = zip(seats, changes, strict=True)
        loop.seat(
            *(change.applied(seat.lineup) if change else seat.lineup for seat, change in pairs)
        )
        if not self.rationed:
            court.limit_serves(self._serves_wanted())
        loop.run(until)
        points = court.take_points()
        for seat in seats:
            seat.score(points)
        statuses = np.bincount(points.log[:, k.STATUS], minlength=k.UNSERVED)[k.LEFT_WON :]
        return Report(
            court.take_counts().tolist(),
            statuses.tolist() + points.log[:, k.AGE : k.OWNER].sum(axis=0).tolist(),
            [int(seat.scores[1].sum()) if seat.lineup.fixtures else 0 for seat in seats],
            _by_opponent(points) if seats[1].lineup.odds else {},
            self.rationed and loop.is_finished(),
        )

    def _serves_wanted(self) -> np.ndarray | None:
        """When only populations are learning, a game with no fixture left waits for the next."""
        learning = [seat for seat in self.loop.seats if seat.lineup.is_learning]
        wanted = [seat.fixtures_left() for seat in learning]
        if not wanted or any(left is None for left in wanted):
            return None
        return np.max(np.array(wanted), axis=0)

    def work(self, sides: list[int], function: Callable[..., Any], args: tuple) -> list[Any]:
        """`function(rollout, *args)` for each of these sides that has anything to learn from."""
        results = []
        for side in sides:
            rollout = self.rollouts[side] = self.rollouts[side] or ShardRollout(self, side)
            if rollout.recorded is not None or rollout.scores[1].any():
                results.append(function(rollout, *args))
        return results

    def owners(self, side: int) -> list[int]:
        """The keys of the policies that are in the middle of a point."""
        counts = self.loop.court.counts
        return np.unique(counts[k.OWNER + side][counts[k.STATUS] == k.LIVE]).tolist()

    def state(self) -> dict[str, Any]:
        return capture(self)

    def load(self, state: dict[str, Any]) -> None:
        court = self.loop.court
        forms = [(array.shape, array.dtype) for array in (court.state, court.counts, court.keys)]
        for seat, saved in zip(self.loop.seats, state["loop"]["seats"], strict=True):
            for stack, _ in saved["eyes"]["cameras"].get("$pairs", []):
                seat.eyes.camera(court.games, stack)
        restore(self, state)
        if forms != [(a.shape, a.dtype) for a in (court.state, court.counts, court.keys)]:
            raise ValueError("its games are not the number that it states")


def _by_opponent(points: Points) -> dict[int, tuple[float, int]]:
    keys, group, counts = np.unique(points.owners(1), return_inverse=True, return_counts=True)
    scores = np.bincount(group, points.score(0), len(keys))
    return dict(zip(keys.tolist(), zip(scores.tolist(), counts.tolist(), strict=True), strict=True))


class ShardRollout:
    """What one seat of a shard has gathered since its learner last learnt."""

    def __init__(self, shard: Shard, side: int) -> None:
        self.index, self.notes = 2 * shard.index + side, {}
        self._shard, self._side = shard, side
        seat = shard.loop.seats[side]
        self.scores, self.recorded = seat.scores, _cut(seat)

    @property
    def experience(self) -> Experience:
        assert self.recorded is not None
        return self.recorded

    def replay(self, policy: Policy, tickets: np.ndarray, opponents: np.ndarray) -> Experience:
        source, side = self._shard.loop, self._side
        faced = source.seats[1 - side].lineup
        lineups = [Lineup({0: policy}, record="points"), Lineup(faced.policies, faced.odds)]
        court = Court(len(tickets), self._shard.seed + source.tick, source.court.rules)
        loop = Loop(court, source.period)
        loop.seat(*(lineups[::-1] if side else lineups))
        court.limit_serves(1)
        court.use_serves(loop.serve(), tickets)
        still_there = np.isin(opponents, list(faced.policies))
        court.counts[k.OWNER + 1 - side][still_there] = opponents[still_there]
        loop.run()
        experience = _cut(loop.seats[side])
        assert experience is not None
        return experience


def _cut(seat: Seat) -> Experience | None:
    if seat.lineup.record == "nothing":
        return None
    cut = seat.recorder.cut_points if seat.lineup.record == "points" else seat.recorder.cut
    return cut(seat.observe)
