"""The MLP, compiled: the same function as `modules.MLP` without torch's cost per call.

Rows go through all layers a block at a time, so that activations stay in the fastest cache. For
uint8 inputs, which are mostly zero, the first layer visits only the others.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..utils.machine.jit import kernel, require_compiler, subkernel
from .network import Backward, Network
from .tiles import LANES, tile

if TYPE_CHECKING:
    from torch import nn

f32, u64 = np.float32, np.uint64
BLOCK = 64
# Columns of `layers`, int64 [layer, column]. BIAS_AT is -1 without a bias. TAPE_AT is where the
# layer's outputs start among those of all layers.
INPUTS, OUTPUTS, MATRIX_AT, BIAS_AT, TAPE_AT, ACTIVATION = range(6)
TANH, RELU, LINEAR = range(3)


# A tile has as many running totals as there are registers for, since each weight that is loaded
# then serves more multiplications. A processor with 16 lanes has twice the registers.
WIDEST = LANES // 4
_widest_tile, _widest_row = tile(4, WIDEST, ragged=False), tile(1, WIDEST, ragged=False)
_wide_tile, _wide_row = tile(4, 2, ragged=False), tile(1, 2, ragged=False)
_narrow_tile, _narrow_row = tile(8, 1, ragged=True), tile(1, 1, ragged=True)


@kernel
def _aligned(size: int) -> np.ndarray:
    """Return room for floats that starts a cache line. A vector across two lines loads slowly."""
    room = np.empty(size + 16, f32)
    return room[-np.int64(room.ctypes.data) % 64 // 4 :][:size]


@subkernel
def _product(arrays: tuple, rows: int, sizes: tuple, floor: f32) -> None:
    """Work out the whole of the product that `tile` describes."""
    columns = sizes[4]
    widest, wide = columns - columns % (WIDEST * LANES), columns - columns % (2 * LANES)
    for column in range(0, widest, WIDEST * LANES):
        for row in range(0, rows - 3, 4):
            _widest_tile(arrays, sizes, floor, row, column)
        for row in range(rows - rows % 4, rows):
            _widest_row(arrays, sizes, floor, row, column)
    for column in range(widest, wide, 2 * LANES):
        for row in range(0, rows - 3, 4):
            _wide_tile(arrays, sizes, floor, row, column)
        for row in range(rows - rows % 4, rows):
            _wide_row(arrays, sizes, floor, row, column)
    for column in range(wide, columns, LANES):
        for row in range(0, rows - 7, 8):
            _narrow_tile(arrays, sizes, floor, row, column)
        for row in range(rows - rows % 8, rows):
            _narrow_row(arrays, sizes, floor, row, column)


@subkernel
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
    while found % u64(4):  # pad the list, so that values can be taken four at a time
        places[found], values[found] = 0, 0
        found += one
    return int(found)


@subkernel
def _sparse_product(
    inputs: np.ndarray,
    matrix: np.ndarray,
    start: np.ndarray,
    out: np.ndarray,
    units: int,
    floor: f32,
) -> None:
    places, values = (
        np.empty(2 * inputs.shape[1] + 8, np.uint32),
        np.empty(inputs.shape[1] + 4, f32),
    )
    size = u64(units)
    for row in range(len(inputs)):
        at = u64(row) * size
        for unit in range(size):
            out[at + unit] = start[unit]
        for i in range(0, _lit(inputs[row], places, values), 4):
            a, b, c, d = (
                places[i] * size,
                places[i + 1] * size,
                places[i + 2] * size,
                places[i + 3] * size,
            )
            va, vb, vc, vd = values[i], values[i + 1], values[i + 2], values[i + 3]
            for unit in range(size):
                first = va * matrix[a + unit] + vb * matrix[b + unit]
                out[at + unit] += first + (vc * matrix[c + unit] + vd * matrix[d + unit])
        for unit in range(size):
            out[at + unit] = floor if out[at + unit] < floor else out[at + unit]


@subkernel
def _sparse_gradient(
    inputs: np.ndarray, delta: np.ndarray, gradient: np.ndarray, units: int
) -> None:
    places, values = (
        np.empty(2 * inputs.shape[1] + 8, np.uint32),
        np.empty(inputs.shape[1] + 4, f32),
    )
    size = u64(units)
    for row in range(len(inputs)):
        for i in range(_lit(inputs[row], places, values)):
            at, place, value = u64(row) * size, places[i] * size, values[i]
            for unit in range(size):
                gradient[place + unit] += value * delta[at + unit]


@subkernel
def _through_layers(
    weights: np.ndarray,
    layers: np.ndarray,
    floats: np.ndarray,
    images: np.ndarray | None,
    start: int,
    rows: int,
    tape: np.ndarray,
    outputs: np.ndarray,
    zeros: np.ndarray,
) -> None:
    """Run one block of rows. Its hidden layers' outputs go to the start of `tape`."""
    for index in range(len(layers)):
        layer = layers[index]
        size, units, matrix = layer[INPUTS], layer[OUTPUTS], weights[layer[MATRIX_AT] :]
        bias = weights[layer[BIAS_AT] :] if layer[BIAS_AT] >= 0 else zeros
        floor = f32(0 if layer[ACTIVATION] == RELU else -np.inf)
        below = tape[layers[index - 1, TAPE_AT] * rows :] if index else floats[start * size :]
        is_last = layer[ACTIVATION] == LINEAR
        out = outputs[start * units :] if is_last else tape[layer[TAPE_AT] * rows :]
        if images is not None and index == 0:
            _sparse_product(images[start : start + rows], matrix, bias, out, units, floor)
        else:
            _product((below, matrix, bias, out), rows, (size, 1, 0, size, units), floor)
        if layer[ACTIVATION] == TANH:
            for i in range(rows * units):
                out[i] = f32(1) - f32(2) / (np.exp(f32(2) * out[i]) + f32(1))


