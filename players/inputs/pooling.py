"""A fixed first layer that pools images into a few whitened inputs.

Each image is cut into vertical bands, and each band gives its brightness and how high or low that
lies. Whitening these over a fixed batch of play, as virtual batch normalisation does, makes the dim
ball and its small steps count as much as the bright paddles.
"""

import functools

import numpy as np

from ...models.dense import DenseNetwork
from ...pong_env.court import Court
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...utils.declared import saved
from ...utils.jit import kernel
from .flip import is_bottom_heavy, y_sign

i32 = np.int32
GAMES, FRAMES = 64, 600  # the size of the batch of play that inputs are whitened over
ROWS_AT_ONCE = 8  # one row is too short a loop to be worth starting
DAMPING = 0.01  # keeps whitening from blowing up what hardly varies
EDGE = 20 / 256  # the share of an image's width, at each side, that the ball never enters


@kernel
def column_profiles(
    images: np.ndarray, symmetry: bool, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's sum, and its moment about the middle row: float32 [n, stack, 2, size].

    It also says which are flipped: those `given`, or else those whose newest image is bottom-heavy.
    """
    count, stack, size, _ = images.shape
    profiles, flipped = np.empty((count, stack, 2, size), np.float32), np.empty(count, np.bool_)
    sums, moments = np.empty(size, i32), np.empty(size, i32)
    pixels, width = images.reshape(-1), np.uint64(size)
    for i in range(count):
        for age in range(stack - 1, -1, -1):
            for column in range(width):
                sums[column] = moments[column] = 0
            row = 0
            while row < size:
                start = np.uint64(((i * stack + age) * size + row) * size)
                height = i32(2 * row + 1 - size)
                if row + ROWS_AT_ONCE <= size:
                    for column in range(width):
                        total = moment = i32(0)
                        for down in range(ROWS_AT_ONCE):
                            value = i32(pixels[start + np.uint64(down) * width + column])
                            total, moment = i32(total + value), i32(moment + 2 * down * value)
                        sums[column] += total
                        moments[column] += i32(moment + total * height)
                    row += ROWS_AT_ONCE
                else:
                    for column in range(width):
                        sums[column] += pixels[start + column]
                        moments[column] += i32(pixels[start + column] * height)
                    row += 1
            if age == stack - 1:
                balance = 0
                for column in range(width):
                    balance += moments[column]
                flipped[i] = given[i] if len(given) else symmetry & is_bottom_heavy(balance)
            sign = y_sign(flipped[i])
            for column in range(width):
                profiles[i, age, 0, column] = sums[column]
                profiles[i, age, 1, column] = sign * np.float32(moments[column])
    return profiles, flipped


class Pooling:
    """A linear map from column profiles to inputs. It is saved, and never changes in training."""

    weights: np.ndarray = saved("weights")

    def __init__(
        self, view: View, bands: int, frameskip: int, symmetry: bool, rules: Rules, side: int = 0
    ) -> None:
        self.symmetry = symmetry
        self.layer = DenseNetwork([2 * view.stack * view.size, 2 * view.stack * bands])
        plain = View(view.kind, view.size, view.stack, handicaps=view.handicaps)
        self.weights = _whitened(plain, bands, frameskip, symmetry, rules, side)

    def __call__(
        self, images: np.ndarray, flipped: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        given = np.zeros(0, np.bool_) if flipped is None else flipped
        profiles, flipped = column_profiles(np.ascontiguousarray(images), self.symmetry, given)
        return self.layer.forward(self.weights, profiles), flipped


@functools.lru_cache(maxsize=32)
def _whitened(
    view: View, bands: int, frameskip: int, symmetry: bool, rules: Rules, side: int
) -> np.ndarray:
    """Return the layer's weights.

    All images but the newest count by their difference from the next.
    """
    changes = np.eye(view.stack) - np.eye(view.stack, k=-1)
    banding = np.kron(changes, np.kron(np.diag([1, 1 / view.size]), _shares(view.size, bands)))
    pooled = _reference_profiles(view, frameskip, symmetry, rules, side) @ banding
    mean, spread = pooled.mean(axis=0), pooled.std(axis=0)
    spread += 0.02 * spread.mean() + 1
    variances, axes = np.linalg.eigh(np.cov(((pooled - mean) / spread).T))
    whiten = (axes / np.sqrt(variances + DAMPING)) @ axes.T / spread[:, None]
    # scale the inputs so that their total size is about a state's
    whiten *= min(16 / len(whiten), 1) ** 0.5
    return np.concatenate([(banding @ whiten).ravel(), -mean @ whiten], dtype=np.float32)


def _shares(size: int, bands: int) -> np.ndarray:
    """Return each column's share in each band, [size, bands]. The bands overlap as triangles.

    Of four or more, the outer two hold nothing but a paddle. A ball that is about to be hit can
    then be told from the paddle that hits it.
    """
    edge = max(int(EDGE * size), 1)
    peaks = np.linspace(-0.5, size - 0.5, bands)
    if bands >= 4:
        peaks = [edge - 1, *np.linspace(edge, size - edge - 1, bands - 2), size - edge]
    return np.transpose([np.interp(np.arange(size), peaks, band) for band in np.eye(bands)])


def _reference_profiles(
    view: View, frameskip: int, symmetry: bool, rules: Rules, side: int
) -> np.ndarray:
    """Return the profiles of images from games in which both paddles follow the ball clumsily."""
    court, observer = Court(GAMES, 0, rules), Observer(side)
    rng, seen = np.random.default_rng(0), []
    court.keep_past(view.handicaps.delay)
    for _ in range(FRAMES // frameskip):
        court.serve()
        images = observer.observe(court, view)
        profiles, _ = column_profiles(images, symmetry, np.zeros(0, np.bool_))
        seen.append(profiles.reshape(GAMES, -1))
        gaps = court.ball[1] - court.paddles + rng.normal(0, 20, (2, GAMES))
        court.actions[:] = np.where(abs(gaps) < 8, 0, 1 + (gaps > 0))
        court.advance(frameskip)
    return np.concatenate(seen, dtype=float)
