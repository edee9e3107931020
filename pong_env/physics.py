"""The game's numbers by name, for whatever reasons about it: planner, solver and input features."""

from typing import NamedTuple

import numpy as np

from . import kernels as k
from .rules import PER_SIDE, SIDES, Rules

STAY, UP, DOWN = k.STAY, k.UP, k.DOWN
SCRIPTS = {"random": k.RANDOM, "tracker": k.TRACKER, "predictor": k.PREDICTOR}


class Paddle(NamedTuple):
    speed: float  # pixels a frame
    reach: float  # the ball is returned within this distance of its centre
    edge: float  # its centre stays within ± this


class Physics(NamedTuple):
    """From one side's view. Each number is the float32 that the game itself uses."""

    own: Paddle
    other: Paddle
    speed_up: float
    frame_limit: int
    wall: float = float(k.WALL)  # the ball's centre stays within ± this in y
    contact: float = float(k.CONTACT)  # and meets a paddle at ± this in x
    top_speed: float = float(k.TOP_SPEED)
    top_slope: float = float(k.TOP_SLOPE)

    @classmethod
    def of(cls, rules: Rules, side: int = 0) -> "Physics":
        table = rules_table(rules).tolist()
        own, other = (
            Paddle(
                row[k.PADDLE_SPEED], row[k.PADDLE_HEIGHT] / 2 + 4, 128 - row[k.PADDLE_HEIGHT] / 2
            )
            for row in (table[side], table[1 - side])
        )
        return cls(own, other, table[0][k.SPEED_UP], rules.frame_limit)


def rules_table(rules: Rules) -> np.ndarray:
    """The rules as kernels take them: float32 [side, column]."""
    rows = [
        [rules.speed_up, rules.frame_limit, *(getattr(rules, f"{side}_{key}") for key in PER_SIDE)]
        for side in SIDES
    ]
    return np.array(rows, np.float32)


def scripted_actions(script: int, frameskip: int, obs: np.ndarray) -> np.ndarray:
    """What the tracker or the predictor does, int [n], given state observations."""
    return k.scripted_actions(script, frameskip, obs)