@subkernel
def _aligned_copy(weights: np.ndarray) -> np.ndarray:
    copy = _aligned(len(weights))
    for i, weight in enumerate(weights):
        copy[i] = weight
    return copy


@kernel
def _forward(
    population: np.ndarray,
    members: np.ndarray,
    layers: np.ndarray,
    floats: np.ndarray,
    images: np.ndarray | None,
    outputs: np.ndarray,
    tape: np.ndarray,
) -> None:
    """Each run of rows with one member, of at most BLOCK, goes through all layers together.

    The inputs are `floats`, flat, or else `images`. With no `members`, every row has the first.
    Unless it is empty, `tape` keeps the hidden layers' outputs, block after block.
    """
    width, count = layers[-1, TAPE_AT], len(outputs) // layers[-1, OUTPUTS]
    zeros, start = np.zeros(max(width, layers[-1, OUTPUTS]), f32), 0
    scratch = _aligned(BLOCK * width)
    if images is None and not len(members) and count > BLOCK:  # enough rows to repay a copy
        population = _aligned_copy(population[0]).reshape(population.shape)
    while start < count:
        member, rows = members[start] if len(members) else 0, 1
        while rows < min(BLOCK, count - start) and (
            not len(members) or members[start + rows] == member
        ):
            rows += 1
        own = tape[start * width :] if len(tape) else scratch
        weights = population[member]
        _through_layers(weights, layers, floats, images, start, rows, own, outputs, zeros)
        start += rows


