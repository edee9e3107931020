"""A network as a pure function of one flat weight vector."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import nn

Backward = Callable[[np.ndarray], np.ndarray]


class Unrolled(NamedTuple):
    outputs: np.ndarray  # [time × n, outputs]
    backward: Backward
    memories: np.ndarray  # [time, n, memory_size]: after each step


class Network:
    """Weights are float32 [size] and never change in place. Outputs are float32 [n, outputs].

    Inputs are float32 [n, ...], or uint8 that stands for values from 0 to 1.
    """

    size: int
    outputs: int
    batches_members: Any = True  # whether `forward_members` is one call for all of them
    memory_size = 0  # of a recurrent network, which has `step` and `unroll` in place of the rest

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

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The outputs and the next memory, given the last, float32 [n, memory_size]."""
        return self.forward(weights, inputs), memory

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        """`trace` for n sequences, as [time × n, ...]. Memory is zero where `starts`, [time, n]."""
        return Unrolled(*self.trace(weights, inputs), np.zeros((*starts.shape, 0), np.float32))

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        """Row i of `inputs` through the weights `population[members[i]]`."""
        raise NotImplementedError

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
        self.memory_size = first.memory_size + second.memory_size

    @property
    def constants(self) -> Any:
        return self.first.constants

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([self.first.initial_weights(rng), self.second.initial_weights(rng)])

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        memory, starts = np.zeros((len(inputs), 0), np.float32), np.zeros((1, len(inputs)), bool)
        return self.unroll(weights, inputs, memory, starts)[:2]

    def _halves(
        self, weights: np.ndarray, memory: np.ndarray
    ) -> Iterator[tuple[Network, np.ndarray, np.ndarray]]:
        memories = (part.copy() for part in np.hsplit(memory, [self.first.memory_size]))
        return zip(
            (self.first, self.second), np.split(weights, [self.first.size]), memories, strict=True
        )

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        first, second = (
            half.step(own, inputs, kept) for half, own, kept in self._halves(weights, memory)
        )
        return np.hstack([first[0], second[0]]), np.hstack([first[1], second[1]])

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        first, second = (
            half.unroll(own, inputs, kept, starts)
            for half, own, kept in self._halves(weights, memory)
        )

        def backward(gradient: np.ndarray) -> np.ndarray:
            head, tail = np.hsplit(gradient, [self.first.outputs])
            return np.concatenate([first.backward(head.copy()), second.backward(tail.copy())])

        memories = np.concatenate([first.memories, second.memories], axis=2)
        return Unrolled(np.hstack([first.outputs, second.outputs]), backward, memories)

    def module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.module(head), self.second.module(tail))

    def plain_module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.plain_module(head), self.second.plain_module(tail))
