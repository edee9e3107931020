"""Bricks, for one player: each brick that the ball breaks pays 1, and the last one wins the point.

pongbox train --rules variant=examples/bricks.py
"""

import numpy as np

from pongbox.pong_env import Game, Variant

BRICKS = np.array([[x, y, 10, 30] for x in (66, 78, 90) for y in range(-112, 128, 32)])
BACK_WALL = [112, 0, 32, 256]  # it covers the right paddle


class Bricks(Variant):
    """The left player breaks a wall of bricks, and is paid for each."""

    values = {"standing": [1] * len(BRICKS)}

    def frame(self, game: Game) -> None:
        broken = game.bounce(self.shapes(game))[:, :-1].T
        game.standing -= broken
        game.reward[0] += broken.sum(axis=0)
        game.end(~game.standing.any(axis=0), "left")

    def shapes(self, game: Game) -> np.ndarray:
        bricks = BRICKS * game.standing.T[:, :, None]  # a broken one has no size
        return np.concatenate([bricks, np.tile(BACK_WALL, (len(game), 1, 1))], axis=1)
