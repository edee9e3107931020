"""The base of the players that evolve: ask for a population, and tell how it did."""

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ....pong_env.rules import Rules
from ....utils.aids import HINTS, Aids
from ....utils.errors import Diverged, UserError
from ....utils.seeds import seeded_globals
from ....utils.storage.saved_parts import Tree, check_keys, like, saved
from ...core.experience import Rollout, Rollouts
from ...core.learner import Learner, Metrics, as_metrics
from ...core.lineup import GenerationSchedule, Lineup
from ...core.settings import Games
from .. import fields
from ..networks.network_learner import NetworkLearner
from ..networks.network_policy import NetworkPolicy
from .population import Generation, PopulationPolicy
from .steepness import steepness_above_usual
from .variety import variety_of

TRIALS_IN_FEW_GAMES = 8


class EvolverSettings(fields.NetworkSettings):
    hidden: fields.Hidden = (32, 16)

    games: Games = 8192
    population: fields.Population = 256
    trials: fields.TrialCount = 32
    generation_frames: fields.GenerationFrames = 128
    sigma: fields.Sigma = 0.1
    shaping: fields.Shaping = 0.0
    steepness: fields.Steepness = 0.0
    variety: fields.Variety = 0.0

    search_space: ClassVar = {"sigma": "0.02..0.4"}
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4, "games": 4096, "trials": 16}


class Asked:
    """The population that is playing. A matrix is saved, since `ask` may not give it twice."""

    def __init__(self) -> None:
        self.population: np.ndarray | Generation | None = None
        self.around: np.ndarray | None = None  # the learner's weights when it was asked

    def to_tree(self) -> Tree:
        return {"matrix": self.population if isinstance(self.population, np.ndarray) else None}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["matrix"])
        self.population = self.around = None
        if (matrix := tree["matrix"]) is not None:
            row = np.zeros((1, matrix.shape[-1]), np.float32)
            self.population = like(row, matrix, "population", grows=True)


