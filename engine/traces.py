"""Points kept frame by frame, to judge them, save them or show them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..players.core.policy import Policy
from ..pong_env.court import DRAWN, LEFT_WON, Court
from ..pong_env.drawing import Scene
from ..pong_env.observations.observer import Observer
from ..pong_env.observations.view import View
from ..pong_env.physics import Physics
from ..pong_env.rules import Rules
from ..utils.seeds import derive
from .loop import Loop

MOST_TRACED = 512  # the most games that are traced at once


class Serve(NamedTuple):
    """The first point of `PongEnv(1, seed)`, with the side on which the first player meets it."""

    seed: int
    side: int


class Trace(NamedTuple):
    """One point, from the first player's view."""

    serve: Serve
    physics: Physics
    obs: np.ndarray  # float32 [frames + 1, 8]: the true state before each frame, and at the end
    actions: np.ndarray  # int8 [frames]: its own
    opponent_actions: np.ndarray
    result: int  # 1 for a win, 0 for a draw, -1 for a loss
    returns: int  # its own
    moves: np.ndarray  # int8 [frames, 2]: what moved its paddle and the other, which may be sticky
    rewards: np.ndarray  # float32 [frames]: its own
    scenes: np.ndarray  # float32 [frames + 1, fields]: what is drawn, as `Scene.from_row` takes it

    @property
    def flights(self) -> np.ndarray:
        """The number of each frame's flight, int [frames], which is the returns before it."""
        headings = np.sign(self.obs[:-1, 2])
        return np.cumsum(np.diff(headings, prepend=headings[0]) != 0)


def points_by_side(points: int, home: int | None) -> tuple[int, int]:
    """Return how many points a player plays on each side: half, or else all on its `home` side."""
    on_right = points // 2 if home is None else points * home
    return points - on_right, on_right


def serves_for(points: int, seed: int, home: int | None = None) -> list[Serve]:
    """Return different serves, on the sides that `points_by_side` gives."""
    on_left = points_by_side(points, home)[0]
    return [Serve(derive(seed, "serve", i), int(i >= on_left)) for i in range(points)]


def batches_of(serves: Sequence[Serve], size: int = MOST_TRACED) -> Iterator[list[Serve]]:
    """Yield the serves in batches, each of which is on one side."""
    for side in (0, 1):
        own = [serve for serve in serves if serve.side == side]
        yield from (own[start : start + size] for start in range(0, len(own), size))


def court_for(serves: Sequence[Serve], rules: Rules) -> Court:
    """Return a court with a game for each serve, which plays that point and no other."""
    court = Court(len(serves), 0, rules)
    for game, serve in enumerate(serves):
        court.reseed(game, serve.seed)
    court.limit_serves(1)
    return court


def trace(first: Policy, second: Policy, serves: Sequence[Serve], rules: Rules) -> list[Trace]:
    """Play serves that are all on one side, in the ordinary loop."""
    court, side = court_for(serves, rules), serves[0].side
    loop = Loop.between(court, *((second, first) if side else (first, second)))
    observer, view, seen, taken, earned, drawn = Observer(side), View(), [], [], [], []

    def keep() -> None:
        seen.append(observer.observe(court, view))
        taken.append(np.array([court.actions, court.last_moves], np.int8))
        earned.append(court.rewards[side].copy())
        drawn.append(Scene.columns(court, side))
        court.rewards[side] = 0

    loop.serve()
    keep()
    loop.run(watch=keep)
    obs, (actions, moves) = np.array(seen), np.array(taken[1:]).swapaxes(0, 1)
    rewards, scenes = np.array(earned[1:]), np.array(drawn)
    results = np.where(court.status == DRAWN, 0, np.where(court.status == LEFT_WON + side, 1, -1))
    return [
        Trace(
            serve,
            court.physics(side, game),
            obs[: age + 1, game].copy(),
            actions[:age, side, game].copy(),
            actions[:age, 1 - side, game].copy(),
            int(results[game]),
            int(court.hits[side, game]),
            moves[:age, [side, 1 - side], game],
            rewards[:age, game].copy(),
            scenes[: age + 1, :, game].copy(),
        )
        for game, (serve, age) in enumerate(zip(serves, court.ages, strict=True))
    ]