@kernel
def _backward(
    weights: np.ndarray,
    transposed: np.ndarray,
    layers: np.ndarray,
    floats: np.ndarray,
    images: np.ndarray | None,
    tape: np.ndarray,
    deltas: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add to `gradient`. `transposed` is the weights with each matrix as [outputs, inputs].

    With an empty `tape`, each block first goes forward again, and so never leaves the cache.
    """
    width, count = layers[-1, TAPE_AT], len(deltas) // layers[-1, OUTPUTS]
    scratch, zeros, one = _aligned(BLOCK * width), np.zeros(width, f32), np.ones(1, f32)
    own, weights, no_floor = _aligned(BLOCK * width), _aligned_copy(weights), f32(-np.inf)
    for start in range(0, count, BLOCK):
        rows, delta = min(BLOCK, count - start), deltas[start * layers[-1, OUTPUTS] :]
        if len(tape):
            own = tape[start * width :]
        else:
            _through_layers(weights, layers[:-1], floats, images, start, rows, own, own, zeros)
        for index in range(len(layers) - 1, -1, -1):
            layer = layers[index]
            size, units, matrix = layer[INPUTS], layer[OUTPUTS], gradient[layer[MATRIX_AT] :]
            if layer[BIAS_AT] >= 0:
                bias = gradient[layer[BIAS_AT] :]
                _product((one, delta, bias, bias), 1, (0, 0, 0, rows, units), no_floor)
            if images is not None and index == 0:
                _sparse_gradient(images[start : start + rows], delta, matrix, units)
                continue
            at = layers[index - 1, TAPE_AT] * rows
            below = own[at:] if index else floats[start * size :]
            _product((below, delta, matrix, matrix), size, (1, size, units, rows, units), no_floor)
            if index:
                arrays = delta, transposed[layer[MATRIX_AT] :], zeros, scratch[at:]
                _product(arrays, rows, (units, 1, 0, units, size), no_floor)
                delta = arrays[3]
                if layers[index - 1, ACTIVATION] == RELU:
                    for i in range(rows * size):
                        delta[i] *= f32(below[i] > 0)
                else:
                    for i in range(rows * size):
                        delta[i] *= f32(1) - below[i] * below[i]


_NO_MEMBERS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0, f32)


def _floats_or_images(inputs: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray | None]:
    rows = inputs.reshape(len(inputs), size)
    if inputs.dtype == np.uint8:
        return _NO_FLOATS, np.ascontiguousarray(rows)
    return np.ascontiguousarray(rows, f32).reshape(-1), None


class DenseNetwork(Network):
    """An MLP. In the weights, each layer has its matrix, [inputs, outputs], and then its bias."""

    def __init__(self, sizes: Sequence[int], activation: str = "relu", bias: bool = True) -> None:
        require_compiler("The built-in network")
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

    def shapes(self) -> list[tuple[int, ...]]:
        layers = itertools.pairwise(self.sizes)
        pairs = ([(outputs, inputs), (outputs,)][: 1 + self.bias] for inputs, outputs in layers)
        return [*itertools.chain(*pairs)]

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw weights with He's scaling.

        The last layer is small, so that no action is favoured at first.
        """
        weights = np.zeros(self.size, f32)
        for inputs, outputs, start, _, _, activation in self.layers:
            gain = 0.1 if activation == LINEAR else 2**0.5
            lit = min(inputs, 128)  # a wide input is an image, and few of its pixels count
            weights[start:][: inputs * outputs] = rng.normal(0, gain / lit**0.5, inputs * outputs)
        return weights

    def _run(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray, tape: np.ndarray
    ) -> np.ndarray:
        outputs = np.empty((len(inputs), self.outputs), f32)
        given = _floats_or_images(inputs, self.sizes[0])
        _forward(population, members, self.layers, *given, outputs.reshape(-1), tape)
        return outputs

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self._run(weights[None], _NO_MEMBERS, inputs, _NO_FLOATS)

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        tape = _aligned(len(inputs) * sum(self.sizes[1:-1]))
        outputs = self._run(weights[None], _NO_MEMBERS, inputs, tape)
        return outputs, functools.partial(self.gradient, weights, inputs, tape=tape)

    def gradient(
        self,
        weights: np.ndarray,
        inputs: np.ndarray,
        deltas: np.ndarray,
        tape: np.ndarray = _NO_FLOATS,
    ) -> np.ndarray:
        transposed, gradient = _aligned(len(weights)), _aligned(len(weights))
        gradient[:] = 0
        for size, units, start, *_ in self.layers[1:].tolist():
            at = slice(start, start + size * units)
            transposed[at] = weights[at].reshape(size, units).T.reshape(-1)
        given = _floats_or_images(inputs, self.sizes[0])
        _backward(weights, transposed, self.layers, *given, tape, deltas.reshape(-1), gradient)
        return gradient

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        return self._run(population, members.astype(np.int64), inputs, _NO_FLOATS)

    def module(self, weights: np.ndarray) -> "nn.Module":
        from ..utils.seeds import seeded_globals
        from .flat import load_weights
        from .modules import MLP

        with seeded_globals(0):
            module = MLP(self.sizes[0], self.outputs, self.sizes[1:-1], self.activation, self.bias)
        return load_weights(module, weights)
