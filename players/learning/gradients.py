"""What the gradient learners share: adding up the shards' gradients and taking a step."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...utils.declared import saved
from ..core.learner import DiscountSettings, Metrics
from .networks import NetworkLearner, NetworkSettings
from .optimizer import Optimizer, OptimizerSettings


class GradientSettings(OptimizerSettings, NetworkSettings, DiscountSettings):
    pass


class Gradient(NamedTuple):
    """A loss's gradient summed over some decisions, and its metrics averaged over them."""

    vector: np.ndarray
    decisions: int
    metrics: Metrics


def mean_metrics(parts: Sequence[Metrics]) -> Metrics:
    """Each metric's mean over the parts that have it."""
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: fmean([part[name] for part in parts if name in part]) for name in names}


class GradientLearner(NetworkLearner):
    optimizer: Optimizer = saved("optimizer", "optimizer")

    def build(self) -> None:
        super().build()
        self.optimizer = Optimizer(self.settings, self.network.size)

    def descend(self, gradients: Sequence[Gradient | None]) -> Metrics:
        """One optimizer step on the mean over all decisions, added up in shard order."""
        if not (parts := [part for part in gradients if part]):
            return {}
        decisions, lr = sum(part.decisions for part in parts), self.optimizer.lr
        total = sum((part.vector for part in parts[1:]), parts[0].vector)
        self.weights = self.optimizer.step(self.weights, total, 1 / decisions)
        self.updates += 1
        return {"lr": lr} | {
            name: sum(part.metrics[name] * part.decisions for part in parts) / decisions
            for name in parts[0].metrics
        }

    def slices(self, games: int) -> int:
        """How many batches of its preferred size to make of a rollout of `games` games."""
        return 1 if self.settings.update == "epoch" else max(games // self.settings.games, 1)
