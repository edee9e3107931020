"""The MLP, compiled: the same function as `modules.MLP` without torch's cost per call.

Rows go through all layers a block at a time, so that activations stay in the fastest cache. For
uint8 inputs, which are mostly zero, the first layer visits only the others.
"""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..utils.jit import kernel
from .network import Backward, Network

if TYPE_CHECKING:
    from torch import nn

f32, u64 = np.float32, np.uint64
BLOCK = 64
# Columns of `layers`, int64 [layer, column]. BIAS_AT is -1 without a bias. TAPE_AT is where the
# layer's outputs start among those of all layers.
INPUTS, OUTPUTS, MATRIX_AT, BIAS_AT, TAPE_AT, ACTIVATION = range(6)
TANH, RELU, LINEAR = range(3)


@kernel
def _matrix(weights: np.ndarray, layer: np.ndarray) -> np.ndarray:
    size = layer[INPUTS] * layer[OUTPUTS]
    return weights[layer[MATRIX_AT] :][:size].reshape(layer[INPUTS], layer[OUTPUTS])


@kernel
def _on_tape(tape: np.ndarray, layer: np.ndarray, rows: int) -> np.ndarray:
    return tape[layer[TAPE_AT] * rows :][: layer[OUTPUTS] * rows].reshape(rows, layer[OUTPUTS])


@kernel
def _lit(row: np.ndarray, places: np.ndarray, values: np.ndarray) -> int:
    """Write the places and values of the non-zero bytes of `row`, and return their number."""
    one, count, found, whole = u64(1), u64(0), u64(0), len(row) // 4 * 4
    words, marked = row[:whole].view(np.uint32), places[len(row) + 4 :]
    for word in range(len(words)):
        marked[count] = word
        count += u64(words[word] != 0)
    for i in range(count):
        for offset in range(4):
            places[found] = place = u64(4 * marked[i] + offset)
            found += u64(row[place] != 0)
    for place in range(whole, len(row)):
        places[found] = place
        found += u64(row[place] != 0)
    for i in range(found):
        values[i] = f32(row[places[i]]) * f32(1 / 255)
    while found % u64(4):  # so that they can be taken four at a time
        places[found], values[found] = 0, 0
        found += one
    return int(found)


