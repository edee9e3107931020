"""The base of the players that evolve, whatever their members: trials, opponents and fitness."""

import dataclasses
import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ....pong_env.rules import Rules
from ....utils.aids import HINTS, Aids
from ....utils.errors import UserError
from ....utils.notes import note
from ....utils.seeds import derive, seeded_globals
from ....utils.settings import RESERVED, Older
from ....utils.storage.saved_parts import saved
from ...core.experience import Rollout, Rollouts
from ...core.learner import Metrics, as_metrics
from ...core.lineup import GenerationSchedule, Lineup
from ...core.member_statistics import Statistics
from ...core.policy import Policy
from ...core.settings import Games, LearningSettings
from .. import fields
from ..encoding_learner import EncodingLearner
from . import hints

TRIALS_IN_FEW_GAMES = 8
FEWEST_ROUNDS = 2  # against members, each meets at least this many opponents from the left


class PopulationSettings(fields.AlgorithmSettings):
    games: Games = 8192
    population: fields.Population = 256
    trials: fields.TrialCount = 32
    generation_frames: fields.GenerationFrames = 128
    shaping: fields.Shaping = 0.0
    steepness: fields.Steepness = 0.0
    variety: fields.Variety = 0.0

    opponents: Annotated[Literal["elite", "members"], Older("elite"), RESERVED] = Field(
        "elite",
        description="whom members meet against self: the elite, or each other and past ones",
    )
    past_elites: int = Field(16, ge=0, le=1024, description="the most that are kept as opponents")
    elite_every: int = Field(10, ge=1, description="generations between adding one to those")
    elite_share: float = Field(0.25, ge=0, le=1, description="share of trials against those")

    # Where every point ends in the same reward, only a stretch of frames tells members apart.
    presets: ClassVar = {
        "self-play": {"opponents": "members"},
        "cooperation": {"trials": 0, "frameskip": 2},
    }

    def unused(self) -> dict[str, str]:
        names = ("past_elites", "elite_every", "elite_share") * (self.opponents != "members")
        return super().unused() | dict.fromkeys(names, "without opponents=members")

    def aims_to_win(self, rules: Rules) -> bool:
        win, loss, hit = rules.rewards(0)
        return not hit and win > loss and not self.if_reserved("reward")

    def defaults_under(self, rules: Rules, given: Collection[str]) -> dict[str, Any]:
        """Keep only the hints that were asked for, unless the aim is to win the standard game."""
        defaults = super().defaults_under(rules, given)
        if self.aims_to_win(rules) and rules.physics() == Rules():
            return defaults
        for name in HINTS:
            if name in given and self.if_reserved(name) and not self.aims_to_win(rules):
                raise UserError(
                    f"{name} is a hint toward winning, and its reward is for something else. "
                    "Leave it out."
                )
        return defaults | dict.fromkeys(self.reserved().intersection(HINTS), 0.0)

    def suits_a_race(self, games: int, others: Collection[LearningSettings]) -> bool:
        """Another kind of learner never waits for a generation's last point."""
        is_race = not all(isinstance(other, PopulationSettings) for other in others)
        return is_race and self.update != "epoch" and games >= self.population


