"""A paddle shrinks with each return."""

import numpy as np
from pydantic import Field

from pongbox.pong_env import Game, Variant


class Shrink(Variant):
    """A paddle shrinks with each of its returns. Players are told both heights."""

    shrink: float = Field(0.2, ge=0, le=1, description="share of its height that a return costs")
    least_height: float = Field(8, ge=0, le=256, description="a paddle shrinks no further")

    def frame(self, game: Game) -> None:
        if game.returned.any():
            smaller = np.maximum((1 - self.shrink) * game.paddle_height, self.least_height)
            game.paddle_height = np.where(
                game.returned, np.minimum(smaller, game.paddle_height), game.paddle_height
            )

    def inputs(self, game: Game, side: int) -> np.ndarray:
        """Return its own height and the other's, so that a standard paddle reads 0."""
        return game.paddle_height[[side, 1 - side]].T / 40 - 1
