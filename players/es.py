"""Evolution strategies: follow the gradient that antithetic perturbations estimate."""

import numpy as np
from pydantic import field_validator

from ..utils.declared import saved
from ..utils.settings import setting
from .core.learner import Metrics
from .learning.optimizer import Optimizer, OptimizerSettings
from .learning.population import NOISE_STARTS, EvolutionSettings, Evolver, Generation, noise_table
from .learning.returns import centred_ranks


class ESSettings(OptimizerSettings, EvolutionSettings):
    lr: float = setting(OptimizerSettings, "lr", 0.02)
    sigma: float = setting(EvolutionSettings, "sigma", 0.05)
    lr_decay_every: int = setting(OptimizerSettings, "lr_decay_every", 50)
    lr_min: float = setting(OptimizerSettings, "lr_min", 0.003)
    max_grad_norm: float = setting(OptimizerSettings, "max_grad_norm", 0.0)
    weight_decay: float = setting(OptimizerSettings, "weight_decay", 0.01)

    @field_validator("population")
    @classmethod
    def _in_pairs(cls, population: int) -> int:
        if population % 2:
            raise ValueError("it should be even, since members come in opposite pairs")
        return population


class EvolutionStrategies(Evolver):
    """Evolution strategies with antithetic pairs, centred ranks and Adam."""

    built_in_name = "es"
    Settings = ESSettings

    optimizer: Optimizer = saved("optimizer", "optimizer")

    def build(self) -> None:
        super().build()
        self.optimizer = Optimizer(self.settings, self.network.size)

    def ask(self, rng: np.random.Generator) -> Generation:
        """Members 2i and 2i + 1 are θ + σε and θ − σε."""
        size, sigma = self.settings.population, self.settings.sigma
        rows = rng.integers(NOISE_STARTS, size=(size // 2, 2)).repeat(2, axis=0)
        scales = np.tile(np.array([sigma, -sigma], np.float32), size // 2)
        return Generation(self.weights[None], np.zeros((size, 2), np.int64), rows, scales)

    def tell(self, generation: Generation, members: np.ndarray, fitness: np.ndarray) -> Metrics:
        ranks = np.zeros(len(generation.scales), np.float32)
        ranks[members] = centred_ranks(fitness)
        noise = noise_table(self.network.size)[generation.rows[::2, 0]]
        ascent = (ranks[::2] - ranks[1::2]) @ noise
        lr, scale = self.optimizer.lr, 1 / (len(members) * (self.settings.sigma or 1))
        self.weights = self.optimizer.step(self.weights, -ascent, scale)
        return {"lr": lr}
