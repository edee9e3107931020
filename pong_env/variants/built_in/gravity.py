"""The ball falls, and bounces along the floor."""

from pydantic import Field

from pongbox.pong_env import Game, Variant


class Gravity(Variant):
    """The ball falls, and bounces along the floor."""

    gravity: float = Field(0.15, ge=-4, le=4, description="what each frame adds to the ball's vy")

    def frame(self, game: Game) -> None:
        game.ball_vy += self.gravity
