"""A genetic algorithm: keep the best, and mutate them."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ..models.network import Relayout
from ..utils.settings import Older
from ..utils.storage.saved_parts import saved
from .core.learner import Metrics
from .core.settings import Games
from .learning import fields
from .learning.evolution.evolver import Evolver, EvolverSettings
from .learning.evolution.population import NOISE_STARTS, Generation
from .learning.returns import decayed


class GeneticSettings(EvolverSettings):
    games: Games = 4096
    trials: fields.TrialCount = 16
    shaping: Annotated[fields.Shaping, Older(0.0)] = 0.9
    steepness: Annotated[fields.Steepness, Older(0.0)] = 1.6
    variety: Annotated[fields.Variety, Older(0.0)] = 0.6
    sigma_end: float = Field(0.02, ge=0, description="what sigma decays toward")
    sigma_decay: float = Field(300, gt=0, description="time constant of that decay, in generations")
    selection: float = Field(0.18, gt=0, le=1, description="share of members that become parents")
    crossover: float = Field(
        1.0, ge=0, le=1, description="chance that a child takes each weight from one of two parents"
    )
    elite: Annotated[Literal["best", "mean"], Older("best")] = Field(
        "mean", description="who is kept unchanged, and plays: the best, or the parents' mean"
    )

    search_space: ClassVar = {
        "sigma": "0.02..0.4",
        "selection": "0.05..0.5",
        "population": "64,128,256,512",
        "trials": "0,4,8,16,32",
    }
    presets: ClassVar = EvolverSettings.presets | {
        "race": {
            "trials": 0,
            "shaping": 0.6,
            "steepness": 0.8,
            "variety": 0.0,
            "sigma_end": 0.06,
            "selection": 0.4,
        },
        "self-play": {
            "opponents": "members",
            "games": 8192,
            "trials": 32,
            "steepness": 0.0,
        },
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4, "shaping": 0.6, "variety": 0.0}


class Genetic(Evolver):
    """Keeps the best networks of a population, and breeds the next from them (a genetic algorithm).

    It uses truncation selection, Gaussian mutation, crossover and an unchanged elite.
    """

    built_in_name = "ga"
    Settings = GeneticSettings
    settings: GeneticSettings

    parents: np.ndarray = saved("parents", grows=True)  # [parents, weights], best first

    def build(self) -> None:
        super().build()
        self.parents = self.weights[None]

    def relayout(self, convert: Relayout) -> None:
        super().relayout(convert)
        self.parents = convert(self.parents, True)

    @property
    def sigma(self) -> float:
        s = self.settings
        return decayed(s.sigma, min(s.sigma_end, s.sigma), s.sigma_decay, self.updates)

    def ask(self, rng: np.random.Generator) -> Generation:
        """Member 0 is the elite. It is scored afresh, so that luck does not keep its place."""
        size, best, frozen = self.settings.population, self.parents[0], self.frozen_weights()
        if not np.array_equal(np.delete(best, frozen), np.delete(self.weights, frozen)):
            self.parents = self.weights[None]  # the user has given the player other weights
        couples = rng.integers(len(self.parents), size=(size, 2))
        alone = rng.random(size) >= self.settings.crossover
        couples[alone, 1] = couples[alone, 0]
        scales = np.full(size, self.sigma, np.float32)
        couples[0], scales[0] = 0, 0
        return Generation(self.parents, couples, rng.integers(NOISE_STARTS, size=(size, 2)), scales)

    def tell(self, population: Generation, fitness: np.ndarray) -> Metrics:
        keep = max(round(self.settings.selection * np.isfinite(fitness).sum()), 1)
        self.parents = population.weights(np.argsort(-fitness, kind="stable")[:keep])
        if self.settings.elite == "mean":  # after a few points, the best member is mostly lucky
            self.parents = np.vstack([self.parents.mean(axis=0), self.parents])
        self.weights = self.parents[0].copy()
        return {"sigma": self.sigma}
