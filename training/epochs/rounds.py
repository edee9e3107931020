"""Rounds: playing one host's games on their shards, and letting each learner learn when due."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...engine.parallel.worker_pool import WorkerPool
from ...engine.shard import Change, Report, Shard, Totals
from ...players.core.learner import Learner, Metrics, as_metrics
from ...players.core.lineup import Lineup
from ...utils.errors import Diverged
from ..planning.games import Games
from ..run_files.checkpoint import Counters
from ..schemes.scheme import Scheme

OPEN_ROUND, GENERATION_ROUND = 128, 1024  # ticks in a round when no rollout sets its length


@dataclass(frozen=True)
class RolloutsOnShards:
    """A learner's rollouts on some shards of the workers."""

    workers: WorkerPool
    sides: list[int]
    shards: range

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        by_shard = self.workers.on_shards(Shard.work, self.sides, function, args, only=self.shards)
        return [result for results in by_shard for result in results]

    def groups(self, most: int) -> list["RolloutsOnShards"]:
        """Split the shards into groups.

        Each takes shards from all over the run, and so from several workers.
        """
        count = max(min(most, len(self.shards) // 2), 1)
        return [dataclasses.replace(self, shards=self.shards[i::count]) for i in range(count)]


class Played(NamedTuple):
    """What came of a host's share of an epoch."""

    totals: Totals  # sums over the points that ended
    metrics: dict[str, list[Metrics]]  # the metrics of each update, by learner


class Rounds:
    def __init__(
        self, games: Games, scheme: Scheme, workers: WorkerPool, counters: Counters
    ) -> None:
        self.games, self.scheme, self.workers = games, scheme, workers
        self.counters, self.own = counters, counters.games[games.host]
        self._learning: dict[str, Learner] = {}
        # A player's lineup is made again only after it has changed, and only then sent again.
        self._lineups: dict[str, Lineup] = {}
        self._sent: Sequence[Lineup | None] = None, None

    def on_shards(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return self.workers.on_shards(function, *args, only=self.games.shards)

    def play_share(self, resting: Collection[str]) -> Played:
        """Play the host's share of an epoch."""
        learners = {
            name: one for name, one in self.scheme.learners.items() if name in self.games.players
        }
        self._learning = {name: one for name, one in learners.items() if name not in resting}
        for name in learners:
            self._lineups.pop(name, None)
        self._totals, self._metrics = Totals(), defaultdict(list)
        # Rivals carry what they have overplayed into the next epoch, so their shares hold.
        self.own.frames_owed = self.own.frames_owed * bool(self.scheme.rivals) + (
            self.games.frames or 0
        )
        if not self._is_long_enough():
            self.scheme.before_games(self.games.host)
            for name in self._play_rounds():
                self._learn(name)
            # Free the opponents' policies, so that a worker does not hold a copy of the league for
            # every learner.
            if self.scheme.rivals:
                self.on_shards(Shard.release_opponents)
                self._sent = self._sent[0], None
        return Played(self._totals, self._metrics)

    def start_afresh(self) -> None:
        self.on_shards(Shard.start_afresh)
        self.counters.unlearnt[self.games.host] = 0

    def _play_rounds(self) -> Iterator[str]:
        """Play round after round, and yield each learner whenever it is due to learn."""
        # Learning once per epoch needs whole points, so then only so many are served.
        once = [name for name, one in self._learning.items() if one.settings.update == "epoch"]
        if once and self.games.points:
            self.on_shards(Shard.limit_points, self.games.points, self.own.points)
        else:
            while not self._is_long_enough():
                yield from self._play_round()[0]
            if once:
                self.on_shards(Shard.limit_points, 0)
        if once:
            have_ended = False
            while not have_ended:
                due, have_ended = self._play_round()
                yield from due
            yield from once
            self.on_shards(Shard.limit_points, None)

    def _is_long_enough(self) -> bool:
        if self.games.points:
            return self._totals.points >= self.games.points
        return self.own.frames_owed <= 0

    def _play_round(self) -> tuple[list[str], bool]:
        """Play until some learner may be due. Return those, and whether all points have ended."""
        for name in self.games.players:
            if name not in self._lineups:
                self._lineups[name] = self._lineup(name)
        lineups, own = self.scheme.lineups(self.games.host, self._lineups), self.own
        intervals = {name: self._update_interval(name) for name in self._learning}
        lengths = [*filter(None, intervals.values())] or [self._open_round(lineups)]
        own.tick += min(length - own.tick % length for length in lengths)
        changes = [Change.between(*pair) for pair in zip(self._sent, lineups, strict=True)]
        self._sent = lineups
        reports = self.on_shards(Shard.play, changes, own.tick)
        for report in reports:
            self._count(report)
        due = []
        for name, interval in intervals.items():
            if (trials := self._lineups[name].trials) and trials.total:
                sides = self._sides_of(name)
                played = sum(report.members_played[side] for report in reports for side in sides)
                if played == trials.total * len(sides):
                    due.append(name)
            elif interval and own.tick % interval == 0:
                due.append(name)
        return due, all(report.finished for report in reports)

    def _lineup(self, name: str) -> Lineup:
        entrant = self.scheme.entrants[name]
        if learner := entrant.learner:
            lineup = learner.lineup(self.games.count)
            if (is_learning := name in self._learning) or lineup.trials:
                own = {
                    "reward": learner.own_reward,
                    "gamma": learner.settings.discount_per_decision,
                }
                return dataclasses.replace(lineup, resting=not is_learning, **own)
        return Lineup.of(entrant.frozen_policy())

    def _update_interval(self, name: str) -> int | None:
        """Return the ticks between a learner's rollouts, if it has rollouts of a fixed length."""
        settings, trials = self._learning[name].settings, self._lineups[name].trials
        if trials and trials.window:
            return math.ceil(trials.window / self.games.period) * self.games.period
        if self._lineups[name].record == "nothing" or settings.update == "epoch":
            return None
        return settings.rollout_steps and settings.frameskip * settings.rollout_steps

    def _open_round(self, lineups: Sequence[Lineup]) -> int:
        learning = [lineup.trials for lineup in lineups if lineup.is_learning]
        generations = learning and all(trials and trials.total for trials in learning)
        ticks = GENERATION_ROUND if generations else OPEN_ROUND
        if self.games.frames and self.games.is_tight:
            ticks = min(ticks, math.ceil(self.games.frames / self.games.count))
        return math.ceil(ticks / self.games.period) * self.games.period

    def _sides_of(self, name: str) -> list[int]:
        return self.scheme.sides_of(name, self._lineups[name])

    def _count(self, report: Report) -> None:
        for counters in (self.counters, self.own):
            counters.frames += report.frames
            counters.points += report.totals.points
        self.own.frames_owed -= report.frames * bool(self.games.frames)
        self._totals = self._totals.plus(report.totals)
        self.counters.variant_paid |= report.variant_paid
        for side, decisions in enumerate(report.decisions):
            self.own.decisions[side] += decisions
        for name in self._learning:
            self.counters.unlearnt[name] += sum(report.decisions[i] for i in self._sides_of(name))
        self.scheme.record(self.games.host, report.against)

    def _learn(self, name: str) -> None:
        learner = self._learning[name]
        # The learner's clock moves only here, so that its policy stays the same until it has
        # learnt.
        learner.decisions += self.counters.unlearnt[name]
        self.counters.unlearnt[name] = 0
        rollouts = RolloutsOnShards(self.workers, self._sides_of(name), self.games.shards)
        with np.errstate(all="ignore"):
            metrics = as_metrics(learner.update(rollouts, self.games.count))
        for metric, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(f"The {name} player's {metric} became {value}")
        self._metrics[name].append(metrics)
        del self._lineups[name]
