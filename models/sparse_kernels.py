"""The kernels of the sparse CNN. They work on rows, one for each active place of each image."""

from typing import NamedTuple

import numpy as np

from ..utils.machine.jit import kernel
from .tiles import LANES, shifted, tile

f32, i32, u64 = np.float32, np.int32, np.uint64
NO_FLOOR = f32(-np.inf)
# The units that are worked on at once. Layers are padded to a multiple of NARROW.
NARROW, MEDIUM, WIDE = 8, 16, 64
_narrow = tile(1, 1, ragged=False, lanes=NARROW)
_medium, _wide = (tile(1, units // LANES, ragged=False) for units in (MEDIUM, WIDE))


class Links(NamedTuple):
    """Link i adds input row `sources[i]`, times matrix `taps[i]`, to output row `targets[i]`."""

    sources: np.ndarray
    taps: np.ndarray
    targets: np.ndarray

    def reversed(self) -> "Links":
        return Links(self.targets, self.taps, self.sources)


@kernel
def lit_pixels(images: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the image, place and channels of each lit pixel. Every image's first counts as lit.

    `images` is [n, channels, area], and `words` the same in fours.
    """
    count, channels, area = images.shape
    owners, places = np.empty(count * area + 1, np.int32), np.empty(count * area + 1, np.int32)
    merged, marked, found = np.empty(area // 4, np.uint32), np.empty(area // 4, np.uint32), u64(0)
    for image in range(count):
        for word in range(len(merged)):
            merged[word] = word == 0
        for channel in range(channels):
            for word in range(len(merged)):
                merged[word] |= words[image, channel, word]
        lit_words = u64(0)
        for word in range(len(merged)):
            marked[lit_words] = word
            lit_words += u64(merged[word] != 0)
        for i in range(lit_words):
            for byte in range(4):
                owners[found], places[found] = image, 4 * marked[i] + byte
                found += u64((merged[marked[i]] >> 8 * byte) & 255 != 0)
    values = np.empty((int(found), channels), f32)
    for i in range(found):
        for channel in range(channels):
            values[i, channel] = f32(images[u64(owners[i]), channel, u64(places[i])]) * f32(1 / 255)
    return owners[:found], places[:found], values


@kernel
def links_from(owners: np.ndarray, places: np.ndarray, reach: np.ndarray, area: int) -> tuple:
    """Return the links from these active places, and the image and place of each output row.

    `reach` is [input place, way, 2]: the output place and the tap, and then -1s.
    """
    most = len(owners) * reach.shape[1]
    sources, taps, targets = np.empty(most, i32), np.empty(most, i32), np.empty(most, i32)
    new_owners, new_places, links, rows = np.empty(most, i32), np.empty(most, i32), u64(0), i32(0)
    # `first_row` is where the present image's rows begin
    row_at, first_row = np.full(area, -1, i32), i32(0)
    for i in range(len(owners)):
        first_row = rows if i and owners[i] != owners[i - 1] else first_row
        for way in range(reach.shape[1]):
            place, tap = reach[u64(places[i]), way, 0], reach[u64(places[i]), way, 1]
            if place < 0:
                break
            if row_at[u64(place)] < first_row:
                row_at[u64(place)], new_owners[u64(rows)], new_places[u64(rows)] = (
                    rows,
                    owners[i],
                    place,
                )
                rows = i32(rows + 1)
            sources[links], taps[links], targets[links] = i, tap, row_at[u64(place)]
            links += u64(1)
    return sources[:links], taps[:links], targets[:links], new_owners[:rows], new_places[:rows]


@kernel
def add_products(links: Links, inputs: np.ndarray, matrices: np.ndarray, out: np.ndarray) -> None:
    """Add to `out`, [rows, units]. `matrices` is [taps, channels, units]."""
    _, channels, units = matrices.shape
    wide, medium, sizes = units - units % WIDE, units - units % MEDIUM, (0, 1, 0, channels, units)
    for i in range(len(links.taps)):
        row = shifted(out, links.targets[i] * units)
        matrix = shifted(matrices, links.taps[i] * channels * units)
        arrays = shifted(inputs, links.sources[i] * channels), matrix, row, row
        for column in range(0, wide, WIDE):
            _wide(arrays, sizes, NO_FLOOR, 0, column)
        for column in range(wide, medium, MEDIUM):
            _medium(arrays, sizes, NO_FLOOR, 0, column)
        if medium < units:
            _narrow(arrays, sizes, NO_FLOOR, 0, medium)


@kernel
def add_gradient(links: Links, inputs: np.ndarray, deltas: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` the gradient in `add_products`'s matrices."""
    _, channels, units = out.shape
    wide, medium, sizes = units - units % WIDE, units - units % MEDIUM, (1, 0, units, 1, units)
    for i in range(len(links.taps)):
        matrix = shifted(out, links.taps[i] * channels * units)
        delta = shifted(deltas, links.targets[i] * units)
        arrays = shifted(inputs, links.sources[i] * channels), delta, matrix, matrix
        for channel in range(channels):
            for column in range(0, wide, WIDE):
                _wide(arrays, sizes, NO_FLOOR, channel, column)
            for column in range(wide, medium, MEDIUM):
                _medium(arrays, sizes, NO_FLOOR, channel, column)
            if medium < units:
                _narrow(arrays, sizes, NO_FLOOR, channel, medium)


@kernel
def less_blank(outputs: np.ndarray, blank: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return `outputs - blank[places]`, which numpy does slowly for such short rows."""
    differences = np.empty_like(outputs)
    for row in range(len(places)):
        for unit in range(u64(outputs.shape[1])):
            differences[row, unit] = outputs[row, unit] - blank[u64(places[row]), unit]
    return differences


def sums_by_place(values: np.ndarray, places: np.ndarray, area: int) -> np.ndarray:
    sums, rows = np.zeros((area, values.shape[1]), f32), np.arange(len(places), dtype=np.int32)
    add_products(Links(0 * rows, rows, places), np.ones((1, 1), f32), values[:, None], sums)
    return sums
