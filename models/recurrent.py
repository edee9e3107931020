"""The GRU and the LSTM, compiled: the same function as `modules.Recurrent`.

The compiled MLP works out, for all steps at once, what the inputs add to the gates and the outputs.
Only the cell goes step by step. In each kernel `seen` is that share of the gates, [n, gates and
outputs], and `recalled` is the memory's share, [n, gates].
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..utils.machine.jit import kernel, subkernel
from ..utils.seeds import seeded_torch
from .dense import DenseNetwork
from .network import Network, Unrolled

if TYPE_CHECKING:
    from torch import nn

f32 = np.float32
ONE = f32(1)


@subkernel
def _tanh(x: f32) -> f32:
    """Return tanh by Lambert's continued fraction, good to 1e-5.

    Unlike the library's, this is vectorised.
    """
    x = f32(6.2) if x > f32(6.2) else f32(-6.2) if x < f32(-6.2) else x
    s = x * x
    above = f32(34459425) + s * (f32(4729725) + s * (f32(135135) + s * (f32(990) + s)))
    below = f32(34459425) + s * (f32(16216200) + s * (f32(945945) + s * (f32(13860) + s * f32(45))))
    return x * above / below


@subkernel
def _sigmoid(x: f32) -> f32:
    return f32(0.5) + f32(0.5) * _tanh(f32(0.5) * x)


@kernel
def _gru(
    seen: np.ndarray, recalled: np.ndarray, before: np.ndarray, gates: np.ndarray, after: np.ndarray
) -> None:
    """Take one GRU step.

    `gates` is filled with the reset gate, the update gate and the candidate.
    """
    size = before.shape[1]
    for row in range(len(before)):
        x, h, own, old, new = seen[row], recalled[row], gates[row], before[row], after[row]
        for i in range(2 * size):
            own[i] = _sigmoid(x[i] + h[i])
        x, h, update, candidate = x[2 * size :], h[2 * size :], own[size:], own[2 * size :]
        for i in range(size):
            candidate[i] = _tanh(x[i] + own[i] * h[i])
        for i in range(size):
            new[i] = candidate[i] + update[i] * (old[i] - candidate[i])


@kernel
def _gru_back(
    gates: np.ndarray,
    recalled: np.ndarray,
    before: np.ndarray,
    delta: np.ndarray,
    d_seen: np.ndarray,
) -> None:
    """Go back through one GRU step.

    `delta` comes as the gradient in the memory after the step, and is left as its direct share of
    the gradient before the step. `recalled` is replaced by its gradient.
    """
    size = before.shape[1]
    for row in range(len(before)):
        reset, update, candidate = gates[row], gates[row, size:], gates[row, 2 * size :]
        d_reset, d_update, d_candidate = d_seen[row], d_seen[row, size:], d_seen[row, 2 * size :]
        d, old, h, last = delta[row], before[row], recalled[row], recalled[row, 2 * size :]
        for i in range(size):
            d_candidate[i] = d[i] * (ONE - update[i]) * (ONE - candidate[i] * candidate[i])
        for i in range(size):
            d_update[i] = d[i] * (old[i] - candidate[i]) * update[i] * (ONE - update[i])
        for i in range(size):
            d_reset[i] = d_candidate[i] * last[i] * reset[i] * (ONE - reset[i])
        for i in range(2 * size):
            h[i] = d_reset[i]
        for i in range(size):
            last[i], d[i] = d_candidate[i] * reset[i], d[i] * update[i]


@kernel
def _lstm(
    seen: np.ndarray, recalled: np.ndarray, before: np.ndarray, gates: np.ndarray, after: np.ndarray
) -> None:
    """Take one LSTM step.

    `gates` is filled with the input gate, forget gate, candidate and output gate.
    """
    size = before.shape[1] // 2
    for row in range(len(before)):
        x, h, own = seen[row], recalled[row], gates[row]
        for i in range(4 * size):
            own[i] = x[i] + h[i]
        forget, candidate, output = own[size:], own[2 * size :], own[3 * size :]
        for i in range(2 * size):
            own[i] = _sigmoid(own[i])
        for i in range(size):
            candidate[i], output[i] = _tanh(candidate[i]), _sigmoid(output[i])
        old, state, cell = before[row, size:], after[row], after[row, size:]
        for i in range(size):
            cell[i] = forget[i] * old[i] + own[i] * candidate[i]
        for i in range(size):
            state[i] = output[i] * _tanh(cell[i])


@kernel
def _lstm_back(
    gates: np.ndarray,
    recalled: np.ndarray,
    before: np.ndarray,
    delta: np.ndarray,
    d_seen: np.ndarray,
) -> None:
    size = before.shape[1] // 2
    squashed = np.empty(size, f32)
    for row in range(len(before)):
        own, d, old, d_state, d_cell = (
            gates[row],
            d_seen[row],
            before[row, size:],
            delta[row],
            delta[row, size:],
        )
        forget, candidate, output = own[size:], own[2 * size :], own[3 * size :]
        d_forget, d_candidate, d_output, h = d[size:], d[2 * size :], d[3 * size :], recalled[row]
        for i in range(size):
            squashed[i] = _tanh(forget[i] * old[i] + own[i] * candidate[i])
        for i in range(size):
            d_output[i] = d_state[i] * squashed[i] * output[i] * (ONE - output[i])
        for i in range(size):
            d_cell[i] += d_state[i] * output[i] * (ONE - squashed[i] * squashed[i])
        for i in range(size):
            d[i] = d_cell[i] * candidate[i] * own[i] * (ONE - own[i])
        for i in range(size):
            d_forget[i] = d_cell[i] * old[i] * forget[i] * (ONE - forget[i])
        for i in range(size):
            d_candidate[i] = d_cell[i] * own[i] * (ONE - candidate[i] * candidate[i])
        for i in range(size):
            d_state[i], d_cell[i] = 0, d_cell[i] * forget[i]
        for i in range(4 * size):
            h[i] = d[i]


# A cell's step forward and back, and its gates and its memory in multiples of its units.
CELLS = {"gru": (_gru, _gru_back, 3, 1), "lstm": (_lstm, _lstm_back, 4, 2)}


class RecurrentNetwork(Network):
    """A GRU or LSTM.

    Its weights are the MLP's, and then the matrices from the memory to the gates and outputs.
    """

    def __init__(
        self, sizes: Sequence[int], cell: str, activation: str = "relu", bias: bool = True
    ) -> None:
        """`sizes` are the inputs, any dense layers, the cell's units and the outputs."""
        self.sizes, self.cell, (self.units, self.outputs) = tuple(sizes), cell, sizes[-2:]
        self.gates, self.memory_size = (self.units * times for times in CELLS[cell][2:])
        self.trunk = DenseNetwork([*sizes[:-2], self.gates + self.outputs], activation, bias)
        self.size = self.trunk.size + self.units * (self.gates + self.outputs)

    def _parts(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        at, end = self.trunk.size, self.trunk.size + self.units * self.gates
        return (
            weights[:at],
            weights[at:end].reshape(self.units, -1),
            weights[end:].reshape(self.units, -1),
        )

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw weights with which the outputs start small, like the MLP's, and the gates do not."""
        trunk = self.trunk.initial_weights(rng)
        inputs, width, start = self.trunk.layers[-1, :3]
        trunk[start:][: inputs * width].reshape(inputs, width)[:, : self.gates] *= 7
        loop, head = (
            rng.normal(0, gain / self.units**0.5, self.units * size)
            for gain, size in ((0.6, self.gates), (0.1, self.outputs))
        )
        return np.concatenate([trunk, loop, head], dtype=f32)

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        trunk, loop, head = self._parts(weights)
        seen, before = self.trunk.forward(trunk, inputs), np.ascontiguousarray(memory)
        recalled, after = before[:, : self.units] @ loop, np.empty_like(before)
        CELLS[self.cell][0](seen, recalled, before, np.empty_like(recalled), after)
        return seen[:, self.gates :] + after[:, : self.units] @ head, after

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        (trunk, loop, head), (forward, back, *_) = self._parts(weights), CELLS[self.cell]
        seen, trunk_backward = self.trunk.trace(trunk, inputs)
        seen, goes_on, units = (
            seen.reshape(*starts.shape, -1),
            (~starts[..., None]).astype(f32),
            self.units,
        )
        before, after = np.empty((2, *starts.shape, self.memory_size), f32)
        recalled, gates = (np.empty((*starts.shape, self.gates), f32) for _ in range(2))
        for time in range(len(starts)):
            np.multiply(after[time - 1] if time else memory, goes_on[time], out=before[time])
            np.matmul(before[time, :, :units], loop, out=recalled[time])
            forward(seen[time], recalled[time], before[time], gates[time], after[time])
        states = after.reshape(-1, self.memory_size)[:, :units]

        def backward(deltas: np.ndarray) -> np.ndarray:
            """Return the gradient.

            This reuses the arrays of the forward pass, so call it only once.
            """
            seen[..., self.gates :] = deltas.reshape(*starts.shape, -1)
            from_outputs, delta = (
                (deltas @ head.T).reshape(*starts.shape, -1),
                np.zeros_like(before[0]),
            )
            for time in reversed(range(len(starts))):
                delta[:, :units] += from_outputs[time]
                back(gates[time], recalled[time], before[time], delta, seen[time])
                delta[:, :units] += recalled[time] @ loop.T
                delta *= goes_on[time] * (abs(delta) > 1e-20)  # denormals are slow
            d_loop = before.reshape(-1, self.memory_size)[:, :units].T @ recalled.reshape(
                -1, self.gates
            )
            return np.concatenate(
                [trunk_backward(seen), d_loop.ravel(), (states.T @ deltas).ravel()]
            )

        return Unrolled(
            seen.reshape(len(states), -1)[:, self.gates :] + states @ head, backward, after
        )

    def module(self, weights: np.ndarray) -> "nn.Module":
        from .flat import load_weights
        from .modules import Recurrent

        first, *hidden, last = self.sizes
        with seeded_torch(0):
            module = Recurrent(
                first, last, hidden, self.cell, self.trunk.activation, self.trunk.bias
            )
        return load_weights(module, weights)
