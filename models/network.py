"""A network as a pure function of one flat weight vector."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import nn

Backward = Callable[[np.ndarray], np.ndarray]


class Network:
    """Weights are float32 [size] and never change in place. Outputs are float32 [n, outputs].

    Inputs are float32 [n, ...], or uint8 that stands for values from 0 to 1.
    """

    size: int
    outputs: int

    @property
    def constants(self) -> Any:
        """What it holds beside its weights, as something that can be saved."""
        return None

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.trace(weights, inputs)[0]

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        """The outputs, and a function from a loss's gradient in them to its gradient in weights."""
        raise NotImplementedError

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        """Row i of `inputs` through the weights `population[members[i]]`."""
        outputs = np.empty((len(inputs), self.outputs), np.float32)
        for member in np.unique(members):
            rows = members == member
            outputs[rows] = self.forward(population[member], inputs[rows])
        return outputs

    def module(self, weights: np.ndarray) -> "nn.Module":
        """A torch module with these weights: the one that it was made from, if any."""
        raise NotImplementedError

    def plain_module(self, weights: np.ndarray) -> "nn.Module":
        """A new torch module with these weights, which gives one tensor as `forward` does."""
        return self.module(weights)


class Pair(Network):
    """Two networks that share their input and no weights, with their outputs joined."""

    def __init__(self, first: Network, second: Network) -> None:
        self.first, self.second = first, second
        self.size, self.outputs = first.size + second.size, first.outputs + second.outputs

    @property
    def constants(self) -> Any:
        return self.first.constants

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([self.first.initial_weights(rng), self.second.initial_weights(rng)])

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        first, first_backward = self.first.trace(weights[: self.first.size], inputs)
        second, second_backward = self.second.trace(weights[self.first.size :], inputs)

        def backward(gradient: np.ndarray) -> np.ndarray:
            head, tail = np.hsplit(gradient, [self.first.outputs])
            return np.concatenate([first_backward(head.copy()), second_backward(tail.copy())])

        return np.hstack([first, second]), backward

    def module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.module(head), self.second.module(tail))

    def plain_module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.plain_module(head), self.second.plain_module(tail))
