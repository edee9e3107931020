"""A game in a pygame window, to watch or to play."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine.loop import Loop
from ..players.core.policy import Policy
from ..players.human import HumanPolicy
from ..pong_env.court import Court
from ..pong_env.drawing import Painter, Scene, leaving
from ..pong_env.physics import DOWN, STAY, UP
from ..pong_env.rules import Rules
from ..utils.seeds import derive
from .panels import PANEL_WIDTH, draw_panel
from .screen import Screen

SCALE, MOST_SCALE = 2, 4
HELP = "Space: pause    + −: speed    Tab: what they see    F: full screen    Esc: quit"
_SETUP_KEYS = ("f", "f11", "tab", "i", "+", "=", "[+]", "-", "[-]", "left alt", "right alt")


class Matchup(NamedTuple):
    policies: tuple[Policy, Policy]
    names: tuple[str, str]
    rules: Rules
    caption: str = ""


Source = Callable[[], Matchup]  # asked before each point, so that the players may change


class Show:
    """The game behind a window: one point after another, a frame at a time."""

    def __init__(self, source: Source, seed: int, goal: int | None) -> None:
        """With a `goal`, the game ends when a side has that many points."""
        self.source, self.seed, self.goal = source, seed, goal
        self.score, self.points = [0, 0], 0
        self._start_point()
        self._frames = self._play()

    @property
    def humans(self) -> list[HumanPolicy]:
        return [policy for policy in self.matchup.policies if isinstance(policy, HumanPolicy)]

    @property
    def winner(self) -> str | None:
        if self.goal is None or max(self.score) < self.goal:
            return None
        return self.matchup.names[int(np.argmax(self.score))]

    def step(self) -> None:
        self.scene = next(self._frames, self.scene)

    def _start_point(self) -> None:
        self.matchup = self.source()
        court = Court(1, derive(self.seed, "window", self.points), self.matchup.rules)
        court.limit_serves(1)
        self.loop = Loop.between(court, *self.matchup.policies)
        self.loop.serve()
        self.scene = Scene.of(court)

    def _play(self) -> Iterator[Scene]:
        while True:
            court = self.loop.court
            yield from [self.scene] * (25 if self.humans else 0)  # a moment to get ready
            while not court.is_idle():
                self.loop.step(1)
                yield Scene.of(court)
            points = court.take_points()
            if points.score(0)[0] != 0.5:
                yield from leaving(self.scene)
                self.score[int(points.won(1)[0])] += 1
            self.points += 1
            yield from [self.scene] * 10
            if self.winner:
                return
            self._start_point()


class Window:
    def __init__(
        self,
        source: Source,
        fps: float,
        seed: int = 0,
        goal: int | None = None,
        levels: Mapping[str, Source] | None = None,
        fullscreen: bool = False,
    ) -> None:
        """A game with a person in it waits for a key. Until then, 1, 2 and 3 choose a level."""
        self.show, self.fps, self.levels = Show(source, seed, goal), fps, dict(levels or {})
        self.waiting = bool(self.show.humans)
        self.paused = self.inside = False
        self._painter = Painter(scale=SCALE)
        self._owed = 0.0
        self.screen = Screen(self._painter.size)
        if fullscreen:
            self.screen.switch_fullscreen()

    def run(self) -> None:
        """Run until the window is closed."""
        try:
            while self.tick():
                self.screen.wait(min(max(self.fps, 10), 60))
        finally:
            self.screen.close()

    def tick(self) -> bool:
        """Take the keys, play the frames that are due, and draw.

        Return False once the user has left.
        """
        for key in self.screen.pressed():
            if key == "escape" and self.screen.is_full:
                self.screen.switch_fullscreen()
            elif key in ("escape", "q"):
                return False
            else:
                self._obey(key)
        self._steer()
        if not self.paused and not self.waiting:
            self._owed += self.fps / min(max(self.fps, 10), 60)
        while self._owed >= 1:
            self._owed -= 1
            self.show.step()
        self._draw()
        return True

    def _obey(self, key: str) -> None:
        levels = {str(number): one for number, one in enumerate(self.levels.values(), 1)}
        if key in levels and (self.waiting or self.show.winner):
            self.show, self.waiting = Show(levels[key], self.show.seed + 1, self.show.goal), True
        elif self.waiting and key not in _SETUP_KEYS:
            self.waiting = False
        elif key in ("f", "f11"):
            self.screen.switch_fullscreen()
        elif key in ("space", "p"):
            self.paused = not self.paused
        elif key in (".", "right", "n"):
            self.paused, self._owed = True, 1
        elif key in ("+", "=", "[+]"):
            self.fps = min(self.fps * 1.5, 2000)
        elif key in ("-", "[-]"):
            self.fps = max(self.fps / 1.5, 1)
        elif key in ("tab", "i"):
            self.inside = not self.inside
            panels = 2 * PANEL_WIDTH * self.screen.room[1] // Painter(scale=SCALE).size[1]
            self.screen.widen(panels if self.inside else -panels)
        elif key == "return" and self.show.winner:
            self.show = Show(self.show.source, self.show.seed + 1, self.show.goal)

    def _steer(self) -> None:
        """Two humans have W/S on the left and the arrows on the right. One may use either."""
        held, humans = self.screen.held, self.show.humans
        pairs = (
            [[("w", "s")], [("up", "down")]] if len(humans) == 2 else [[("w", "s"), ("up", "down")]]
        )
        for human, own in zip(humans, pairs, strict=False):
            up, down = (any(pair[way] in held for pair in own) for way in (0, 1))
            human.action = STAY if up == down else UP if up else DOWN

    def _draw(self) -> None:
        # The panels are drawn for one size. Without them, the court is drawn as large as it shows.
        wanted = min(map(operator.truediv, self.screen.room, Painter().size))
        scale = SCALE if self.inside else min(max(math.ceil(wanted), SCALE), MOST_SCALE)
        if scale != self._painter.scale:
            self._painter = Painter(scale=scale)
        show, painter = self.show, self._painter
        matchup = show.matchup
        state = "paused" if self.paused else f"{self.fps:.0f} frames/s"
        painter.names = matchup.names
        painter.caption = " · ".join(filter(None, [matchup.caption, state]))
        images: list[Any] = [painter.draw(show.scene, (show.score[0], show.score[1]))]
        if self.inside:
            size = PANEL_WIDTH, painter.size[1]
            left, right = (draw_panel(show.loop, side, size) for side in (0, 1))
            images = [left, *images, right]
        self.screen.present(images, HELP, self._message())

    def _message(self) -> list[str]:
        levels = "    ".join(f"{number}: {name}" for number, name in enumerate(self.levels, 1))
        if winner := self.show.winner:
            ending = "You win!" if winner == "you" else f"{winner} wins!"
            return [ending, "Enter plays again", *filter(None, [levels])]
        if self.waiting:
            keys = (
                "Left: W and S.  Right: the arrows."
                if len(self.show.humans) == 2
                else "Move with W and S, or the arrows."
            )
            return ["Press any key to start", keys, *filter(None, [levels])]
        return (
            ["Paused", "Space goes on, and . plays one frame"]
            if self.paused and self.show.humans
            else []
        )
