"""SOAP (Vyas et al. 2024): Adam in the eigenbases of each weight matrix's gradient covariances."""

import math
from collections.abc import Sequence

import numpy as np

from ....utils.storage.saved_parts import Tree, like

f32 = np.float32
BETA, REFRESH_EVERY = 0.99, 10  # the covariances' decay, and the steps between new bases
LONGEST_SIDE = 300  # a longer side of a matrix, such as an image, is left unrotated


class Matrix:
    """A matrix in the flat weights. A side that is rotated has a covariance and a basis."""

    def __init__(self, start: int, shape: tuple[int, int]) -> None:
        self.at, self.shape = slice(start, start + math.prod(shape)), shape
        sides = [side for side in (0, 1) if 1 < shape[side] <= LONGEST_SIDE]
        self.covariances = {side: np.zeros((shape[side],) * 2, f32) for side in sides}
        self.bases = {side: np.eye(shape[side], dtype=f32) for side in sides}

    def within(self, flat: np.ndarray) -> np.ndarray:
        return flat[self.at].reshape(self.shape)

    def rotate(self, flat: np.ndarray, back: bool = False) -> None:
        """Turn its part of a flat vector into its bases, or out of them, in place."""
        values = part = self.within(flat)
        if (left := self.bases.get(0)) is not None:
            values = (left if back else left.T) @ values
        if (right := self.bases.get(1)) is not None:
            values = values @ (right.T if back else right)
        part[...] = values

    def observe(self, gradient: np.ndarray) -> None:
        own = self.within(gradient)
        for side, covariance in self.covariances.items():
            rows = own.T if side else own
            covariance *= f32(BETA)
            covariance += rows @ (f32(1 - BETA) * rows.T)
            covariance *= abs(covariance) > 1e-30  # an unused unit's would decay into denormals

    def refresh(self, mean: np.ndarray, square: np.ndarray) -> None:
        """Take one step of power iteration for each basis, and carry Adam's moments over to it."""
        self.rotate(mean, back=True)
        for side, covariance in self.covariances.items():
            basis = self.bases[side]
            # The added share of the old basis keeps the directions that no gradient has taken.
            turned = (covariance / max(covariance.trace(), f32(1e-30))) @ basis + f32(1e-7) * basis
            order = np.argsort(-(basis * turned).sum(axis=0), kind="stable")
            self.within(square)[...] = self.within(square).take(order, axis=side)
            self.bases[side] = np.ascontiguousarray(np.linalg.qr(turned[:, order])[0])
        self.rotate(mean)


class Rotations:
    """All of a network's matrices. Without any, SOAP is Adam."""

    def __init__(self, shapes: Sequence[tuple[int, ...]] = ()) -> None:
        """`shapes` are the parameters'. A bias counts as one more row of the matrix before it."""
        self.matrices, self.were_dropped, start = [], False, 0
        for shape, following in zip(shapes, [*shapes[1:], ()], strict=False):
            if len(shape) == 2:  # the flat weights hold it as [inputs, outputs]
                self.matrices.append(Matrix(start, (shape[1] + (following == shape[:1]), shape[0])))
            elif len(shape) > 2:
                self.matrices.append(Matrix(start, (shape[0], math.prod(shape[1:]))))
            start += math.prod(shape)

    def to_tree(self) -> Tree:
        return {
            f"{one.at.start} {one.shape} {side}": [one.covariances[side], one.bases[side]]
            for one in self.matrices
            for side in one.bases
        }

    def from_tree(self, tree: Tree) -> None:
        """A save of another optimizer has none, and its moments suit the first bases."""
        self.were_dropped = bool(tree) and tree.keys() != self.to_tree().keys()
        for name, arrays in self.to_tree().items() if tree and not self.were_dropped else ():
            for array, saved in zip(arrays, tree[name], strict=True):
                array[...] = like(array, saved, name)
