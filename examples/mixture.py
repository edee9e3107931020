"""A variant that draws one of the built-in ones at each serve, or the standard game.

    pongbox train --rules variant=examples/mixture.py,without=wall

The player is not told which game it is in. With `without`, one variant is never met in training.
"""

from typing import Literal

import numpy as np

from pongbox.pong_env import Game, Rules, Variant

PARTS = {name: Rules(variant=name) for name in ("gravity", "spin", "wall", "wind", "shrink")}


class Mixture(Variant):
    """Each point is of one of the built-in variants, or of the standard game."""

    without: Literal["nothing", "gravity", "spin", "wall", "wind", "shrink"] = "nothing"

    values = {"part": 0} | {name: 0 for part in PARTS.values() for name in part.values}

    def serve(self, game: Game) -> None:
        met = [number for number, name in enumerate([*PARTS, "standard"]) if name != self.without]
        game.part = np.take(met, (len(met) * game.uniform()).astype(int))
        for number, part in enumerate(PARTS.values()):
            with game.only(game.part == number) as some:
                part.serve(some)

    def frame(self, game: Game) -> None:
        for number, part in enumerate(PARTS.values()):
            with game.only(game.part == number) as some:
                part.frame(some)

    def shapes(self, game: Game) -> np.ndarray:
        has_wall = game.part == list(PARTS).index("wall")
        return PARTS["wall"].shapes(game) * has_wall[:, None, None]
