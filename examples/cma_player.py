"""CMA-ES from the `cma` package as a player.

    pip install cma
    pongbox train --left examples/cma_player.py --epochs 30
    pongbox train --resume saves/CMA_vs_tracker-0 --code examples/cma_player.py --epochs 60

A save holds no pickle, so it cannot hold cma's object. It holds every generation's fitness instead,
from which the same object is made again. A fork with other settings starts a new search from the
weights that have been learnt.
"""

from typing import Any

import cma
import numpy as np

from pongbox.players import Evolver


class CMA(Evolver):
    """CMA-ES with a diagonal covariance, which suits a network's thousand weights."""

    rebuilt = ("strategy", "solutions")

    def build(self) -> None:
        super().build()
        self.first_weights = self.weights
        self.history: Any = []  # each generation's fitness
        self.strategy: Any = None

    def take_up_settings(self) -> None:
        """Called when a save has been loaded with other settings, to which `history` is foreign."""
        super().take_up_settings()
        self.first_weights, self.history = self.weights, []

    def catch_up(self) -> None:
        """Tell the strategy all that it has not heard, which after a resume is everything."""
        if self.strategy is None:
            noise = np.random.default_rng(self.seed)
            options = {"popsize": self.settings.population, "CMA_diagonal": True, "verbose": -9}
            options |= {"randn": lambda *shape: noise.standard_normal(shape), "seed": np.nan}
            options |= {"AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA}
            start = self.first_weights.astype(float)
            self.strategy = cma.CMAEvolutionStrategy(start, self.settings.sigma, options)
            self.solutions = self.strategy.ask()
        for fitness in self.history[self.strategy.countiter :]:
            self.strategy.tell(self.solutions, list(-fitness))  # it minimises
            self.solutions = self.strategy.ask()

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        self.catch_up()
        return np.array(self.solutions)

    def tell(self, population: np.ndarray, fitness: np.ndarray) -> dict[str, float]:
        self.history = [*self.history, fitness]
        self.catch_up()
        self.weights = self.strategy.mean
        return {"sigma": self.strategy.sigma}
