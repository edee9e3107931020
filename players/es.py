"""Evolution strategies: follow the gradient that antithetic perturbations estimate."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import field_validator

from ..utils.settings import Older
from ..utils.storage.saved_parts import saved
from .core.learner import Metrics
from .core.settings import Games
from .learning import fields
from .learning.evolution.evolver import Evolver, EvolverSettings
from .learning.evolution.population import NOISE_STARTS, Generation, noise_table
from .learning.networks.optimizer import Optimizer
from .learning.returns import centred_ranks


class ESSettings(fields.OptimizerSettings, EvolverSettings):
    games: Games = 4096
    trials: fields.TrialCount = 16
    shaping: Annotated[fields.Shaping, Older(0.0)] = 0.6
    steepness: Annotated[fields.Steepness, Older(0.0)] = 1.3
    variety: Annotated[fields.Variety, Older(0.0)] = 1.0

    lr: fields.Lr = 0.03
    lr_decay_every: fields.LrDecayEvery = 16
    lr_min: fields.LrMin = 0.003
    max_grad_norm: fields.MaxGradNorm = 0.0
    weight_decay: fields.WeightDecay = 0.01

    search_space: ClassVar = {
        "lr": "5e-3..2e-1",
        "sigma": "0.02..0.4",
        "population": "64,128,256,512",
        "trials": "0,4,8,16,32",
    }
    presets: ClassVar = EvolverSettings.presets | {
        "race": {
            "trials": 0,
            "steepness": 0.5,
            "variety": 0.0,
            "sigma": 0.17,
            "lr": 0.035,
            "lr_decay_every": 50,
        },
        "self-play": {
            "opponents": "members",
            "games": 8192,
            "trials": 32,
            "shaping": 0.9,
            "steepness": 0.0,
            "lr": 0.025,
            "lr_decay_every": 25,
            "weight_decay": 0.005,
        },
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {
        "bands": 4,
        "variety": 0.0,
        # With ReLU, on some seeds every member soon takes one action only, and ranks say nothing.
        "activation": "tanh",
    }

    @field_validator("population")
    @classmethod
    def _in_pairs(cls, population: int) -> int:
        if population % 2:
            raise ValueError("it should be even, since members come in opposite pairs")
        return population


class EvolutionStrategies(Evolver):
    """Tries many random changes to its network, and moves toward the best (evolution strategies).

    It uses antithetic pairs, centred ranks and Adam.
    """

    built_in_name = "es"
    Settings = ESSettings
    settings: ESSettings

    optimizer: Optimizer = saved("optimizer", "optimizer")

    def build(self) -> None:
        super().build()
        self.optimizer = Optimizer(self.settings, self.network)

    def ask(self, rng: np.random.Generator) -> Generation:
        """Members 2i and 2i + 1 are θ + σε and θ − σε."""
        size, sigma = self.settings.population, self.settings.sigma
        rows = rng.integers(NOISE_STARTS, size=(size // 2, 2)).repeat(2, axis=0)
        scales = np.tile(np.array([sigma, -sigma], np.float32), size // 2)
        return Generation(self.weights[None], np.zeros((size, 2), np.int64), rows, scales)

    def tell(self, population: Generation, fitness: np.ndarray) -> Metrics:
        ranks, played = np.zeros(len(population), np.float32), np.flatnonzero(np.isfinite(fitness))
        ranks[played] = centred_ranks(fitness[played])
        noise = noise_table(self.network.size)[population.rows[::2, 0]]
        ascent = (ranks[::2] - ranks[1::2]) @ noise
        lr, scale = self.optimizer.lr, 1 / (len(played) * (self.settings.sigma or 1))
        self.weights = self.optimizer.step(self.weights, -ascent, scale)
        return {"lr": lr}
