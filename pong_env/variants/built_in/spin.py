"""A moving paddle curves the ball."""

import numpy as np
from pydantic import Field

from pongbox.pong_env import Game, Variant


class Spin(Variant):
    """A moving paddle curves the ball the way that it moved. Players are told the spin."""

    spin: float = Field(0.3, ge=-2, le=2, description="what full spin adds to vy on each frame")
    spin_kept: float = Field(0.96, ge=0, le=1, description="share of its spin that a frame keeps")

    values = {"spin": 0.0}  # from -1 to 1

    def frame(self, game: Game) -> None:
        game.spin *= self.spin_kept
        if game.returned.any():
            sliding = (game.paddle_vy * game.returned).sum(axis=0) / 4
            game.spin = np.where(game.returned.any(axis=0), sliding.clip(-1, 1), game.spin)
        game.ball_vy += self.spin * game.spin

    def inputs(self, game: Game, side: int) -> np.ndarray:
        return game.spin[:, None]
