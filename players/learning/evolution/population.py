"""A population described by seeds, and playing all its members at once."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....pong_env.turn import Turn
from ....utils.machine.jit import kernel
from ...core.score_policy import best_actions
from ...inputs.flip import flip_actions
from ..networks.network_learner import NetworkLearner
from ..networks.network_policy import NetworkPolicy

NOISE_STARTS = 2**20


@functools.lru_cache(maxsize=4)
def noise_table(size: int) -> np.ndarray:
    """Return a table whose rows are `size` standard normals.

    Every process has it, so a row number is a seed.
    """
    values = np.random.default_rng(0).standard_normal(NOISE_STARTS + size, np.float32)
    return np.lib.stride_tricks.sliding_window_view(values, size)


@dataclass(frozen=True)
class Generation:
    """A generation, small enough to send: each member is its parents plus a row of noise."""

    parents: np.ndarray  # float32 [parents, weights]
    couples: np.ndarray  # int [members, 2]: rows of `parents`; the same twice means no crossover
    rows: np.ndarray  # int [members, 2]: rows of the noise table, to mutate and to cross over
    scales: np.ndarray  # float32 [members]

    @classmethod
    def of(cls, population: "np.ndarray | Generation") -> "Generation":
        """Return a population as a Generation.

        In a matrix, each member is its own parent, with no noise.
        """
        if isinstance(population, Generation):
            return population
        selves = np.arange(len(population)).repeat(2).reshape(-1, 2)
        return cls(population, selves, 0 * selves, np.zeros(len(population), np.float32))

    def __len__(self) -> int:
        return len(self.scales)

    def weights(self, members: np.ndarray) -> np.ndarray:
        """Return these members' weights, float32 [len(members), weights]."""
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
    """Plays every member in one forward pass. Games without a member are played by `weights`."""

    def __init__(self, learner: NetworkLearner, generation: Generation, elites: np.ndarray) -> None:
        """The past `elites`, [n, weights], are numbered after the members."""
        weights, network = learner.weights, learner.network.snapshot()
        super().__init__(learner, learner.encoder, network, weights, "greedy")
        self.generation, self.elites, self.frozen = generation, elites, learner.frozen_weights()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "population"}

    @functools.cached_property
    def population(self) -> np.ndarray:
        population = self.generation.weights(np.arange(-1, len(self.generation)))
        population = np.vstack([population, self.elites]) if len(self.elites) else population
        population[0], population[:, self.frozen] = self.weights, self.weights[self.frozen]
        return population

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        inputs, flipped = self.encoder(obs)
        scores = self.network.forward_members(self.population, turn.members + 1, inputs)
        choices = best_actions(scores)
        turn.record("choices", choices)  # the network's own, before any flip
        return flip_actions(choices, flipped)
