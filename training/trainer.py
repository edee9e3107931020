"""Rounds and epochs: playing on the shards, and letting each learner learn when it is due."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..players.base import Learner
from ..players.checkpoint import pack, reading
from ..players.gradients import mean_metrics
from ..players.policy import Lineup
from ..pong_env.rules import SIDES
from ..utils.errors import RunFailed
from ..utils.state import arrays
from .crew import Crew, shares
from .plan import Plan, serve_period
from .schedules import learning_sides
from .shard import Change, Report, Shard

OPEN_ROUND, GENERATION_ROUND = 128, 1024  # ticks in a round when no rollout sets its length
ALWAYS_LOGGED = ("loss", "policy_loss", "value_loss", "entropy", "lr", "advantage")


class Diverged(RunFailed):
    """A learner's loss or weights are no longer finite."""


@dataclasses.dataclass
class Counters:
    epoch: int = 0
    frames: int = 0
    points: int = 0
    tick: int = 0
    decisions: list[int] = dataclasses.field(default_factory=lambda: [0, 0])
    unlearnt: list[int] = dataclasses.field(default_factory=lambda: [0, 0])  # since each learnt


def make_shards(plan: Plan) -> list[Shard]:
    config, period = plan.config, serve_period(plan)
    games, saved = config.games or 0, plan.state["shards"] if plan.state else None
    # A fork that serves anew does not repeat the serves with which its parent began.
    seed = config.seed + (plan.state["counters"]["frames"] if plan.state and not saved else 0)
    seed = plan.state["games_seed"] if plan.state and saved else seed
    shards = [
        Shard(index, share, games, seed, plan.rules, period)
        for index, share in enumerate(shares(games, config.shards or 1))
    ]
    with reading(plan.source):
        for shard, state in zip(shards, saved or [], strict=bool(saved)):
            shard.load(state)
    return shards


class CrewRollouts:
    def __init__(self, crew: Crew, sides: list[int]) -> None:
        self.crew, self.sides = crew, sides

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        by_shard = self.crew.map(Shard.work, self.sides, function, args)
        return [result for results in by_shard for result in results]