class Evolver(NetworkLearner):
    """A learner that improves a population. Write `ask` and `tell`.

    `weights`, float32 [size], starts as a new network's. It is the player that is saved and shown.
    """

    Settings = EvolverSettings
    settings: EvolverSettings
    shard_games, learns_with_torch = 4096, False
    _aid_settings = (*NetworkLearner._aid_settings, *HINTS)
    epoch_frames: ClassVar = {"state": 20_000_000, "pixels": 10_000_000}

    generation_seed: int = saved("generation_seed", "progress")
    _asked: Asked = saved("asked", "optimizer")

    _sets_weights: bool = saved("sets_weights", older=True)  # whether `tell` has ever set them

    @NetworkLearner.weights.setter
    def weights(self, weights: Any) -> None:
        self._sets_weights = True
        if self.link:
            weights = self.link.write(self._checked(weights, 1, "self.weights"))
        self._weights = weights

    def build(self) -> None:
        super().build()
        self._sets_weights = False
        self._next_generation()

    def ask(self, rng: np.random.Generator) -> Any:
        """Return the next generation's weights, [members, size]. It is called once for each.

        A `Generation` stands for that matrix by its seeds, and should follow from `rng` alone.
        """
        raise NotImplementedError

    def tell(self, population: Any, fitness: np.ndarray) -> Metrics | None:
        """Learn from each member's mean reward per point, and return numbers for metrics.csv.

        If `tell` never sets `weights`, they become the fittest member's. With `update=epoch`, the
        fitness of a member that finished no point is NaN. With `trials=0`, it is a reward per
        game over the generation's frames.
        """
        raise NotImplementedError

    def policy(self, sample: bool = False) -> NetworkPolicy:
        # the weights were selected for their best actions, and not for their odds
        return self.policy_with("greedy")

    def take_up_settings(self) -> None:
        self._asked = Asked()

    def lineup(self, games: int) -> Lineup:
        self.follow_model()
        asked = self._asked
        if asked.around is not None and not np.array_equal(asked.around, self.weights, True):
            self._asked = Asked()  # the user has changed the weights since
        generation = Generation.of(self._population())
        trials = self._trials(len(generation), games)
        return Lineup({0: PopulationPolicy(self, generation)}, trials=trials)

    def _trials(self, members: int, games: int) -> GenerationSchedule:
        s = self.settings
        trials = functools.partial(
            GenerationSchedule,
            self.generation_seed,
            members,
            shaping=self._hint("shaping"),
            watches_slopes=self._hint("steepness") > 0,
            counts_choices=self._hint("variety") > 0,
        )
        if s.update == "epoch":
            return trials(None)
        if not s.trials and games >= members:
            return trials(None, games // members, window=s.generation_frames)
        each = s.trials or TRIALS_IN_FEW_GAMES
        return trials(each, math.gcd(each, max(games // members, 1)))

    def fit_to_rules(self) -> list[str]:
        """Keep only the hints that were asked for, unless the aim is to win the standard game."""
        remarks = super().fit_to_rules()
        if self._aims_to_win and self.rules.physics() == Rules():
            return remarks
        in_use = [name for name in self._own_hints if getattr(self.settings, name)]
        for name in in_use:
            if name in self._given and not self._aims_to_win:
                raise UserError(
                    f"{name} is a hint toward winning, and its reward is for something else. "
                    "Leave it out."
                )
        dropped = [name for name in in_use if name not in self._given]
        self.settings = self.settings.model_copy(update=dict.fromkeys(dropped, 0.0))
        remark = f"{', '.join(dropped)} are hints for the standard game, so they are now off."
        return remarks + [remark] * bool(dropped and self.updates)

    def aids(self) -> Aids:
        aids = super().aids()
        is_idle = not self._aims_to_win and "hints" not in self._earlier_aids  # in an older save
        return {aid: meaning for aid, meaning in aids.items() if aid != "hints" or not is_idle}

    def fit_to_games(self, games: int, others: Sequence[Learner], is_new: bool) -> list[str]:
        """Give a new player its `race_defaults` if it meets another kind of learner.

        Such a learner never waits for a generation's last point.
        """
        s, defaults = self.settings, self.settings.race_defaults
        is_race = any(not isinstance(other, Evolver) for other in others)
        is_free = is_new and not self.updates and "trials" not in self._given
        if defaults and is_race and is_free and s.update != "epoch" and games >= s.population:
            kept = {*self._given, *(name for name in HINTS if not getattr(s, name))}
            free = {name: one for name, one in defaults.items() if name not in kept}
            self.settings = s.model_copy(update=free)
            self.take_up_settings()
            return []
        if s.trials or s.update == "epoch" or games >= s.population:
            return []
        return [
            f"{games} games are too few for each of its {s.population} members to have one, so "
            f"they take turns, as with trials={TRIALS_IN_FEW_GAMES}."
        ]

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if not (totals := rollouts.map(totals_of)):
            return {}
        scores, slopes, choices = (np.sum(parts, axis=0) for parts in zip(*totals, strict=True))
        rewards, points = scores
        fitness = rewards / np.where(points, points, np.nan)
        summary = {"fitness": float(fitness[points > 0].mean()), "best_fitness": np.nanmax(fitness)}
        mean_reward = rewards.sum() / points.sum()
        if (trials := self._trials(len(fitness), games)).window:
            # Once it is ahead, a point counts by how much it beats the usual one. Otherwise a
            # member that wins quickly and often loses would pass one that always wins.
            games_each = np.bincount(trials.member(np.arange(games)))
            fitness = (rewards - max(mean_reward, 0) * points) / games_each
        if trials.watches_slopes:
            fitness += self._worth_of_slope(mean_reward) * steepness_above_usual(slopes)
        if trials.counts_choices:
            fitness += self._hint("variety") * self._stake * variety_of(choices)
        population, before = self._population(), self.weights
        fittest = Generation.of(population).weights(np.nanargmax(fitness, keepdims=True))[0]
        self._weights = before.copy()  # a policy may still hold the old array
        with seeded_globals(self.generation_seed + 1, with_torch=not self.is_built_in()):
            metrics = as_metrics(self.tell(population, fitness))
        new = self._checked(self.weights, 1, "self.weights")
        sets_weights = self._sets_weights or not np.array_equal(new, before)
        all_tie = np.nanmin(fitness) == np.nanmax(fitness)
        self.weights = new if sets_weights or all_tie else fittest
        self._sets_weights = sets_weights
        self.updates += 1
        self._next_generation()
        return metrics | summary

    def check_can_learn(self) -> None:
        for name in ("ask", "tell"):
            if getattr(type(self), name) is getattr(Evolver, name):
                raise UserError(f"{self.name()} has no {name}(). Write one.")
        super().check_can_learn()

    def examine_for_training(self) -> list[str]:
        slow = "its model does not work under torch.vmap, so members run one by one, slowly."
        return super().examine_for_training() + ([] if self.network.batches_members else [slow])

    def frames_per_epoch(self) -> int:
        """Shorten the epochs if a first layer covers every pixel, which is many times slower."""
        return super().frames_per_epoch() // (
            10 if self.view.kind == "pixels" and not self.pooling else 1
        )

    def bytes_needed(self) -> int:
        return 12 * self.settings.population * self.network.size

    def _hint(self, name: str) -> float:
        """Return one of the HINTS. An older save may hold one that its rewards left idle."""
        return getattr(self.settings, name) if self._aims_to_win and name in self._own_hints else 0

    @property
    def _own_hints(self) -> list[str]:
        """The HINTS, without those that a user's class has taken as names for its own settings."""
        return [name for name in HINTS if name not in self.settings.taken_names()]

    @property
    def _aims_to_win(self) -> bool:
        win, loss, hit = self.rules.rewards(0)
        return not hit and win > loss and not self.own_reward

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

    def _next_generation(self) -> None:
        self.generation_seed, self._asked = int(self.rng.integers(2**63)), Asked()

    def _population(self) -> np.ndarray | Generation:
        if self._asked.population is None:
            with seeded_globals(self.generation_seed, with_torch=not self.is_built_in()):
                asked = self.ask(np.random.default_rng(self.generation_seed))
            is_seeds = isinstance(asked, Generation)
            self._asked.population = asked if is_seeds else self._checked(asked, 2, "ask()")
        elif isinstance(self._asked.population, np.ndarray):
            self._checked(self._asked.population[:1], 2, "saved population")
        self._asked.around = self.weights.copy()
        return self._asked.population

    def _checked(self, given: Any, dimensions: int, what: str) -> np.ndarray:
        given = given.detach().cpu() if hasattr(given, "detach") else given  # a torch tensor
        array = np.array(np.asarray(given), np.float32, order="C")
        if array.ndim != dimensions or array.shape[-1] != self.network.size or not array.size:
            wanted = ", ".join(["members", str(self.network.size)][-dimensions:])
            raise UserError(
                f"{self.name()}'s {what} should be [{wanted}], not {list(array.shape)}."
            )
        if dimensions == 2 and not np.isfinite(array).all():
            raise Diverged(f"{self.name()}'s ask() gave weights that are NaN or infinite")
        return array


def totals_of(rollout: Rollout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return rollout.scores, rollout.slopes, rollout.choices
