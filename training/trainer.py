"""Rounds and epochs: playing on the shards, and letting each learner learn when it is due."""

import copy
import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.parallel.worker_pool import WorkerPool, shares
from ..engine.shard import Change, Report, Shard, Totals
from ..players.core.learner import Learner, as_metrics
from ..players.core.lineup import Lineup
from ..utils.declared import Tree, to_tree
from ..utils.errors import note, reading
from ..utils.metrics_log import Row
from .divergence import Diverged, finite_weights, has_diverged
from .epoch_row import column_for, epoch_row
from .plan import Plan, serve_period
from .saving import Counters
from .schedules import learning_sides

OPEN_ROUND, GENERATION_ROUND = 128, 1024  # ticks in a round when no rollout sets its length


def make_shards(plan: Plan) -> list[Shard]:
    config, period, source = plan.config, serve_period(plan), plan.source
    games, seed = config.games or 0, config.seed
    if source:  # a fork that serves anew does not repeat the serves with which its parent began
        seed = source.games_seed if plan.keeps_games else seed + source.counters.frames
    shards = [
        Shard(index, share, games, seed, plan.rules, period)
        for index, share in enumerate(shares(games, config.shards or 1))
    ]
    if source and plan.keeps_games:
        with reading(source.path):
            for shard, tree in zip(shards, source.shards, strict=True):
                shard.from_tree(tree)
    return shards


