"""Letting a policy play several Atari games, through the loop that runs our own game.

Before each frame, the court is overwritten with what the consoles show. So a player has its
frameskip, handicaps, transform and memory as it does anywhere else.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...engine.loop import Loop
from ...players.core.lineup import Lineup
from ...players.core.policy import Policy
from ...pong_env.court import LIVE, Court
from ...pong_env.physics import STAY
from ...pong_env.rules import SIDES, Rules
from .console import Console
from .screen import ScreenObserver


class Bridge:
    def __init__(
        self, policy: Policy, rules: Rules, side: int, seeds: Sequence[int], consoles: list[Console]
    ) -> None:
        """`rules` and `side` are those that the player knows."""
        self.consoles, self.side = consoles, side
        self.court = Court(len(consoles), 0, Rules.of({"frame_limit": 100_000}, rules))
        for game, seed in enumerate(seeds):
            self.court.reseed(game, seed)
        self.loop = Loop(self.court, 1)
        self.loop.seat(*[Lineup.of(policy), Lineup({})][:: -1 if side else 1])
        self.screens = None
        if policy.view.kind == "pixels":
            self.screens = ScreenObserver(side, consoles, policy.view.handicaps.delay)
            self.loop.sides[side].observer = self.screens
        speeds = [rules.bounds(f"{name}_paddle_speed")[1] for name in SIDES]
        self._top_speeds = np.array(speeds)[:, None]
        self._paddles = np.zeros((2, len(consoles)))
        self._had_ball = np.zeros(len(consoles), bool)

    def play(self) -> Iterator[None]:
        """Play all the games to their ends, and yield after each of our frames."""
        while not all(console.is_over for console in self.consoles):
            for console, action in zip(self.consoles, self.actions(), strict=True):
                console.step(action)
            yield

    def actions(self) -> list[int]:
        """Return the player's actions. Without a ball there is no point, and so no move."""
        has_ball = np.array([one.has_ball and not one.is_over for one in self.consoles])
        self._show(has_ball)
        self.loop.step(1)
        self.court.take_points()
        return np.where(has_ball, self.court.actions[self.side], STAY).tolist()

    def _show(self, has_ball: np.ndarray) -> None:
        """Put the consoles' positions on the court."""
        court, is_serve = self.court, has_ball & ~self._had_ball
        self._had_ball = has_ball
        court.abandon_points(slice(None))
        if is_serve.any():
            court.limit_serves(is_serve.astype(np.int32))
            self.loop.serve()
        court.status[has_ball] = LIVE  # only Atari says when a point ends
        positions = np.array([console.position() for console in self.consoles]).T
        paddles = positions[4:][:: -1 if self.side else 1]
        court.ball[:] = positions[:4]
        court.ball[::2] *= -1 if self.side else 1
        court.paddles[:] = paddles
        # A player has never seen a paddle go faster than its own rules allow.
        moved = (paddles - self._paddles).clip(-self._top_speeds, self._top_speeds)
        court.paddle_velocities[:], self._paddles = moved * ~is_serve, paddles
        if self.screens:
            for game in np.flatnonzero(has_ball).tolist():
                self.screens.keep_screen(game, is_serve[game])
