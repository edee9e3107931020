"""What the adapters share: games in the one loop, with some sides moved from outside."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import error

from ..engine.loop import Loop
from ..players.core.lineup import Lineup
from ..players.core.policy import Policy
from ..pong_env.court import Court
from ..pong_env.drawing import Painter, Scene
from ..pong_env.observations.handicaps import Handicaps
from ..pong_env.observations.view import View
from ..pong_env.rules import FRAMES_PER_SECOND, Rules
from ..utils.errors import UserError, unknown
from .seeding import game_seed

RENDER_MODES = ["human", "rgb_array"]


class InvalidAction(error.InvalidAction, UserError):
    """An error that is both Gymnasium's InvalidAction and a ValueError."""


def checked_frameskip(frameskip: Any) -> int:
    if not isinstance(frameskip, int | np.integer) or not 1 <= frameskip <= 32:
        raise UserError(f"frameskip should be a whole number from 1 to 32, not {frameskip!r}.")
    return int(frameskip)


def checked_action(action: Any) -> int:
    if isinstance(action, np.ndarray) and action.shape == ():
        action = action[()]
    if not isinstance(action, int | np.integer) or not 0 <= action <= 2:
        raise InvalidAction(f"An action is 0 (stay), 1 (up) or 2 (down), not {action!r}.")
    return int(action)


def view_of(obs: str, size: int, stack: int | None, transform: Any, *handicaps: Any) -> View:
    named = dict(zip(Handicaps.model_fields, handicaps, strict=True))
    return View(obs, size, stack, transform, Handicaps.parse(named, "environment"))


class SteppedGames:
    """Games that are stepped from outside.

    A side with a view in place of a policy holds its last action.
    """

    def __init__(
        self,
        games: int,
        rules: Rules,
        policies: Sequence[Policy | View],
        frameskips: list[int],
        names: tuple[str, str],
        render_mode: str | None,
    ) -> None:
        """`frameskips` are those of the sides that are moved from outside."""
        if render_mode not in (None, *RENDER_MODES):
            raise unknown("render mode", str(render_mode), RENDER_MODES)
        self.games, self.rules, self.render_mode = games, rules, render_mode
        self.lineups = [
            Lineup({}, outside=one) if isinstance(one, View) else Lineup.of(one) for one in policies
        ]
        self.period = math.gcd(*frameskips)
        self.painter = Painter(names, scale=2 if render_mode == "human" else 1)
        self._screen = None
        self._loop: Loop | None = None

    @property
    def loop(self) -> Loop:
        if self._loop is None:
            raise error.ResetNeeded("Call reset() first.")
        return self._loop

    def reset(self, seeds: Sequence[int | None], games: np.ndarray | None = None) -> None:
        """Serve these games, or all. Each one that has a seed starts its stream anew."""
        if self._loop is None:
            court = Court(self.games, game_seed(np.random.SeedSequence()), self.rules)
            self._loop = Loop(court, self.period)
            self._loop.seat(*self.lineups)
            court.limit_serves(0)
        games = np.arange(self.games) if games is None else games
        for game in games.tolist():
            if (seed := seeds[game]) is not None:
                self._loop.court.reseed(game, seed)
                for side in self._loop.sides:
                    side.observer.forget(game)
        self.serve(games)

    def serve(self, games: np.ndarray | slice) -> None:
        court = self.loop.court
        court.take_points()
        court.abandon_points(games)
        court.serves_left[games] = 1
        self.loop.serve()

    def play(self, frames: int) -> np.ndarray:
        """Play some frames.

        Return each side's rewards, float32 [2, games], which the next call overwrites.
        """
        loop = self.loop
        rewards = loop.court.rewards
        rewards.fill(0)
        for _ in range(frames // loop.stride):
            loop.step(loop.stride)
        return rewards

    def observe(self, side: int, view: View) -> np.ndarray:
        return self.loop.sides[side].observer.observe(self.loop.court, view)

    def image(self, game: int = 0) -> np.ndarray:
        return np.array(self.painter.draw(Scene.of(self.loop.court, game)).convert("RGB"))

    def render(self, frames: int = 1) -> np.ndarray | None:
        """Return the first game as an image or, in human mode, show it in a window in real time."""
        if self.render_mode != "human":
            return self.image() if self.render_mode else None
        from ..viewer.screen import Screen

        self._screen = self._screen or Screen(self.painter.size)
        self._screen.pressed()
        self._screen.present([self.painter.draw(Scene.of(self.loop.court))], "")
        self._screen.wait(FRAMES_PER_SECOND / frames)
        return None

    def close(self) -> None:
        if self._screen:
            self._screen.close()
            self._screen = None
