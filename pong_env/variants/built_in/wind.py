"""Gusts push the ball up and down."""

from pydantic import Field

from pongbox.pong_env import Game, Variant


class Wind(Variant):
    """Gusts push the ball up and down. Players are not told of them."""

    wind: float = Field(0.2, ge=0, le=1, description="the spread of what a gust adds to vy")
    gust_frames: float = Field(20, ge=1, le=200, description="about how long a gust lasts")

    values = {"gust": 0.0}  # a standard normal number that drifts

    def serve(self, game: Game) -> None:
        game.gust = game.normal()

    def frame(self, game: Game) -> None:
        kept = 1 - 1 / self.gust_frames
        game.gust = kept * game.gust + (1 - kept**2) ** 0.5 * game.normal()
        game.ball_vy = (game.ball_vy + self.wind * game.gust).clip(-32, 32)
