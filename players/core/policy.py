"""Acting, apart from learning: what the loop asks of a side."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...pong_env.court import Court
from ...pong_env.rules import Rules
from ...pong_env.view import View, as_array
from ...utils.errors import UserError

if TYPE_CHECKING:
    from torch import nn


class Turn(NamedTuple):
    """The games in which a policy is deciding. Each array is [n], like its observations."""

    court: Court
    side: int
    rows: np.ndarray

    @property
    def games(self) -> np.ndarray:
        """The games' numbers within the run."""
        return self.court.first + self.rows

    @property
    def new_point(self) -> np.ndarray:
        return self.court.ages[self.rows] == 0

    @property
    def noise(self) -> np.ndarray:
        """Uniform in [0, 1), from each game's own stream. Draw from nothing else."""
        return self.court.frame_noise(self.side, self.rows)

    @property
    def members(self) -> np.ndarray:
        """Which member of a population is playing each game; -1 for none."""
        return self.court.members[self.side][self.rows]

    def report_chances(self, chances: np.ndarray) -> None:
        """Say how likely each action just drawn was. A learner finds it in its experience."""
        self.court.action_probs[self.side][self.rows] = chances


class Policy:
    """A way of playing that never changes, so that it can be kept or sent to a worker."""

    script: int | None = None  # set for the players that the game's kernels can run by themselves
    is_random = False  # known to draw its actions, at least now and then

    def __init__(self, frameskip: int = 1, view: View | None = None) -> None:
        self.frameskip, self.view = frameskip, view or View()

    def act(self, obs: Any) -> np.ndarray:
        """Actions, int [n], for observations [n, ...]: 0 stay, 1 up, 2 down."""
        raise NotImplementedError

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """What the loop calls. Override it to use the games' ids, new-point flags or noise."""
        return self.act(self.view.present(obs))

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        """For display: the three action probabilities and the value of a batch of one."""
        return np.eye(3)[self.act(self.view.present(obs))[0]], None

    def check_rules(self, rules: Rules) -> None:
        """Raise a UserError if it cannot play by these."""

    def examine_for_training(self) -> list[str]:
        """Raise a UserError if it is unfit for training, or return remarks on it."""
        return []

    def plain_module(self) -> "nn.Module | None":
        """A new torch module from observations to action scores, if it plays by a network."""
        return None

    @functools.cached_property
    def _layout(self) -> tuple[tuple[int, ...], np.dtype]:
        return self.view.layout()

    def checked(self, obs: Any) -> np.ndarray:
        """A caller's batch of observations as an array that kernels can take."""
        array, (shape, dtype) = as_array(obs), self._layout
        if array.shape[1:] != shape:
            wanted = ", ".join(map(str, ("n", *shape)))
            raise UserError(f"Observations should have shape ({wanted}), not {array.shape}.")
        return np.array(array, dtype, order="C")
