"""A block slides up and down in mid court."""

import numpy as np
from pydantic import Field

from pongbox.pong_env import Game, Variant

FACE = 8  # the ball's centre meets the block at this distance from the net


class Wall(Variant):
    """A block slides along the net, and the ball bounces off it. Players are told where it is."""

    wall_height: float = Field(64, ge=2, le=200, description="the block's height in pixels")
    wall_speed: float = Field(1.5, ge=0, le=8, description="pixels that it moves in a frame")

    values = {"wall_y": 0.0, "wall_vy": 0.0}

    def serve(self, game: Game) -> None:
        game.wall_y = (2 * game.uniform() - 1) * (128 - self.wall_height / 2)
        game.wall_vy = np.where(game.uniform() < 0.5, -self.wall_speed, self.wall_speed)
        game.ball_x = np.sign(game.ball_vx) * FACE  # the serve starts clear of the block

    def frame(self, game: Game) -> None:
        edge = 128 - self.wall_height / 2
        game.wall_y = (game.wall_y + game.wall_vy).clip(-edge, edge)
        game.wall_vy[abs(game.wall_y) == edge] *= -1
        game.bounce(self.shapes(game))

    def inputs(self, game: Game, side: int) -> np.ndarray:
        return np.stack([game.wall_y / 128, game.wall_vy / 4], axis=1)

    def shapes(self, game: Game) -> np.ndarray:
        blocks = np.tile([0.0, 0.0, 8.0, self.wall_height], (len(game), 1, 1))
        blocks[:, 0, 1] = game.wall_y
        return blocks
