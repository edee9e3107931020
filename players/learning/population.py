"""What the evolving players share: a population described by seeds, and scoring it."""

import functools
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...pong_env.turn import Turn
from ...utils.declared import saved
from ...utils.jit import kernel
from ..core.experience import Rollout, Rollouts
from ..core.learner import Metrics
from ..core.lineup import Lineup, Trials
from ..core.scoring import best_actions, upside_down
from .networks import NetworkLearner, NetworkPolicy

NOISE_STARTS = 2**20


@functools.lru_cache(maxsize=4)
def noise_table(size: int) -> np.ndarray:
    """Row i is `size` standard normals. Every process has this table, so a row number is a seed."""
    values = np.random.default_rng(0).standard_normal(NOISE_STARTS + size, np.float32)
    return np.lib.stride_tricks.sliding_window_view(values, size)


@dataclass(frozen=True)
class Generation:
    """A generation, small enough to send: each member is its parents plus a row of noise."""

    parents: np.ndarray  # float32 [parents, weights]
    couples: np.ndarray  # int [members, 2]: rows of `parents`; the same twice means no crossover
    rows: np.ndarray  # int [members, 2]: rows of the noise table, to mutate and to cross over
    scales: np.ndarray  # float32 [members]

    def weights(self, members: np.ndarray) -> np.ndarray:
        """float32 [len(members), weights]."""
        noise = noise_table(self.parents.shape[1])
        return _breed(
            self.parents, self.couples[members], noise, self.rows[members], self.scales[members]
        )


@kernel
def _breed(
    parents: np.ndarray,
    couples: np.ndarray,
    noise: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(couples), parents.shape[1]), np.float32)
    for member in range(len(out)):
        first, second = parents[couples[member, 0]], parents[couples[member, 1]]
        mutation, coin = noise[rows[member, 0]], noise[rows[member, 1]]
        for i in range(out.shape[1]):
            either, other = first[i], second[i]
            out[member, i] = (either if coin[i] > 0 else other) + scales[member] * mutation[i]
    return out


class PopulationPolicy(NetworkPolicy):
    """Every member in one forward pass. Games without a member are played by `weights`."""

    def __init__(self, learner: NetworkLearner, generation: Generation) -> None:
        super().__init__(learner, "greedy")
        self.generation = generation

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "population"}

    @functools.cached_property
    def population(self) -> np.ndarray:
        population = self.generation.weights(np.arange(-1, len(self.generation.scales)))
        population[0] = self.weights
        return population

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        inputs, flipped = self.encoder(obs)
        scores = self.network.forward_members(self.population, turn.members + 1, inputs)
        return upside_down(best_actions(scores), flipped)


def scores_of(rollout: Rollout) -> np.ndarray:
    return rollout.scores


class Evolver(NetworkLearner):
    """Ask and tell. `weights` is what is saved and shown, never a perturbed member."""

    shard_games = 4096
    epoch_frames: ClassVar = {"state": 20_000_000, "pixels": 1_000_000}

    generation_seed: int = saved("generation_seed", "progress")

    def build(self) -> None:
        super().build()
        self._next_generation()

    def ask(self, rng: np.random.Generator) -> Generation:
        """This generation's members. The same `rng` state always gives the same members."""
        raise NotImplementedError

    def tell(self, generation: Generation, members: np.ndarray, fitness: np.ndarray) -> Metrics:
        """Learn from the mean reward per point of the members that have played."""
        raise NotImplementedError

    def policy(self, sample: bool = False) -> NetworkPolicy:
        return NetworkPolicy(self, "greedy")  # it was selected for its best actions, not their odds

    def lineup(self, games: int) -> Lineup:
        s = self.settings
        if s.update == "epoch":
            trials = Trials(self.generation_seed, s.population, None)
        else:
            spread = math.gcd(s.trials, max(games // s.population, 1))
            trials = Trials(self.generation_seed, s.population, s.trials, spread)
        return Lineup({0: PopulationPolicy(self, self._generation())}, trials=trials)

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if not (scores := rollouts.map(scores_of)):
            return {}
        rewards, points = np.sum(scores, axis=0)
        members = np.flatnonzero(points)
        fitness = rewards[members] / points[members]
        metrics = self.tell(self._generation(), members, fitness)
        self.updates += 1
        self._next_generation()
        return metrics | {"fitness": float(fitness.mean()), "best_fitness": float(fitness.max())}

    def memory(self) -> int:
        return 12 * self.settings.population * self.network.size

    def _next_generation(self) -> None:
        self.generation_seed = int(self.rng.integers(2**63))

    def _generation(self) -> Generation:
        return self.ask(np.random.default_rng(self.generation_seed))
