"""A recent copy of a policy, toward which its loss pulls it, so that self-play does not cycle."""

from typing import Protocol

import numpy as np

from ....models.network import Network, Relayout
from ....utils.storage.saved_parts import Tree, check_keys, like
from ..networks.network_learner import PerWeight


class MagnetSettings(Protocol):
    magnet: float
    magnet_every: int


class Magnet(PerWeight):
    def __init__(self, settings: MagnetSettings, size: int) -> None:
        self.settings, self.size = settings, size
        self.weights: np.ndarray | None = None  # this is None while the magnet is switched off
        self.copied_at = 0

    def follow(self, weights: np.ndarray, updates: int) -> None:
        """Call this before each round of steps, with the learner's weights and update count."""
        if not self.settings.magnet:
            self.weights = None
        elif self.weights is None or updates - self.copied_at >= self.settings.magnet_every:
            self.weights, self.copied_at = weights, updates

    def relayout(self, convert: Relayout, network: Network) -> None:
        self.size = network.size
        self.weights = None if self.weights is None else convert(self.weights, True)

    def to_tree(self) -> Tree:
        return {"weights": self.weights, "copied_at": self.copied_at}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, self.to_tree())
        self.weights, self.copied_at = tree["weights"], int(tree["copied_at"])
        if self.weights is not None:
            self.weights = like(np.zeros(self.size, np.float32), self.weights, "the magnet")
