"""The CNN, compiled for images that are mostly black: the same function as `modules.CNN`.

Away from the lit pixels, every layer's outputs are those of a blank image. So a blank image is
worked out once, and any other only as its difference from that, at the few *active* places that a
lit pixel reaches. A dense layer is treated as a convolution whose output has a single place.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..utils.machine.jit import require_compiler
from ..utils.seeds import seeded_torch
from .module_calls import RunningModule
from .modules import CNN
from .network import Backward
from .sparse_kernels import (
    NARROW,
    Links,
    add_gradient,
    add_products,
    less_blank,
    links_from,
    lit_pixels,
    sums_by_place,
)
from .torch_network import TorchNetwork

f32 = np.float32
BLOCK = 512  # images that go through the layers together, and stay in the cache


def _convolution_reach(height: int, width: int) -> np.ndarray:
    """For 3 × 3 taps at stride 2 with one pixel of padding, an input feeds up to four outputs."""
    reach, across = np.full((height * width, 4, 2), -1, np.int32), (width + 1) // 2
    for y, x, down, right in itertools.product(range(height), range(width), range(2), range(2)):
        out_y, out_x = y // 2 + down, x // 2 + right
        if down <= y % 2 and right <= x % 2 and 2 * out_y < height and 2 * out_x < width:
            tap = 3 * (y + 1 - 2 * out_y) + x + 1 - 2 * out_x
            ways = reach[y * width + x]
            ways[np.count_nonzero(ways[:, 0] >= 0)] = out_y * across + out_x, tap
    return reach


class Layer:
    def __init__(
        self, reach: np.ndarray, matrices: np.ndarray, bias: np.ndarray, activation: str
    ) -> None:
        """Make a layer from places in the weights, with -1 for a zero.

        `matrices` is [taps, channels, units].
        """
        self.reach, self.bias, self.activation = reach, bias, activation
        self.matrices, self.area = np.ascontiguousarray(matrices), int(reach[..., 0].max()) + 1
        sources, ways = np.nonzero(reach[..., 0] >= 0)
        targets, taps = reach[sources, ways].T.copy()
        self.everywhere = Links(sources.astype(np.int32), taps, targets)

    def activated(self, sums: np.ndarray) -> np.ndarray:
        if self.activation == "relu":
            return np.maximum(sums, 0)
        return np.tanh(sums) if self.activation == "tanh" else sums

    def derivative(self, outputs: np.ndarray) -> Any:
        if self.activation == "relu":
            return outputs > 0
        return 1 - outputs * outputs if self.activation == "tanh" else f32(1)


class Blank(NamedTuple):
    """One layer with given weights, on a blank image. The last three are [area, ...]."""

    matrices: np.ndarray
    inputs: np.ndarray
    sums: np.ndarray
    outputs: np.ndarray


class Active(NamedTuple):
    """One layer on a block of images."""

    links: Links
    differences: np.ndarray  # how its inputs differ from the blank image's
    places: np.ndarray
    outputs: np.ndarray


@functools.lru_cache(maxsize=8)
def _layers(
    shape: tuple[int, ...],
    depths: tuple[int, ...],
    widths: tuple[int, ...],
    activation: str,
    bias: bool,
) -> list[Layer]:
    """Return the layers, with their weights where `TorchNetwork` has the torch module's."""
    layers, (channels, height, width), used = [], shape, 0
    for number, units in enumerate([*depths, *widths]):
        if number < len(depths):
            matrices = np.arange(units * channels * 9).reshape(units, channels, 9).T
            reach = _convolution_reach(height, width)
            height, width = (height + 1) // 2, (width + 1) // 2
        else:
            places = np.arange(height * width, dtype=np.int32)
            matrices = np.arange(channels * len(places) * units).reshape(channels, -1, units)
            matrices, reach = matrices.swapaxes(0, 1), np.stack([0 * places, places], 1)[:, None]
            height = width = 1
        biases = used + matrices.size + np.arange(units) if bias else np.full(units, -1)
        more = [(0, 0), (0, -channels % NARROW if number else 0), (0, -units % NARROW)]
        padded = (
            np.pad(used + matrices, more, constant_values=-1),
            np.pad(biases, more[2], constant_values=-1),
        )
        is_last = number == len(depths) + len(widths) - 1
        layers.append(Layer(reach, *padded, "none" if is_last else activation))
        channels, used = units, used + matrices.size + units * bias
    return layers


