"""MAP-Elites (Mouret and Clune 2015): the best player of each style, and not only the best.

    python examples/quality_diversity.py

A style is how steeply a player returns the ball, and how much of the time it stands still. Both
come from the statistics that `tell` is given. The archive is drawn to archive.png.
"""

import numpy as np

import pongbox
from pongbox.players import Evolver, Statistics

CELLS, STEEPEST = 12, 1.5


class MapElites(Evolver):
    """Keeps the fittest member of each cell of a grid of styles, and breeds from all of those."""

    def build(self) -> None:
        super().build()
        self.elites = np.tile(self.weights, (CELLS, CELLS, 1))
        self.best = np.full((CELLS, CELLS), np.nan)  # each elite's fitness

    def ask(self, rng: np.random.Generator) -> np.ndarray:
        found, size = np.isfinite(self.best), self.settings.population
        elites = self.elites[found] if found.any() else self.weights[None]
        first, second = elites[rng.integers(len(elites), size=(2, size))]
        along = 0.3 * rng.standard_normal((size, 1)) * (second - first)
        return first + along + self.settings.sigma * rng.standard_normal(first.shape)

    def tell(self, population: np.ndarray, fitness: np.ndarray, statistics: Statistics) -> dict:
        styles = np.stack([statistics.slope / STEEPEST, statistics.action_shares[:, 0]], axis=1)
        for member, style in enumerate(styles):
            cell = tuple(np.minimum(CELLS * style, CELLS - 1).astype(int))
            if statistics.returns[member] and not fitness[member] <= self.best[cell]:
                self.elites[cell], self.best[cell] = population[member], fitness[member]
        self.weights = self.elites.reshape(CELLS**2, -1)[np.nan_to_num(self.best, nan=-9).argmax()]
        return {"coverage": np.isfinite(self.best).mean()}


if __name__ == "__main__":
    from matplotlib import pyplot

    player = MapElites(hidden=8, population=128, trials=64)
    pongbox.train(player, "tracker", frames=5e8, gifs=False)
    image = pyplot.imshow(player.best, origin="lower", extent=(0, 1, 0, STEEPEST), aspect="auto")
    pyplot.xlabel("share of decisions to stay")
    pyplot.ylabel("mean slope of its returns")
    pyplot.colorbar(image, label="reward per point against tracker, when it was found")
    pyplot.savefig("archive.png", bbox_inches="tight")
