"""Squash, for one player: the ball comes back off a wall, and each return pays 1.

pongbox train --rules variant=examples/squash.py
"""

import numpy as np

from pongbox.pong_env import Game, Variant


class Squash(Variant):
    """The left player hits the ball against a wall, and is paid for each return."""

    def frame(self, game: Game) -> None:
        game.bounce(self.shapes(game))
        game.reward[0] += game.returned[0]

    def shapes(self, game: Game) -> np.ndarray:
        return np.tile([112, 0, 32, 256], (len(game), 1, 1))  # it covers the right paddle