class Trainer:
    def __init__(self, plan: Plan, crew: Crew, games_seed: int) -> None:
        self.plan, self.config, self.crew, self.games_seed = plan, plan.config, crew, games_seed
        self.games, self.learners = plan.config.games or 0, plan.learners
        self.counters = Counters(**plan.state["counters"]) if plan.state else Counters()
        if plan.state and not plan.state["shards"]:
            self.counters.tick = 0
        self.period = serve_period(plan)
        self.self_play = plan.right is plan.left and not plan.league
        self._learning: dict[int, Learner] = {}
        self._lineups: list[Lineup | None] = [None, None]
        self._sent: list[Lineup | None] = [None, None]

    def state(self) -> dict[str, Any]:
        return {
            "counters": dataclasses.asdict(self.counters),
            "games_seed": self.games_seed,
            "league": self.plan.league and self.plan.league.state(),
            "shards": self.crew.map(Shard.state),
        }

    def play_epoch(self) -> dict[str, Any]:
        """Returns the epoch's row of metrics."""
        config, counters = self.config, self.counters
        turns = learning_sides(
            counters.epoch, config.burst, config.burst_growth, config.left_only_from
        )
        self._learning = {side: one for side, one in self.learners.items() if turns[side]}
        for side in self.learners:
            self._lineups[side] = None
        self._points, self._metrics = np.zeros(6, np.int64), defaultdict(list)

        # Learning once per epoch needs whole points, so then only so many are served.
        once = [side for side, one in self._learning.items() if one.settings.update == "epoch"]
        start = counters.frames
        if once and config.episodes_per_epoch:
            self.crew.map(Shard.ration, config.episodes_per_epoch, counters.points)
        else:
            self._play_round()
            while not self._is_long_enough(counters.frames - start):
                self._play_round()
            if once:
                self.crew.map(Shard.ration, 0)
        if once:
            while not all(report.finished for report in self._play_round()):
                pass
            for side in once:
                self._learn(side)
            self.crew.map(Shard.ration, None)
        self._end_epoch()
        return self._row()

    def _is_long_enough(self, frames: int) -> bool:
        if self.config.episodes_per_epoch:
            return self._points[:3].sum() >= self.config.episodes_per_epoch
        return frames >= (self.config.frames_per_epoch or 0)

    def _play_round(self) -> list[Report]:
        lineups, counters = self._current_lineups(), self.counters
        rhythms = {side: self._rhythm(side, lineups[side]) for side in self._learning}
        lengths = [*filter(None, rhythms.values())] or [self._open_round(lineups)]
        counters.tick += min(length - counters.tick % length for length in lengths)
        changes = [Change.between(*pair) for pair in zip(self._sent, lineups, strict=True)]
        self._sent = [*lineups]
        reports = self.crew.map(Shard.play, changes, counters.tick)
        for report in reports:
            self._count(report)
        for side, rhythm in rhythms.items():
            fixtures = lineups[side].fixtures
            if fixtures and fixtures.trials:
                played = sum(report.members_played[side] for report in reports)
                if played == fixtures.members * fixtures.trials:
                    self._learn(side)
            elif rhythm and counters.tick % rhythm == 0:
                self._learn(side)
        return reports

    def _rhythm(self, side: int, lineup: Lineup) -> int | None:
        """Ticks between a learner's rollouts, if it has rollouts of a fixed length."""
        settings = self.learners[side].settings
        if lineup.record == "nothing" or settings.update == "epoch":
            return None
        return settings.frameskip * settings.steps

    def _open_round(self, lineups: list[Lineup]) -> int:
        learning = [lineup.fixtures for lineup in lineups if lineup.is_learning]
        generations = learning and all(fixtures and fixtures.trials for fixtures in learning)
        return (
            math.ceil((GENERATION_ROUND if generations else OPEN_ROUND) / self.period) * self.period
        )

    def _current_lineups(self) -> list[Lineup]:
        """A lineup is made again only after its player has changed, and only then sent again."""
        league, left_changed = self.plan.league, self._lineups[0] is None
        left = self._lineups[0] or self._lineup(0)
        if self.plan.right is not self.plan.left:
            right = self._lineups[1] or self._lineup(1)
        elif self.self_play and not left.fixtures:
            right = left
        else:
            if left_changed:
                self._live = self.plan.left.player.policy(sample=True)
            unchanged = None if left_changed else self._lineups[1]
            right = league.lineup(self._live) if league else unchanged or Lineup.of(self._live)
        self._lineups = [left, right]
        return [left, right]

    def _lineup(self, side: int) -> Lineup:
        if side in self._learning:
            return self.learners[side].lineup(self.games)
        if side in self.learners and (lineup := self.learners[side].lineup(self.games)).fixtures:
            return dataclasses.replace(lineup, resting=True)
        return Lineup.of(self.plan.entrants[side].frozen_policy())

    def _count(self, report: Report) -> None:
        counters = self.counters
        counters.frames += report.counts[0]
        counters.points += sum(report.points[:3])
        self._points += report.points
        for side in (0, 1):
            counters.decisions[side] += report.counts[1 + side]
        for side in self._learning:
            counters.unlearnt[side] += sum(report.counts[1 + seat] for seat in self._seats_of(side))
        if self.plan.league:
            self.plan.league.record(report.against)

    def _seats_of(self, side: int) -> list[int]:
        return [0, 1] if self.self_play and self._sent[0] is self._sent[1] else [side]

    def _learn(self, side: int) -> None:
        learner, seats = self.learners[side], self._seats_of(side)
        # Its clock moves only here, so that its policy is the same until it has learnt.
        learner.decisions += self.counters.unlearnt[side]
        self.counters.unlearnt[side] = 0
        with np.errstate(all="ignore"):
            metrics = learner.update(CrewRollouts(self.crew, seats), self.games)
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise Diverged(f"The {SIDES[side]} player's {name} became {value}")
        self._metrics[side].append(metrics)
        self._lineups[side] = None

    def _end_epoch(self) -> None:
        self.counters.epoch += 1
        for side, learner in self._learning.items():
            floats = (a for a in arrays(pack(learner)["state"]) if a.dtype.kind == "f")
            if not all(np.isfinite(array).all() for array in floats):
                raise Diverged(f"The {SIDES[side]} player's weights became NaN or infinite")
            learner.epochs += 1
            learner.sync()
        league = self.plan.league
        if league and self.counters.epoch % league.settings.every == 0:
            league.take_snapshot({key for keys in self.crew.map(Shard.owners, 1) for key in keys})

    def _row(self) -> dict[str, Any]:
        counters = self.counters
        *wins, draws, frames = self._points[:4].tolist()
        hits, points = self._points[4:].tolist(), sum(wins) + draws

        def per_point(total: float) -> float | None:
            return total / points if points else None

        row = {"epoch": counters.epoch, "frames": counters.frames, "points": counters.points}
        row |= {"seconds": None, "frames_per_s": None}
        row |= {"draws": draws, "point_frames": per_point(frames)}
        for side, entrant in enumerate(self.plan.entrants):
            win, loss, hit = self.plan.rules.rewards(side)
            reward = win * wins[side] + loss * wins[1 - side] + hit * hits[side]
            own = {
                "wins": wins[side],
                "win_rate": per_point(wins[side]),
                "return": per_point(reward),
                "rally_length": per_point(hits[side]),
                "learning": int(side in self._learning or (self.self_play and 0 in self._learning)),
                "decisions": counters.decisions[side],
                "updates": getattr(entrant.player, "updates", 0),
                "epochs": getattr(entrant.player, "epochs", 0),
            }
            learnt = dict.fromkeys(ALWAYS_LOGGED) | mean_metrics(self._metrics[side])
            row |= {f"{SIDES[side]}_{name}": value for name, value in (own | learnt | own).items()}
        return row | (self.plan.league.metrics() if self.plan.league else {})