class PopulationLearner(EncodingLearner):
    """A learner whose members each play some points, and are then selected among."""

    settings: PopulationSettings
    shard_games, learns_with_torch = 4096, False
    epoch_frames: ClassVar = {"state": 20_000_000, "pixels": 10_000_000}

    generation_seed: int = saved("generation_seed", "progress")

    def members_policy(self, past_elites: int) -> Policy:
        """Return the policy of this generation's members, and then of the latest past elites."""
        raise NotImplementedError

    def count_members(self) -> int:
        raise NotImplementedError

    def count_past_elites(self) -> int:
        raise NotImplementedError

    def select(self, fitness: np.ndarray, statistics: Statistics) -> Metrics | None:
        """Learn from how the members did, and make ready for the next generation."""
        raise NotImplementedError

    def keep_elite(self) -> None:
        """Add the player as it is to the past elites, and drop the oldest beyond `past_elites`."""
        raise NotImplementedError

    @property
    def wants_statistics(self) -> bool:
        """Whether `select` reads the statistics of decisions, which take time to gather."""
        return False

    def next_generation(self) -> None:
        self.generation_seed = int(self.rng.integers(2**63))

    def lineup(self, games: int) -> Lineup:
        trials = self._trials(games)
        past_elites = self.count_past_elites() * (trials.seats > trials.members)
        return Lineup({0: self.members_policy(past_elites)}, trials=trials)

    @property
    def _meets_members(self) -> bool:
        return self.plays_itself and self.settings.if_reserved("opponents") == "members"

    def _trials(self, games: int) -> GenerationSchedule:
        s, members = self.settings, self.count_members()
        each, spread, window = s.trials or TRIALS_IN_FEW_GAMES, max(games // members, 1), 0
        if s.update == "epoch":
            each, spread = None, 1
        elif not s.trials and games >= members:
            each, window = None, s.generation_frames
        else:
            spread = math.gcd(each, spread)
        is_watched = self.wants_statistics or self._hint("steepness") + self._hint("variety") > 0
        trials = GenerationSchedule(self.generation_seed, members, each, spread, window, is_watched)
        if not self._meets_members:
            return trials
        played = each or (spread if window else TRIALS_IN_FEW_GAMES)
        spread = math.gcd(spread, max(played // FEWEST_ROUNDS, 1))
        return dataclasses.replace(
            trials, spread=spread, opponents=self._opponents(played // spread)
        )

    def _opponents(self, rounds: int) -> tuple[int, ...]:
        """Draw each round's opponent. All members meet the same past elites, on the same serves."""
        rng = np.random.default_rng(derive(self.generation_seed, "opponents"))
        members, past = self.count_members(), self.count_past_elites()
        opponents = rng.integers(1, max(members, 2), rounds) % members
        against_past = min(int(self.settings.elite_share * rounds + rng.random()), rounds * past)
        opponents[:against_past] = members + rng.integers(max(past, 1), size=rounds)[:against_past]
        return tuple(opponents.tolist())

    def aids(self) -> Aids:
        aids = super().aids()
        is_idle = (
            not self.settings.aims_to_win(self.rules) and "hints" not in self._earlier_aids
        )  # in an older save
        return {aid: meaning for aid, meaning in aids.items() if aid != "hints" or not is_idle}

    def check_can_learn(self, games: int) -> None:
        super().check_can_learn(games)
        s = self.settings
        if (
            "opponents" in self.given
            and s.if_reserved("opponents") == "members"
            and not self.plays_itself
        ):
            note("opponents=members has no effect without --right self.")
        if not s.trials and s.update != "epoch" and games < s.population:
            note(
                f"{games} games are too few for each of its {s.population} members to have one, so "
                f"they take turns, as with trials={TRIALS_IN_FEW_GAMES}."
            )

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if not (parts := rollouts.map(statistics_of)):
            return {}
        trials = self._trials(games)
        statistics = Statistics(np.sum([part.sums for part in parts], axis=0)[:, : trials.members])
        if not statistics.points.any():
            return {}
        fitness, summary = self._fitness(statistics, trials, games)
        with seeded_globals(self.generation_seed + 1, with_torch=not self.is_built_in()):
            metrics = as_metrics(self.select(fitness, statistics))
        if self._meets_members and self.updates % self.settings.elite_every == 0:
            self.keep_elite()
        self.updates += 1
        self.next_generation()
        return metrics | summary

    def _fitness(
        self, statistics: Statistics, trials: GenerationSchedule, games: int
    ) -> tuple[np.ndarray, Metrics]:
        rewards, points = statistics.reward, statistics.points
        rewards = rewards + self._hint("shaping") * self._stake * hints.near_misses(statistics)
        fitness = rewards / np.where(points, points, np.nan)
        summary = {"fitness": float(fitness[points > 0].mean()), "best_fitness": np.nanmax(fitness)}
        mean_reward = rewards.sum() / points.sum()
        if trials.window:
            # Once it is ahead, a point counts by how much it beats the usual one. Otherwise a
            # member that wins quickly and often loses would pass one that always wins.
            sides = [trials, dataclasses.replace(trials, is_opponent=True)][
                : 1 + self._meets_members
            ]
            seated = np.concatenate([side.member(np.arange(games)) for side in sides])
            fitness = (rewards - max(mean_reward, 0) * points) / np.bincount(seated)[: len(points)]
        if self._hint("steepness"):
            fitness += self._worth_of_slope(mean_reward) * hints.steepness_above_usual(statistics)
        fitness += self._hint("variety") * self._stake * hints.variety(statistics)
        return fitness, summary

    def _hint(self, name: str) -> float:
        """Return one of the HINTS. An older save may hold one that its rewards left idle."""
        return (self.settings.aims_to_win(self.rules) and self.settings.if_reserved(name)) or 0

    @property
    def _stake(self) -> float:
        """Half the gap between a win's reward and a loss's. The hints are in these units."""
        win, loss, _ = self.rules.rewards(0)
        return (win - loss) / 2

    def _worth_of_slope(self, mean_reward: float) -> float:
        """Return the fitness that a unit of slope earns.

        It fades as the population comes to win every point, since steep returns risk a miss.
        """
        loss = self.rules.rewards(0)[1]
        lead = min(max((mean_reward - loss) / self._stake - 1, 0), 1)
        return self._hint("steepness") * self._stake * (1 - lead**2)


def statistics_of(rollout: Rollout) -> Statistics:
    return rollout.statistics