class SparseCNN(TorchNetwork):
    """The CNN for uint8 images whose area is a multiple of four.

    A population still runs through torch.
    """

    def __init__(
        self,
        module: CNN,
        example: np.ndarray,
        outputs: int,
        channels: Sequence[int],
        hidden: Sequence[int],
        activation: str,
        bias: bool,
    ) -> None:
        """`module` was made with the arguments from `outputs` on."""
        require_compiler("The built-in network")
        super().__init__(module, example)
        self._form = example.shape[1:], tuple(channels), (*hidden, outputs), activation, bias
        self._blank: tuple[np.ndarray, list[Blank]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The module is left behind, since it is slow to send and only torch's paths need it."""
        state = super().__getstate__() | {"_blank": None}
        return {name: value for name, value in state.items() if name != "running"}

    @functools.cached_property
    def running(self) -> RunningModule:  # pyright: ignore[reportIncompatibleVariableOverride]
        shape, channels, (*hidden, outputs), activation, bias = self._form
        with seeded_torch(0):
            return RunningModule(CNN(shape, outputs, channels, hidden, activation, bias))

    @property
    def layers(self) -> list[Layer]:
        return _layers(*self._form)

    def _blanks(self, weights: np.ndarray) -> list[Blank]:
        if self._blank is None or self._blank[0] is not weights:
            first, padded = self.layers[0], np.append(weights, f32(0))
            blanks, inputs = [], np.zeros((len(first.reach), first.matrices.shape[1]), f32)
            for layer in self.layers:
                matrices = padded.take(layer.matrices)
                sums = np.tile(padded[layer.bias], (layer.area, 1))
                add_products(layer.everywhere, inputs, matrices, sums)
                blanks.append(Blank(matrices, inputs, sums, inputs := layer.activated(sums)))
            self._blank = weights, blanks
        return self._blank[1]

    def _through_layers(self, blanks: list[Blank], images: np.ndarray) -> list[Active]:
        images = np.ascontiguousarray(images).reshape(*images.shape[:2], -1)
        (owners, places, differences), passed = lit_pixels(images, images.view(np.uint32)), []
        for layer, blank in zip(self.layers, blanks, strict=True):
            sources, taps, targets, owners, places = links_from(
                owners, places, layer.reach, layer.area
            )
            links, sums = Links(sources, taps, targets), blank.sums.take(places, axis=0)
            add_products(links, differences, blank.matrices, sums)
            passed.append(Active(links, differences, places, layer.activated(sums)))
            differences = less_blank(passed[-1].outputs, blank.outputs, places)
        return passed

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.trace(weights, inputs)[0]

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        blanks, starts = self._blanks(weights), range(0, len(inputs), BLOCK)
        blocks = [self._through_layers(blanks, inputs[start : start + BLOCK]) for start in starts]
        outputs = [
            np.empty((0, self.outputs), f32),
            *(block[-1].outputs[:, : self.outputs] for block in blocks),
        ]

        def backward(deltas: np.ndarray) -> np.ndarray:
            # the padding's gradient goes to the extra last entry
            gradient = np.zeros(len(weights) + 1, f32)
            deltas = np.pad(deltas, [(0, 0), (0, -self.outputs % NARROW)])
            of_active = [deltas[start : start + BLOCK] for start in starts]
            of_blank = deltas.sum(axis=0, keepdims=True)
            for number in reversed(range(len(blanks))):
                actives = [block[number] for block in blocks]
                of_active, of_blank = self._back(
                    number, blanks[number], actives, of_active, of_blank, gradient
                )
            return gradient[:-1]

        return np.concatenate(outputs), backward

    def _back(
        self,
        number: int,
        blank: Blank,
        actives: list[Active],
        of_active: list[np.ndarray],
        of_blank: np.ndarray,
        gradient: np.ndarray,
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Pass the gradient in a layer's differences and blank outputs back to its inputs'."""
        layer, of_matrices = self.layers[number], np.zeros_like(blank.matrices)
        transposed = blank.matrices.swapaxes(1, 2).copy()

        def through(links: Links, inputs: np.ndarray, of_sums: np.ndarray) -> np.ndarray:
            add_gradient(links, inputs, of_sums, of_matrices)
            of_inputs = np.zeros_like(inputs)
            if number:
                add_products(links.reversed(), of_sums, transposed, of_inputs)
            return of_inputs

        below, of_blank_sums = [], of_blank * layer.derivative(blank.outputs)
        for active, of_differences in zip(actives, of_active, strict=True):
            of_sums = of_differences * layer.derivative(active.outputs)
            below.append(through(active.links, active.differences, of_sums))
            # An active place starts from the blank image's sums, and has its outputs taken away.
            taken = of_differences * layer.derivative(blank.outputs.take(active.places, axis=0))
            of_blank_sums += sums_by_place(of_sums - taken, active.places, layer.area)
        of_blank_inputs = through(layer.everywhere, blank.inputs, of_blank_sums)
        gradient[layer.matrices] = of_matrices
        gradient[layer.bias] = of_blank_sums.sum(axis=0)
        return below, of_blank_inputs