@kernel
def _sparse_product(inputs: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    places, values = (
        np.empty(2 * inputs.shape[1] + 8, np.uint32),
        np.empty(inputs.shape[1] + 4, f32),
    )
    out[:] = 0
    for row in range(len(inputs)):
        for i in range(0, _lit(inputs[row], places, values), 4):
            a, b, c, d = places[i], places[i + 1], places[i + 2], places[i + 3]
            va, vb, vc, vd = values[i], values[i + 1], values[i + 2], values[i + 3]
            for unit in range(out.shape[1]):
                first = va * matrix[a, unit] + vb * matrix[b, unit]
                out[row, unit] += first + (vc * matrix[c, unit] + vd * matrix[d, unit])


@kernel
def _sparse_gradient(inputs: np.ndarray, delta: np.ndarray, gradient: np.ndarray) -> None:
    places, values = (
        np.empty(2 * inputs.shape[1] + 8, np.uint32),
        np.empty(inputs.shape[1] + 4, f32),
    )
    for row in range(len(inputs)):
        for i in range(_lit(inputs[row], places, values)):
            place, value = places[i], values[i]
            for unit in range(delta.shape[1]):
                gradient[place, unit] += value * delta[row, unit]


@kernel
def _activate(weights: np.ndarray, layer: np.ndarray, out: np.ndarray) -> None:
    if layer[BIAS_AT] >= 0:
        bias = weights[layer[BIAS_AT] :]
        for row in range(len(out)):
            for unit in range(out.shape[1]):
                out[row, unit] += bias[unit]
    flat = out.reshape(-1)
    if layer[ACTIVATION] == RELU:
        for i in range(len(flat)):
            flat[i] = max(flat[i], f32(0))
    elif layer[ACTIVATION] == TANH:
        for i in range(len(flat)):
            flat[i] = f32(1) - f32(2) / (np.exp(f32(2) * flat[i]) + f32(1))


@kernel
def _forward_block(
    weights: np.ndarray, layers: np.ndarray, inputs: np.ndarray, tape: np.ndarray
) -> np.ndarray:
    """Fill `tape` with every layer's outputs for a block of rows, and return the last's."""
    out = _on_tape(tape, layers[0], len(inputs))
    if inputs.itemsize == 1:
        _sparse_product(inputs.view(np.uint8), _matrix(weights, layers[0]), out)
    else:
        np.dot(inputs.view(f32), _matrix(weights, layers[0]), out)
    _activate(weights, layers[0], out)
    for layer in layers[1:]:
        out = np.dot(out, _matrix(weights, layer), _on_tape(tape, layer, len(inputs)))
        _activate(weights, layer, out)
    return out


@kernel
def _forward(
    weights: np.ndarray, layers: np.ndarray, inputs: np.ndarray, keep: bool
) -> tuple[np.ndarray, np.ndarray]:
    width, size = layers[-1, TAPE_AT] + layers[-1, OUTPUTS], layers[-1, OUTPUTS]
    tape = np.empty((len(inputs) if keep else BLOCK) * width, f32)
    outputs = np.empty((len(inputs), size), f32)
    for start in range(0, len(inputs), BLOCK):
        block = inputs[start : start + BLOCK]
        out = _forward_block(weights, layers, block, tape[start * width * keep :]).reshape(-1)
        target = outputs.reshape(-1)[start * size :]
        for i in range(len(out)):
            target[i] = out[i]
    return outputs, tape


@kernel
def _forward_members(
    population: np.ndarray, layers: np.ndarray, members: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    """Each run of rows with one member is a block."""
    size = layers[-1, OUTPUTS]
    tape = np.empty(BLOCK * (layers[-1, TAPE_AT] + size), f32)
    outputs = np.empty((len(inputs), size), f32)
    start = 0
    for end in range(1, len(inputs) + 1):
        if end == len(inputs) or members[end] != members[start] or end - start == BLOCK:
            weights = population[members[start]]
            out = _forward_block(weights, layers, inputs[start:end], tape).reshape(-1)
            target = outputs.reshape(-1)[start * size :]
            for i in range(len(out)):
                target[i] = out[i]
            start = end
    return outputs


@kernel
def _add_product(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    product, flat = np.dot(left.T, right).reshape(-1), total.reshape(-1)
    for i in range(len(flat)):
        flat[i] += product[i]


@kernel
def _through_activation(layer: np.ndarray, out: np.ndarray, delta: np.ndarray) -> None:
    values, flat = out.reshape(-1), delta.reshape(-1)
    if layer[ACTIVATION] == RELU:
        for i in range(len(flat)):
            flat[i] *= f32(values[i] > 0)
    else:
        for i in range(len(flat)):
            flat[i] *= f32(1) - values[i] * values[i]


@kernel
def _backward(
    weights: np.ndarray,
    layers: np.ndarray,
    inputs: np.ndarray,
    tape: np.ndarray,
    deltas: np.ndarray,
) -> np.ndarray:
    width = layers[-1, TAPE_AT] + layers[-1, OUTPUTS]
    gradient, scratch = np.zeros_like(weights), np.empty(BLOCK * width, f32)
    transposes = [np.ascontiguousarray(_matrix(weights, layer).T) for layer in layers[1:]]
    for start in range(0, len(inputs), BLOCK):
        block, delta = inputs[start : start + BLOCK], deltas[start : start + BLOCK]
        for index in range(len(layers) - 1, -1, -1):
            layer = layers[index]
            if layer[BIAS_AT] >= 0:
                bias = gradient[layer[BIAS_AT] :]
                for row in range(len(delta)):
                    for unit in range(delta.shape[1]):
                        bias[unit] += delta[row, unit]
            if index > 0:
                below = layers[index - 1]
                out = _on_tape(tape[start * width :], below, len(block))
                _add_product(out, delta, _matrix(gradient, layer))
                delta = np.dot(delta, transposes[index - 1], _on_tape(scratch, below, len(block)))
                _through_activation(below, out, delta)
            elif inputs.itemsize == 1:
                _sparse_gradient(block.view(np.uint8), delta, _matrix(gradient, layer))
            else:
                _add_product(block.view(f32), delta, _matrix(gradient, layer))
    return gradient


def _rows(inputs: np.ndarray) -> np.ndarray:
    return inputs if inputs.ndim == 2 else inputs.reshape(len(inputs), math.prod(inputs.shape[1:]))


class DenseNetwork(Network):
    """Each layer's weights are its matrix, [inputs, outputs], and then its bias."""

    def __init__(self, sizes: Sequence[int], activation: str = "relu", bias: bool = True) -> None:
        self.sizes, self.activation, self.bias = tuple(sizes), activation, bias
        self.size, self.outputs = 0, sizes[-1]
        code = TANH if activation == "tanh" else RELU
        rows, tape_at = [], 0
        for inputs, outputs in itertools.pairwise(sizes):
            bias_at = self.size + inputs * outputs if bias else -1
            rows.append([inputs, outputs, self.size, bias_at, tape_at, code])
            self.size += (inputs + bias) * outputs
            tape_at += outputs
        rows[-1][ACTIVATION] = LINEAR
        self.layers = np.array(rows, np.int64)

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """He's scaling, with a small last layer so that no action is favoured at first."""
        weights = np.zeros(self.size, f32)
        for inputs, outputs, start, _, _, activation in self.layers:
            gain = 0.1 if activation == LINEAR else 2**0.5
            lit = min(inputs, 128)  # a wide input is an image, and few of its pixels count
            weights[start:][: inputs * outputs] = rng.normal(0, gain / lit**0.5, inputs * outputs)
        return weights

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return _forward(weights, self.layers, _rows(inputs), False)[0]

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        rows = _rows(inputs)
        outputs, tape = _forward(weights, self.layers, rows, True)
        return outputs, lambda deltas: _backward(weights, self.layers, rows, tape, deltas)

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        if np.all(members[1:] >= members[:-1]):
            return _forward_members(population, self.layers, members, _rows(inputs))
        order = np.argsort(members, kind="stable")
        outputs = np.empty((len(inputs), self.outputs), f32)
        outputs[order] = self.forward_members(population, members[order], inputs[order])
        return outputs

    def module(self, weights: np.ndarray) -> "nn.Module":
        from ..utils.seeds import seeded_globals
        from .modules import MLP
        from .torch_network import load_weights

        with seeded_globals(0):
            module = MLP(self.sizes[0], self.outputs, self.sizes[1:-1], self.activation, self.bias)
        return load_weights(module, weights)
