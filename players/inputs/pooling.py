"""A fixed first layer that pools images into a few whitened inputs.

Each image is cut into vertical bands, and each band gives its brightness and how high or low that
lies. Whitening these over a fixed batch of play, as virtual batch normalisation does, makes the
ball's small steps count as much as its place.
"""

import functools

import numpy as np

from ...models.dense import DenseNetwork
from ...pong_env.court import Court
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.pixels import draw_shapes
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...utils.storage.saved_parts import Tree, check_keys, like
from .profiles import Normalisation, column_profiles

GAMES, FRAMES = 64, 600  # the size of the batch of play that inputs are whitened over
# Whitening takes each input to vary by at least this much, so that it cannot blow up what hardly
# varies in play. Heights run from -1 to 1, and a paddle's brightness is its share of the court.
LEAST_SPREAD, LEAST_PADDLE_SPREAD = 0.01, 0.1
BANDS_WITH_SHAPES = 5


class Pooling:
    """A linear map from column profiles to inputs. It is saved, and never changes in training."""

    def __init__(
        self, view: View, bands: int, frameskip: int, symmetry: bool, rules: Rules, side: int = 0
    ) -> None:
        self.symmetry, self.normalisation = symmetry, Normalisation.for_size(view.size)
        self.layer = DenseNetwork([2 * view.stack * view.size, 2 * view.stack * bands])
        plain = View(view.kind, view.size, view.stack, handicaps=view.handicaps)
        rules = rules if rules.is_playable else Rules()  # a save's own weights will follow
        self.weights = _whitened(plain, bands, frameskip, symmetry, rules, side)

    def __call__(
        self, images: np.ndarray, flipped: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        profiles, flipped = column_profiles(images, self.normalisation, self.symmetry, flipped)
        return self.layer.forward(self.weights, profiles), flipped

    def to_tree(self) -> Tree:
        return {"weights": self.weights, "normalisation": self.normalisation._asdict()}

    def from_tree(self, tree: Tree) -> None:
        """An older save has no normalisation, and its weights were made for images as they are."""
        check_keys(tree, ["weights"], ["normalisation"])
        self.weights = like(self.weights, tree["weights"], "the pooling layer")
        self.normalisation = Normalisation(**tree.get("normalisation", {}))


@functools.lru_cache(maxsize=32)
def _whitened(
    view: View, bands: int, frameskip: int, symmetry: bool, rules: Rules, side: int
) -> np.ndarray:
    """Return the layer's weights.

    All images but the newest count by their difference from the next.
    """
    profiles, heights_vary, drawn = _reference_play(view, frameskip, symmetry, rules, side)
    shares, ball_share = _shares(view.size, bands), 1.0
    if bands >= BANDS_WITH_SHAPES and 0 < np.count_nonzero(drawn) <= view.size // 2:
        # A variant's shapes get a band to themselves, since their light would drown the ball's.
        shares = np.insert(_shares(view.size, bands - 1) * (drawn == 0)[:, None], 1, drawn > 0, 1)
        ball_share = 1 / (1 + drawn.sum() / (view.size / 32) ** 2)
    changes = np.eye(view.stack) - np.eye(view.stack, k=-1)
    banding = np.kron(changes, np.kron(np.diag([1, 1 / view.size]), shares))
    if not heights_vary:  # a network would read a paddle of another height as a ball beside it
        edge, by_column = Normalisation.for_size(view.size).edge, (view.stack, 2, view.size, -1)
        banding.reshape(by_column)[:, 0, [*range(edge), *range(-edge, 0)]] = 0
    pooled = profiles @ banding
    least = np.full((view.stack, 2, bands), LEAST_SPREAD)
    least[:, :, 1:-1] *= ball_share
    least[:, 0, [0, -1]] = LEAST_PADDLE_SPREAD
    covariance = np.cov(pooled.T) + np.diag(least.ravel() ** 2)
    mean, spread = pooled.mean(axis=0), np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    whiten = (axes / np.sqrt(variances)) @ axes.T / spread[:, None]
    # scale the inputs so that their total size is about a state's
    whiten *= min(16 / len(whiten), 1) ** 0.5
    return np.concatenate([(banding @ whiten).ravel(), -mean @ whiten], dtype=np.float32)


def _shares(size: int, bands: int) -> np.ndarray:
    """Return each column's share in each band, [size, bands]. The bands overlap as triangles.

    Of four or more, the outer two hold nothing but a paddle. A ball that is about to be hit can
    then be told from the paddle that hits it.
    """
    edge = Normalisation.for_size(size).edge
    peaks = np.linspace(-0.5, size - 0.5, bands)
    if bands >= 4:
        peaks = [edge - 1, *np.linspace(edge, size - edge - 1, bands - 2), size - edge]
    return np.transpose([np.interp(np.arange(size), peaks, band) for band in np.eye(bands)])


def _reference_play(
    view: View, frameskip: int, symmetry: bool, rules: Rules, side: int
) -> tuple[np.ndarray, bool, np.ndarray]:
    """Play games in which both paddles follow the ball clumsily.

    Return the profiles of their images, whether a paddle had more than one height, and how many
    pixels of each column between the paddles a variant's shapes have covered on average.
    """
    court, observer = Court(GAMES, 0, rules), Observer(side)
    normalisation = Normalisation.for_size(view.size)
    rng, seen, drawn = np.random.default_rng(0), [], np.zeros(view.size)
    court.keep_past(view.handicaps.delay)
    for _ in range(FRAMES // frameskip):
        court.serve()
        images = observer.observe(court, view)
        profiles, _ = column_profiles(images, normalisation, symmetry)
        seen.append(profiles.reshape(GAMES, -1))
        draw_shapes(alone := np.zeros_like(images[:, 0]), court.shapes())
        drawn += alone.sum(axis=(0, 1))[:: 1 - 2 * side] / 255
        court.follow_clumsily(rng)
        court.advance(frameskip)
    drawn[: normalisation.edge] = drawn[-normalisation.edge :] = 0
    heights_vary = bool(np.ptp(court.paddle_heights, axis=1).any())
    return np.concatenate(seen, dtype=float), heights_vary, drawn / (GAMES * len(seen))