@dataclass(frozen=True)
class PooledRollouts:
    """A learner's rollouts on some shards of a worker pool."""

    pool: WorkerPool
    sides: list[int]
    shards: range

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        by_shard = self.pool.map(Shard.work, self.sides, function, args, only=self.shards)
        return [result for results in by_shard for result in results]

    def groups(self, most: int) -> list["PooledRollouts"]:
        """Each takes shards from all over the run, and so from several workers."""
        count = max(min(most, len(self.shards) // 2), 1)
        return [dataclasses.replace(self, shards=self.shards[i::count]) for i in range(count)]


class Trainer:
    def __init__(self, plan: Plan, pool: WorkerPool, games_seed: int) -> None:
        self.plan, self.config, self.scheme = plan, plan.config, plan.scheme
        self.pool, self.games_seed, self.period = pool, games_seed, serve_period(plan)
        self.games, self.learners = plan.config.games or 0, plan.scheme.learners
        self.counters = copy.deepcopy(plan.source.counters) if plan.source else Counters()
        self.counters.tick *= plan.keeps_games
        unlearnt = self.counters.unlearnt
        self.counters.unlearnt = {name: unlearnt.get(name, 0) for name in self.scheme.entrants}
        self._learning: dict[str, Learner] = {}
        self._weights = {name: finite_weights(one) for name, one in self.learners.items()}
        self._renamed: set[tuple[str, str]] = set()
        # A player's lineup is made again only after it has changed, and only then sent again.
        self._lineups: dict[str, Lineup] = {}
        self._sent: Sequence[Lineup | None] = None, None

    def to_tree(self) -> Tree:
        return {
            "counters": to_tree(self.counters),
            "games_seed": self.games_seed,
            "shards": self.pool.map(Shard.to_tree),
        }

    def play_epoch(self) -> Row:
        """Returns the epoch's row of metrics."""
        config, counters = self.config, self.counters
        turns = learning_sides(
            counters.epoch, config.burst, config.burst_growth, config.left_only_from
        )
        resting = {name for name, turn in zip(self.scheme.names, turns, strict=True) if not turn}
        self._learning = {name: one for name, one in self.learners.items() if name not in resting}
        for name in self.learners:
            self._lineups.pop(name, None)
        self._totals, self._metrics = Totals(), defaultdict(list)

        # Learning once per epoch needs whole points, so then only so many are served.
        once = [name for name, one in self._learning.items() if one.settings.update == "epoch"]
        start = counters.frames
        if once and config.episodes_per_epoch:
            self.pool.map(Shard.limit_points, config.episodes_per_epoch, counters.points)
        else:
            self._play_round()
            while not self._is_long_enough(counters.frames - start):
                self._play_round()
            if once:
                self.pool.map(Shard.limit_points, 0)
        if once:
            while not all(report.finished for report in self._play_round()):
                pass
            for name in once:
                self._learn(name)
            self.pool.map(Shard.limit_points, None)
        self._end_epoch()
        return epoch_row(self.plan, counters, self._totals, self._learning, self._metrics)

    def _is_long_enough(self, frames: int) -> bool:
        if self.config.episodes_per_epoch:
            return self._totals.points >= self.config.episodes_per_epoch
        return frames >= (self.config.frames_per_epoch or 0)

    def _play_round(self) -> list[Report]:
        """Play until some learner may be due, and let those that are learn."""
        for name in self.scheme.entrants:
            if name not in self._lineups:
                self._lineups[name] = self._lineup(name)
        lineups, counters = self.scheme.lineups(self._lineups), self.counters
        rhythms = {name: self._rhythm(name) for name in self._learning}
        lengths = [*filter(None, rhythms.values())] or [self._open_round(lineups)]
        counters.tick += min(length - counters.tick % length for length in lengths)
        changes = [Change.between(*pair) for pair in zip(self._sent, lineups, strict=True)]
        self._sent = lineups
        reports = self.pool.map(Shard.play, changes, counters.tick)
        for report in reports:
            self._count(report)
        for name, rhythm in rhythms.items():
            if (trials := self._lineups[name].trials) and trials.total:
                (side,) = self._sides_of(name)
                if sum(report.members_played[side] for report in reports) == trials.total:
                    self._learn(name)
            elif rhythm and counters.tick % rhythm == 0:
                self._learn(name)
        return reports

    def _lineup(self, name: str) -> Lineup:
        if name in self._learning:
            return self.learners[name].lineup(self.games)
        if name in self.learners and (lineup := self.learners[name].lineup(self.games)).trials:
            return dataclasses.replace(lineup, resting=True)
        return Lineup.of(self.scheme.entrants[name].frozen_policy())

    def _rhythm(self, name: str) -> int | None:
        """Ticks between a learner's rollouts, if it has rollouts of a fixed length."""
        settings = self.learners[name].settings
        if self._lineups[name].record == "nothing" or settings.update == "epoch":
            return None
        return settings.frameskip * settings.steps

    def _open_round(self, lineups: Sequence[Lineup]) -> int:
        learning = [lineup.trials for lineup in lineups if lineup.is_learning]
        generations = learning and all(trials and trials.total for trials in learning)
        ticks = GENERATION_ROUND if generations else OPEN_ROUND
        return math.ceil(ticks / self.period) * self.period

    def _sides_of(self, name: str) -> list[int]:
        return self.scheme.sides_of(name, self._lineups[name])

    def _count(self, report: Report) -> None:
        counters = self.counters
        counters.frames += report.frames
        counters.points += report.totals.points
        self._totals = self._totals.plus(report.totals)
        for side, decisions in enumerate(report.decisions):
            counters.decisions[side] += decisions
        for name in self._learning:
            counters.unlearnt[name] += sum(report.decisions[side] for side in self._sides_of(name))
        self.scheme.record(report.against)

    def _learn(self, name: str) -> None:
        learner = self.learners[name]
        # Its clock moves only here, so that its policy is the same until it has learnt.
        learner.decisions += self.counters.unlearnt[name]
        self.counters.unlearnt[name] = 0
        rollouts = PooledRollouts(self.pool, self._sides_of(name), range(self.config.shards or 1))
        with np.errstate(all="ignore"):
            metrics = as_metrics(learner.update(rollouts, self.games))
        for metric, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(f"The {name} player's {metric} became {value}")
            if column_for(metric) != metric and (name, metric) not in self._renamed:
                self._renamed.add((name, metric))
                note(f"the learner's {metric} is logged as {name}_{column_for(metric)}.")
        self._metrics[name].append({column_for(metric): value for metric, value in metrics.items()})
        del self._lineups[name]

    def _end_epoch(self) -> None:
        self.counters.epoch += 1
        for name, learner in self._learning.items():
            if has_diverged(learner, self._weights[name]):
                raise Diverged(f"The {name} player's weights became NaN or infinite")
            learner.epochs += 1
            learner.sync()
        self.scheme.end_epoch(
            self.counters.epoch,
            lambda: {key for keys in self.pool.map(Shard.owners, 1) for key in keys},
        )
