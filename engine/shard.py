"""A fixed share of a run's games. What it does never depends on where it runs."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..players.core.experience import Experience
from ..players.core.lineup import Lineup
from ..players.core.policy import Policy
from ..pong_env.court import LIVE, Court
from ..pong_env.points import Points
from ..pong_env.rules import Rules
from ..utils.storage.saved_parts import Tree, check_keys
from .loop import Loop


class Change(NamedTuple):
    """A new lineup, without the policies that the shard already has."""

    lineup: Lineup
    kept: tuple[int, ...]
    keeps_teacher: bool

    @classmethod
    def between(cls, old: Lineup | None, new: Lineup) -> "Change | None":
        if old is new:
            return None
        had = old.policies if old else {}
        kept = tuple(key for key, policy in new.policies.items() if had.get(key) is policy)
        fresh = {key: policy for key, policy in new.policies.items() if key not in kept}
        keeps_teacher = bool(old and new.teacher and old.teacher is new.teacher)
        teacher = None if keeps_teacher else new.teacher
        return cls(dataclasses.replace(new, policies=fresh, teacher=teacher), kept, keeps_teacher)

    def applied(self, old: Lineup) -> Lineup:
        if not self.kept and not self.keeps_teacher:
            return self.lineup
        teacher = old.teacher if self.keeps_teacher else self.lineup.teacher
        policies = {**self.lineup.policies, **{key: old.policies[key] for key in self.kept}}
        return dataclasses.replace(
            self.lineup, policies=dict(sorted(policies.items())), teacher=teacher
        )


class Report(NamedTuple):
    """What a shard reports of a round of play."""

    frames: int
    decisions: list[int]  # by side
    totals: "Totals"
    members_played: list[int]  # for each side's population: this generation's finished points
    against: dict[int, tuple[float, int]]  # left's total score and points, by right's owner
    finished: bool
    variant_paid: bool


class Totals(NamedTuple):
    """Sums over some finished points."""

    left_wins: int = 0
    right_wins: int = 0
    draws: int = 0
    frames: int = 0
    left_hits: int = 0
    right_hits: int = 0
    left_bonus: float = 0.0  # what a variant's code has added to the rewards
    right_bonus: float = 0.0

    @classmethod
    def of(cls, points: Points) -> "Totals":
        ends = map(np.count_nonzero, (points.won(0), points.won(1), points.drawn))
        sums = (array.sum() for array in (points.frames, points.hits(0), points.hits(1)))
        bonuses = (float(points.bonus(side).sum(dtype=float)) for side in (0, 1))
        numbers: list[Any] = [*map(int, (*ends, *sums)), *bonuses]
        return cls(*numbers)

    @property
    def points(self) -> int:
        return self.left_wins + self.right_wins + self.draws

    def plus(self, other: "Totals") -> "Totals":
        sums: list[Any] = [*map(operator.add, self, other)]
        return Totals(*sums)


class Shard:
    def __init__(
        self, index: int, games: range, total: int, seed: int, rules: Rules, period: int
    ) -> None:
        self.index, self.seed = index, seed
        self.loop = Loop(Court(len(games), seed, rules, games.start), period)
        for side in self.loop.sides:
            side.total_games = total
        self.points_are_limited = False
        self.rollouts: list[ShardRollout | None] = [None, None]

    def limit_points(self, points: int | None, offset: int = 0) -> None:
        """Let the whole run start just `points` more, dealt round the games from `offset`."""
        court, total = self.loop.court, self.loop.sides[0].total_games
        self.points_are_limited = points is not None
        if points is not None:
            place = (court.first + np.arange(court.games) - offset) % total
            court.limit_serves(points // total + (place < points % total))

    def play(self, changes: list[Change | None], until: int) -> Report:
        loop, court, sides = self.loop, self.loop.court, self.loop.sides
        self.rollouts = [None, None]
        pairs = zip(sides, changes, strict=True)
        loop.seat(
            *(change.applied(side.lineup) if change else side.lineup for side, change in pairs)
        )
        if not self.points_are_limited:
            court.limit_serves(self._serves_wanted())
        loop.run(until)
        points = court.take_points()
        for side in sides:
            side.score(points)
        frames, *decisions = court.take_counts().tolist()
        return Report(
            frames,
            decisions,
            Totals.of(points),
            [int(side.statistics.points.sum()) if side.lineup.trials else 0 for side in sides],
            _by_opponent(points) if sides[1].lineup.odds else {},
            self.points_are_limited and loop.is_finished(),
            points.variant_paid,
        )

    def _serves_wanted(self) -> np.ndarray | None:
        """Return how many points each game may start.

        When only populations learn, a game without trials waits.
        """
        wanted = [side.trials_left() for side in self.loop.sides if side.lineup.is_learning]
        if not wanted or any(left is None for left in wanted):
            return None
        return np.max(np.array(wanted), axis=0)

    def work(self, sides: list[int], function: Callable[..., Any], args: tuple) -> list[Any]:
        """Call `function(rollout, *args)` for each of these sides that has experience."""
        results = []
        for side in sides:
            rollout = self.rollouts[side] = self.rollouts[side] or ShardRollout(self, side)
            if rollout.recorded is not None or rollout.statistics.points.any():
                results.append(function(rollout, *args))
        return results

    def release_opponents(self) -> None:
        """Free the right side's policies until the next `play`, which must bring a lineup."""
        self.loop.sides[1].take(Lineup({}))
        self.rollouts = [None, None]

    def start_afresh(self) -> None:
        """Drop the points in progress and their records, because the left player is new."""
        self.loop.court.abandon_points(slice(None))
        self.loop.sides[0].forget_points()

    def owners(self, side: int) -> list[int]:
        """Return the keys of the policies that are in the middle of a point."""
        court = self.loop.court
        return np.unique(court.owners[side][court.status == LIVE]).tolist()

    def to_tree(self) -> Tree:
        return {
            "tick": self.loop.tick,
            "points_are_limited": self.points_are_limited,
            "court": self.loop.court.to_tree(),
            "sides": [side.to_tree() for side in self.loop.sides],
        }

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, self.to_tree())
        self.loop.tick, self.points_are_limited = int(tree["tick"]), tree["points_are_limited"]
        self.loop.court.from_tree(tree["court"])
        for side, part in zip(self.loop.sides, tree["sides"], strict=True):
            side.from_tree(part)


