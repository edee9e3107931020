"""The base of the players that evolve weights: ask for a population, and tell how it did."""

import inspect
from typing import Any, ClassVar

import numpy as np

from ....models.network import Relayout
from ....utils.errors import Diverged, UserError
from ....utils.notes import note
from ....utils.seeds import seeded_globals
from ....utils.storage.saved_parts import Tree, check_keys, like, saved
from ...core.learner import Metrics
from ...core.lineup import Lineup
from ...core.member_statistics import Statistics
from ...core.player import own_attributes
from .. import fields
from ..networks.network_learner import NetworkLearner
from ..networks.network_policy import NetworkPolicy
from .population import Generation, PopulationPolicy
from .population_learner import PopulationLearner, PopulationSettings


class EvolverSettings(PopulationSettings, fields.NetworkSettings):
    hidden: fields.Hidden = (32, 16)
    sigma: fields.Sigma = 0.1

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


class Evolver(PopulationLearner, NetworkLearner):
    """A learner that improves a population. Write `ask` and `tell`.

    `weights`, float32 [size], starts as a new network's. It is the player that is saved and shown.
    """

    Settings = EvolverSettings
    settings: EvolverSettings

    _asked: Asked = saved("asked", "optimizer")

    _past_elites: np.ndarray = saved("past_elites", "optimizer", grows=True, older=True)
    _sets_weights: bool = saved("sets_weights", older=True)  # whether `tell` has ever set them

    @NetworkLearner.weights.setter
    def weights(self, weights: Any) -> None:
        self._sets_weights = True
        if self.link:
            weights = self.link.write(self._checked(weights, 1, "self.weights"))
        self._weights = weights

    def build(self) -> None:
        super().build()
        self._sets_weights, self._past_elites = False, self._weights[None][:0]
        self.next_generation()

    def ask(self, rng: np.random.Generator) -> Any:
        """Return the next generation's weights, [members, size]. It is called once for each.

        A `Generation` stands for that matrix by its seeds, and should follow from `rng` alone.
        """
        raise NotImplementedError

    def tell(self, population: Any, fitness: np.ndarray) -> Metrics | None:
        """Learn from each member's mean reward per point, and return numbers for metrics.csv.

        If `tell` never sets `weights`, they become the fittest member's. With `update=epoch`, the
        fitness of a member that finished no point is NaN. With `trials=0`, it is a reward per
        game over the generation's frames. Write a third parameter, `statistics`, to be given the
        members' `Statistics` too.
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
        return super().lineup(games)

    def members_policy(self, past_elites: int) -> PopulationPolicy:
        return PopulationPolicy(
            self, Generation.of(self._population()), self._past_elites[:past_elites]
        )

    def count_members(self) -> int:
        return len(self._population())

    def count_past_elites(self) -> int:
        return min(len(self._past_elites), self.settings.past_elites)

    def keep_elite(self) -> None:
        self._past_elites = np.vstack([self.weights, self._past_elites])[
            : self.settings.past_elites
        ]

    def relayout(self, convert: Relayout) -> None:
        super().relayout(convert)
        size, self._past_elites = self._past_elites.shape[1], convert(self._past_elites, True)
        for name, array in own_attributes(self).items():
            if isinstance(array, np.ndarray) and array.shape[-1:] == (size,):
                note(f"its network has grown, and self.{name} has grown in the same places.")
                setattr(self, name, convert(array, True))
        self.take_up_settings()

    @property
    def wants_statistics(self) -> bool:
        return "statistics" in inspect.signature(self.tell).parameters

    def select(self, fitness: np.ndarray, statistics: Statistics) -> Metrics | None:
        population, before = self._population(), self.weights
        fittest = Generation.of(population).weights(np.nanargmax(fitness, keepdims=True))[0]
        self._weights = before.copy()  # a policy may still hold the old array
        more: Any = {"statistics": statistics} if self.wants_statistics else {}
        metrics = self.tell(population, fitness, **more)
        new = self._checked(self.weights, 1, "self.weights")
        sets_weights = self._sets_weights or not np.array_equal(new, before)
        all_tie = np.nanmin(fitness) == np.nanmax(fitness)
        self.weights = new if sets_weights or all_tie else fittest
        self._sets_weights = sets_weights
        return metrics

    def check_can_learn(self, games: int) -> None:
        for name in ("ask", "tell"):
            if getattr(type(self), name) is getattr(Evolver, name):
                raise UserError(f"{self.name()} has no {name}(). Write one.")
        super().check_can_learn(games)

    def examine_for_training(self) -> None:
        super().examine_for_training()
        if not self.network.batches_members:
            note("its model does not work under torch.vmap, so members run one by one, slowly.")

    @classmethod
    def frames_per_epoch(cls, settings: Any) -> int:
        """Shorten the epochs if a first layer covers every pixel, which is many times slower."""
        is_pooled = settings.bands and "bands" not in settings.unused()
        slowness = 10 if settings.obs == "pixels" and not is_pooled else 1
        return super().frames_per_epoch(settings) // slowness

    def bytes_needed(self) -> int:
        return 12 * self.settings.population * self.network.size

    def next_generation(self) -> None:
        super().next_generation()
        self._asked = Asked()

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
