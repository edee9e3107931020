"""The one frame loop. Training, matches, recordings, the window and the adapters all run it."""

import math
from collections.abc import Callable

import numpy as np

from ..players.core.lineup import Lineup
from ..players.core.policy import Policy
from ..pong_env.court import Court
from .side import Side

SCRIPTED_PERIOD = 16


class Loop:
    """Steps a court's games with a `Side` on the left and on the right.

    Points are served only on ticks that are multiples of `period`. Make it a multiple of the
    frameskip of every side that is recorded: that side then decides in all its games at once.
    """

    def __init__(self, court: Court, period: int) -> None:
        self.court, self.period, self.stride = court, period, period
        self.sides = [Side(court, 0), Side(court, 1)]
        self.tick = 0

    @classmethod
    def between(cls, court: Court, left: Policy, right: Policy) -> "Loop":
        loop = cls(court, period_of([left, right]))
        loop.seat(Lineup.of(left), Lineup.of(right))
        return loop

    def seat(self, left: Lineup, right: Lineup) -> None:
        """Say who plays from now on. Points in progress stay with the keys that own them."""
        self.sides[0].take(left)
        self.sides[1].take(right)
        self.court.use_scripts(self.sides[0].scripts + self.sides[1].scripts)
        self.court.use_stickies(self.sides[0].stickies + self.sides[1].stickies)
        skips = (policy.frameskip for side in self.sides for _, policy in side.deciders)
        self.stride = math.gcd(self.period, *skips)

    def serve(self) -> np.ndarray:
        """Start a point wherever one may start, and choose its players. Return those games."""
        games = self.court.serve()
        if len(games):
            left, right = self.sides
            right.deal_members(games)
            left.deal_members(games)  # last, so that two populations meet left's serves
            left.deal_owners(games)
            right.deal_owners(games)
        return games

    def step(self, frames: int) -> None:
        """Let whoever is due decide, then play `frames` frames, at most up to the next decision."""
        left, right = self.sides
        left.decide(self.tick)
        right.decide(self.tick)
        if watching := [side for side in self.sides if side.watches_opponent(self.tick)]:
            self.court.advance(1)  # a scripted opponent decides in here
            for side in watching:
                side.buffer.note_opponent()
        self.court.advance(frames - bool(watching))
        self.tick += frames
        left.close_decisions(self.tick)
        right.close_decisions(self.tick)

    def run(self, until: float = math.inf, watch: Callable[[], None] | None = None) -> None:
        """Play up to a tick, or until no point is left to play. `watch` sees every frame."""
        while self.tick < until:
            if self.tick % self.period == 0 and not len(self.serve()) and self.court.is_idle():
                self.tick = self.tick if until == math.inf else int(until)
                return
            frames = 1 if watch else self.stride - self.tick % self.stride
            self.step(int(min(frames, until - self.tick)))
            if watch:
                watch()

    def copy_games(self, sources: np.ndarray, targets: np.ndarray) -> None:
        """Make some games the twins of others, with all that their players have seen."""
        self.court.copy_games(sources, targets)
        for side in self.sides:
            side.observer.copy_games(sources, targets)
            side.memory.copy_games(sources, targets)

    def is_finished(self) -> bool:
        """Return whether every point that may be played is over, and recorded."""
        return self.court.is_idle() and not any(side.has_open_decisions for side in self.sides)


def period_of(policies: list[Policy]) -> int:
    """Return a period for games that nobody records, which holds no serve for long."""
    return math.gcd(*(p.frameskip for p in policies if p.script is None)) or SCRIPTED_PERIOD
