"""Atari's screen as a pixel observation: cropped, mirrored, white on black, and reduced."""

import collections
import functools
from collections.abc import Sequence

import numpy as np

from ...pong_env.court import Court
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.sight import Sight
from .console import X_SCALE, Y_SCALE, Console, court_x, court_y

FIELD = slice(34, 194)  # the rows between the walls; the score is above them
WALL_ROW = 30  # the walls have the ball's colour
# Add these to the column and the row of a pixel in the field, to get the BALL_X and BALL_Y of a
# ball that is centred on it.
COLUMN_TO_RAM, ROW_TO_RAM = 48.5, 46.5
BALL_SIZE = 2 * X_SCALE, 4 * Y_SCALE  # Atari's ball and paddles in our pixels; ours are 8 wide
BALL_PIXELS = 2 * 4
PADDLE_WIDTH = 4 * X_SCALE
PADDLE_SHIFT = 112 - 62 * X_SCALE  # ours stand this much further out


def _shares(centres: np.ndarray, pixel: float, thing: float, size: int) -> np.ndarray:
    """Return what each of Atari's columns or rows adds to each of ours, [Atari's, size].

    Each `pixel` is spread out, so that a `thing` of that length comes to look 8 long.
    """
    width = (8**2 - thing**2 + pixel**2) ** 0.5
    edges = np.linspace(-128, 128, size + 1)
    covered = np.diff(((edges - centres[:, None]) / width).clip(-0.5, 0.5))
    return covered * pixel * (8 / thing) * (size / 256)


@functools.cache
def _reductions(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of rows and of columns, each [paddles or ball, 160, size]."""
    xs = np.asarray(court_x(np.arange(160) + COLUMN_TO_RAM))
    ys = np.asarray(court_y(np.arange(160) + ROW_TO_RAM))
    rows = [_shares(ys, Y_SCALE, thing, size) for thing in (8, BALL_SIZE[1])]
    columns = [
        _shares(xs + np.sign(xs) * PADDLE_SHIFT, X_SCALE, PADDLE_WIDTH, size),
        _shares(xs, X_SCALE, BALL_SIZE[0], size),
    ]
    return np.array(rows), np.array(columns)


def reduced(screen: np.ndarray, size: int) -> np.ndarray:
    """Return an image like our game's, uint8 [size, size], from `Console.screen`.

    Atari's ball is a third of ours in area, and changes size where it meets a wall. So its pixels
    are spread and weighted until it is always as large as ours.
    """
    field = screen[FIELD].ravel()
    lit = np.flatnonzero(field != field[0])
    is_ball = (field[lit] == screen[WALL_ROW, 0]).astype(np.intp)
    (rows, columns), (row, column) = _reductions(size), np.divmod(lit, 160)
    weights = np.where(is_ball, BALL_PIXELS / max(is_ball.sum(), 1), 1)
    image = (weights * rows[is_ball, row].T) @ columns[is_ball, column]
    return (255 * image.clip(0, 1) + 0.5).astype(np.uint8)


class ScreenObserver(Observer):
    """Gives a pixel player Atari's screens, with its stack, handicaps and transform as usual."""

    draws_images = False

    def __init__(self, side: int, consoles: Sequence[Console], delay: int) -> None:
        super().__init__(side)
        self._consoles = consoles
        self._screens = [collections.deque[np.ndarray](maxlen=delay + 1) for _ in consoles]

    def keep_screen(self, game: int, is_serve: bool) -> None:
        if is_serve:
            self._screens[game].clear()
        self._screens[game].append(self._consoles[game].screen())

    def glance(self, court: Court, view: Sight, games: np.ndarray) -> np.ndarray:
        return np.array([reduced(self._screens[game][0], view.size) for game in games])
