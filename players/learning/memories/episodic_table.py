"""One action's episodic memory: keys, and the highest return seen from each."""

import functools
from typing import Any

import numpy as np
from scipy.spatial import KDTree


class EpisodicTable:
    """A table whose entries run from the oldest write to the newest. Writing makes a new table."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self.keys, self.values = keys, values

    def __len__(self) -> int:
        return len(self.values)

    def __getstate__(self) -> dict[str, Any]:
        return {"keys": self.keys, "values": self.values}

    @functools.cached_property
    def _tree(self) -> KDTree:
        """The search tree, which is built once for all look-ups between two batches of writes."""
        return KDTree(self.keys, leafsize=24, balanced_tree=False, compact_nodes=False)

    def estimate(self, keys: np.ndarray, k: int, slack: float = 0.0) -> np.ndarray:
        """Return an exact match's value, or the mean of the k nearest.

        A small table gives infinity, so that its action is tried first.

        Neighbours may be up to `1 + slack` times as far away as the true ones.
        """
        if len(self) <= k:
            return np.full(len(keys), np.inf, np.float32)
        distances, rows = map(np.asarray, self._tree.query(keys, k, eps=slack))
        near = self.values[rows.reshape(-1, k)]
        return np.where(distances.reshape(-1, k)[:, 0] == 0, near[:, 0], near.mean(axis=1))

    def written(self, keys: np.ndarray, returns: np.ndarray, capacity: int) -> "EpisodicTable":
        """Return the table after these writes, in order. When it is full, the oldest writes go."""
        keys = np.concatenate([self.keys, keys + np.float32(0)])  # adding 0 turns -0 into 0
        values = np.concatenate([self.values, returns])
        names = _hashes(keys)
        order = np.argsort(names)
        starts = np.flatnonzero(np.diff(names[order], prepend=~names[order[:1]]))
        latest = np.maximum.reduceat(order, starts)
        values[latest] = np.maximum.reduceat(values[order], starts)
        kept = np.sort(latest)[-capacity:]
        return EpisodicTable(keys[kept], values[kept])


def _hashes(keys: np.ndarray) -> np.ndarray:
    odd = np.random.default_rng(0).integers(2**64, size=keys.shape[1], dtype=np.uint64) | 1
    words = keys.view(np.uint32).astype(np.uint64)
    return (words ^ (words >> 16)) @ odd