def _by_opponent(points: Points) -> dict[int, tuple[float, int]]:
    keys, group, counts = np.unique(points.owners(1), return_inverse=True, return_counts=True)
    scores = np.bincount(group, points.score(0), len(keys))
    return dict(zip(keys.tolist(), zip(scores.tolist(), counts.tolist(), strict=True), strict=True))


class ShardRollout:
    """What one side of a shard has gathered since its learner last learnt."""

    def __init__(self, shard: Shard, side: int) -> None:
        self.index, self.notes = 2 * shard.index + side, {}
        self._shard, self._side = shard, side
        own = shard.loop.sides[side]
        self.statistics = own.statistics
        self.recorded = own.take_experience()

    @property
    def experience(self) -> Experience:
        assert self.recorded is not None
        return self.recorded

    def play_again(
        self, policy: Policy, serve_keys: np.ndarray, opponents: np.ndarray
    ) -> Experience:
        source, side = self._shard.loop, self._side
        faced = source.sides[1 - side].lineup
        usual = source.sides[side].lineup
        own = Lineup({0: policy}, record="points", reward=usual.reward, gamma=usual.gamma)
        lineups = [own, Lineup(faced.policies, faced.odds)]
        court = Court(len(serve_keys), self._shard.seed + source.tick, source.court.rules)
        loop = Loop(court, source.period)
        loop.seat(*(lineups[::-1] if side else lineups))
        court.limit_serves(1)
        court.use_serves(loop.serve(), serve_keys)
        still_there = np.isin(opponents, list(faced.policies))
        court.owners[1 - side][still_there] = opponents[still_there]
        loop.run()
        experience = loop.sides[side].take_experience()
        assert experience is not None
        return experience
