"""Pixel observations, drawn directly at their small size."""

import numpy as np

from ...utils.machine.jit import kernel, subkernel
from ...utils.storage.saved_parts import saved
from ..court import Court
from .state_vector import state_vectors


@subkernel
def _draw_box(image: np.ndarray, x: float, y: float, width: float, height: float) -> None:
    """Add to each pixel its share of a rectangle, given by its centre in court coordinates."""
    size = len(image)
    scale = size / 256
    left, right = (x - width / 2 + 128) * scale, (x + width / 2 + 128) * scale
    top, bottom = (y - height / 2 + 128) * scale, (y + height / 2 + 128) * scale
    for row in range(max(int(top), 0), min(int(np.ceil(bottom)), size)):
        tall = min(bottom, row + 1) - max(top, row)
        for column in range(max(int(left), 0), min(int(np.ceil(right)), size)):
            wide = min(right, column + 1) - max(left, column)
            image[row, column] = min(image[row, column] + int(255 * tall * wide + 0.5), 255)


@kernel
def _draw(
    positions: np.ndarray, own_heights: np.ndarray, other_heights: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        for age in range(out.shape[1]):
            image, seen = out[i, age], positions[i, age]
            _draw_box(image, seen[0], seen[1], 8.0, 8.0)
            _draw_box(image, -112.0, seen[2], 8.0, np.float64(own_heights[i]))
            _draw_box(image, 112.0, seen[3], 8.0, np.float64(other_heights[i]))


def images_of(positions: np.ndarray, heights: np.ndarray, side: int, size: int) -> np.ndarray:
    """Draw images, uint8 [n, stack, size, size], from positions [n, stack, 4].

    A position is the ball's x and y, own y and opponent y. The paddles' `heights` are [side, n].
    """
    images = np.zeros((*positions.shape[:2], size, size), np.uint8)
    _draw(positions, heights[side], heights[1 - side], images)
    return images


@kernel
def draw_shapes(images: np.ndarray, shapes: np.ndarray) -> None:
    """Add rectangles, [n, k, 4], to images [n, size, size]."""
    for i in range(len(images)):
        for x, y, width, height in shapes[i]:
            _draw_box(images[i], x, y, np.float64(width), np.float64(height))


@kernel
def _remember(
    history: np.ndarray, stamps: np.ndarray, games: np.ndarray, obs: np.ndarray, now: np.ndarray
) -> None:
    stack = history.shape[1]
    for i, game in enumerate(games):
        new_point = stamps[0, game] != now[0, i]
        if not new_point and stamps[1, game] == now[1, i]:
            continue
        stamps[0, game], stamps[1, game] = now[0, i], now[1, i]
        for age in range(stack):
            for slot, column in enumerate((0, 1, 4, 6)):
                fresh = new_point or age == stack - 1
                history[game, age, slot] = (
                    128 * obs[i, column] if fresh else history[game, age + 1, slot]
                )


class Camera:
    """One side's last `stack` images of each game, kept as the positions that they show."""

    history: np.ndarray = saved("positions")
    stamps: np.ndarray = saved("stamps")  # the serve and the frame of each game's newest image

    def __init__(self, games: int, stack: int) -> None:
        self.history = np.zeros((games, stack, 4), np.float32)
        self.stamps = np.full((2, games), -1, np.int32)

    def look(self, court: Court, side: int, games: np.ndarray, size: int) -> np.ndarray:
        """Add the present frame, once however often asked. Return uint8 [n, stack, size, size]."""
        now = np.stack([court.serves[games], court.ages[games]])
        _remember(self.history, self.stamps, games, state_vectors(court.state, side, games), now)
        heights = court.paddle_heights.take(games, axis=1)
        return images_of(self.history.take(games, axis=0), heights, side, size)
