"""A network as a pure function of one flat weight vector."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import nn

Backward = Callable[[np.ndarray], np.ndarray]
Shapes = Mapping[Any, tuple[int, ...]]  # each parameter's shape as torch has it, in order
# Carries flat arrays [..., size] over to other parameters. A new entry is zero or, if the second
# argument is true, the new parameter's present value.
Relayout = Callable[[np.ndarray, bool], np.ndarray]


def relayout(before: Shapes, after: Shapes, present: np.ndarray | float = 0.0) -> Relayout:
    """Return the conversion to parameters that were added or have grown.

    Whatever follows the parameters in an array stays at its end.
    """
    places, size, pieces = {}, 0, []
    for name, shape in before.items():
        places[name] = size + np.arange(math.prod(shape)).reshape(_as_stored(shape))
        size += math.prod(shape)
    for name, shape in after.items():
        pieces.append(piece := np.full(_as_stored(shape), -1))
        if name in places:
            piece[tuple(map(slice, places[name].shape))] = places[name]
    sources = np.concatenate(pieces, axis=None)

    def convert(old: np.ndarray, as_weights: bool) -> np.ndarray:
        own = np.where(sources < 0, present if as_weights else 0, old[..., sources])
        return np.ascontiguousarray(np.concatenate([own, old[..., size:]], axis=-1))

    return convert


def _as_stored(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The flat weights hold a matrix as [inputs, outputs]."""
    return shape[::-1] if len(shape) == 2 else shape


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
    # A recurrent network has a memory, and has `step` and `unroll` in place of `forward` and
    # `trace`.
    memory_size = 0
    has_value = True  # whether a fourth output, if there is one, is a value rather than an extra

    def snapshot(self) -> "Network":
        """Return a network for a policy, which nothing that happens to this one later changes."""
        return self

    def shapes(self) -> list[tuple[int, ...]]:
        """Return the shape of each parameter in the weights, as torch has it."""
        module = self.module(np.zeros(self.size, np.float32))
        return [tuple(parameter.shape) for parameter in module.parameters()]

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.trace(weights, inputs)[0]

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        """Return the outputs, and a backward pass.

        That is a function from a loss's gradient in the outputs to its gradient in the weights.
        """
        raise NotImplementedError

    def gradient(self, weights: np.ndarray, inputs: np.ndarray, deltas: np.ndarray) -> np.ndarray:
        """Do both passes at once, where the loss's gradient in the outputs is known already."""
        return self.trace(weights, inputs)[1](deltas)

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs and the next memory, given the last, float32 [n, memory_size]."""
        return self.forward(weights, inputs), memory

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        """Do as `trace` does for n sequences, given as [time × n, ...].

        The memory is zeroed where `starts`, [time, n].
        """
        return Unrolled(*self.trace(weights, inputs), np.zeros((*starts.shape, 0), np.float32))

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        """Run row i of `inputs` through the weights `population[members[i]]`."""
        raise NotImplementedError

    def module(self, weights: np.ndarray) -> "nn.Module":
        """Return a new torch module with these weights."""
        raise NotImplementedError

    def plain_module(self, weights: np.ndarray) -> "nn.Module":
        """Return a new torch module with these weights. Like `forward`, it gives one tensor."""
        return self.module(weights)


def _with_value(outputs: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.hstack([outputs[:, :3], values, outputs[:, 3:]])


class Pair(Network):
    """An actor and a critic that share their input and no weights.

    The outputs are the actor's three scores, the critic's value, and any extras of the actor's.
    """

    def __init__(self, first: Network, second: Network) -> None:
        self.first, self.second = first, second
        self.size, self.outputs = first.size + second.size, first.outputs + second.outputs
        self.memory_size = first.memory_size + second.memory_size

    def snapshot(self) -> Network:
        return Pair(self.first.snapshot(), self.second.snapshot())

    def shapes(self) -> list[tuple[int, ...]]:
        return self.first.shapes() + self.second.shapes()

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
        return _with_value(first[0], second[0]), np.hstack([first[1], second[1]])

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        first, second = (
            half.unroll(own, inputs, kept, starts)
            for half, own, kept in self._halves(weights, memory)
        )

        def backward(gradient: np.ndarray) -> np.ndarray:
            of_actor, of_critic = np.hstack([gradient[:, :3], gradient[:, 4:]]), gradient[:, [3]]
            return np.concatenate([first.backward(of_actor), second.backward(of_critic.copy())])

        memories = np.concatenate([first.memories, second.memories], axis=2)
        return Unrolled(_with_value(first.outputs, second.outputs), backward, memories)

    def module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.module(head), self.second.module(tail))

    def plain_module(self, weights: np.ndarray) -> "nn.Module":
        from .modules import SideBySide

        head, tail = np.split(weights, [self.first.size])
        return SideBySide(self.first.plain_module(head), self.second.plain_module(tail))
