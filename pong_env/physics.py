"""The game's numbers by name, for whatever reasons about it: planner, solver and input features."""

import functools
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..utils.machine.jit import kernel
from . import decisions
from . import layout as at
from .motion import CONTACT, TOP_SLOPE, TOP_SPEED, WALL
from .rules import DRAWN_RULES, Rules

STAY, UP, DOWN = at.STAY, at.UP, at.DOWN
SCRIPTS = {"random": at.RANDOM, "tracker": at.TRACKER, "predictor": at.PREDICTOR}
_FIXED = float(WALL), float(CONTACT), float(TOP_SPEED), float(TOP_SLOPE)


class Paddle(NamedTuple):
    speed: float  # pixels a frame
    reach: float  # the ball is returned within this distance of its centre
    edge: float  # its centre stays within ± this

    @property
    def height(self) -> float:
        return 2 * (128 - self.edge)


class Physics(NamedTuple):
    """The game's numbers from one side's view. Each is the float32 that the game itself uses."""

    own: Paddle
    other: Paddle
    speed_up: float
    frame_limit: int
    wall: float  # the ball's centre stays within ± this in y
    contact: float  # and meets a paddle at ± this in x
    top_speed: float
    top_slope: float

    @classmethod
    def of(cls, rules: Rules, side: int = 0) -> "Physics":
        """Return the physics of some rules.

        A rule that is drawn counts with the middle of its range.
        """
        return physics_from(middle_rules(rules, side)[0], rules.frame_limit)


@functools.lru_cache
def middle_rules(rules: Rules, side: int) -> np.ndarray:
    """Return one row as `own_first` gives it, with the middle of each range."""
    return own_first(
        np.array([[fmean(rules.bounds(name))] for name in DRAWN_RULES], np.float32), side
    )


def own_first(drawn: np.ndarray, side: int) -> np.ndarray:
    """Return the values of DRAWN_RULES, [rule, n], as float64 [n, rule] from one side's view."""
    return drawn[[0, 2, 1, 4, 3] if side else [0, 1, 2, 3, 4]].T.astype(float, order="C")


@kernel
def physics_from(drawn: np.ndarray, frame_limit: int) -> Physics:
    """Return the physics that one row of `own_first` stands for."""
    own = Paddle(drawn[1], drawn[3] / 2 + 4, 128 - drawn[3] / 2)
    other = Paddle(drawn[2], drawn[4] / 2 + 4, 128 - drawn[4] / 2)
    return Physics(own, other, drawn[0], frame_limit, *_FIXED)


def rules_table(rules: Rules) -> np.ndarray:
    """Return the rules that are never drawn, as kernels take them: float32 [side, column]."""
    paddle = rules.paddle_inertia, rules.paddle_overhang
    ball = rules.slope_kept, rules.bend, rules.top_slope
    rows = [[rules.frame_limit, *rules.rewards(side), *paddle, *ball] for side in (0, 1)]
    return np.array(rows, np.float32)


def ranges_table(rules: Rules) -> np.ndarray:
    """Return the rules that a serve sets: those that are drawn, or that a variant may change."""
    rows = [
        [at.SPEED_UP + row, DRAWN_RULES.index(rules.source_of(name)), *rules.bounds(name)]
        for row, name in enumerate(DRAWN_RULES)
        if rules.variant or len(set(rules.bounds(name))) > 1
    ]
    return np.array(rows, np.float32).reshape(-1, 4)


def scripted_actions(script: int, frameskip: int, obs: np.ndarray) -> np.ndarray:
    """Return what the tracker or the predictor does, int [n], given state observations."""
    return decisions.scripted_actions(script, frameskip, obs)
