"""The game for direct use: many games, one frame at a time."""

from typing import Any

import numpy as np

from . import kernels as k
from .court import Court, checked_actions
from .rules import Rules, RulesLike, side_index
from .view import Eyes, View


class PongEnv:
    """A batch of games, already served. A game whose point ends is served again at once."""

    def __init__(
        self,
        games: int = 1,
        seed: int = 0,
        rules: RulesLike = None,
        *,
        size: int = 32,
        stack: int = 2,
    ) -> None:
        """`size` and `stack` shape the pixel observation."""
        self.games, self.rules = games, Rules.of(rules)
        self._views = {kind: View(kind, size, stack) for kind in ("state", "dict", "pixels")}
        self._court = Court(games, seed, self.rules)
        self._court.serve()
        self._eyes = Eyes(0), Eyes(1)
        self._final = Court(games, seed, self.rules)
        self._ended = np.zeros(0, np.int64)
        self._final_pixels: dict[int, np.ndarray] = {}

    def observe(self, side: str, obs: str = "state") -> Any:
        """A new array for `side`: float32 [games, 8], or uint8 [games, stack, size, size].

        A pixel stack gains one image for each frame on which it is asked for.
        """
        view = self._view(obs)
        return view.present(self._eyes[side_index(side)].observe(self._court, view))

    def final_observation(self, side: str, obs: str = "state") -> Any:
        """As `observe`, but the games that the last step ended are shown as they ended."""
        view, index = self._view(obs), side_index(side)
        array = self._eyes[index].observe(self._court, view)
        if view.kind == "pixels" and index in self._final_pixels:
            array[self._ended] = self._final_pixels[index]
        else:
            array[self._ended] = Eyes(index).observe(self._final, view, self._ended)
        return view.present(array)

    def step(self, left: Any, right: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Play one frame. Actions are int [games]: 0 stay, 1 up, 2 down.

        Returns rewards, float32 [2, games], and terminated and truncated, bool [games] each.
        """
        court = self._court
        left = checked_actions(left, self.games, "The left")
        right = checked_actions(right, self.games, "The right")
        court.counts[k.ACTION], court.counts[k.ACTION + 1] = left, right
        court.state[k.REWARD :] = 0
        court.advance(1)
        terminated, truncated = court.ends()
        self._keep_endings(court.take_points().games.astype(np.int64))
        court.serve()
        return court.state[k.REWARD :].copy(), terminated, truncated

    def _keep_endings(self, games: np.ndarray) -> None:
        self._ended = games
        k.copy_games(self._court.state, self._final.state, games)
        for eyes in self._eyes:
            if eyes.cameras:
                pixels = eyes.observe(self._court, self._views["pixels"], games)
                self._final_pixels[eyes.side] = pixels

    def _view(self, kind: str) -> View:
        return self._views.get(kind) or View(kind)
