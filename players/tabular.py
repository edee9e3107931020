"""Q-learning and SARSA with a table, as in chapter 6 of Sutton and Barto.

Q has a row for each cell of a grid over the state, and a column for each action. After each
decision, Q(s, a) moves toward r + γ Q(s', a'). The two differ only in which a' that is.
"""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from ..pong_env.observations.foresight import PLAIN
from ..pong_env.rules import Rules
from ..utils.errors import UserError
from ..utils.machine.jit import kernel
from ..utils.settings import Sizes
from ..utils.storage.saved_parts import saved
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics
from .core.score_policy import Exploration, ScoringPolicy
from .core.settings import Games, LearnerSettings, Steps
from .inputs.encoder import Encoder
from .inputs.flip import flip_actions
from .inputs.grid import BALL_VY, FEATURES, Grid
from .learning import fields
from .learning.encoding_learner import EncodingLearner
from .learning.returns import decayed, epsilon_at

if TYPE_CHECKING:
    from torch import nn

MOST_CELLS = 2_000_000
# A table with a half for each sign passes this share of each change on to the other half. The
# halves are mostly alike, and where they are not, each one's own errors still have the last word.
SHARED = 0.5


class TableSettings(LearnerSettings):
    bins: Sizes = Field((20, 8, 8, 12, 6), description=f"the grid, by {', '.join(FEATURES)}")
    symmetry: fields.Symmetry = True

    games: Games = 4096
    steps: Steps = 16
    gamma: fields.Gamma = 0.98

    alpha: float = Field(0.1, ge=0, le=1, description="the step size at the start")
    alpha_end: float = Field(0.002, ge=0, le=1, description="what alpha decays toward")
    alpha_decay: float = Field(1e7, gt=0, description="time constant of that decay, in decisions")
    epsilon: fields.Epsilon = 0.2
    epsilon_end: fields.EpsilonEnd = 0.01
    epsilon_decay: fields.EpsilonDecay = 1e7

    fixed = (*LearnerSettings.fixed, "bins", "symmetry")
    encoding_needs = ("transform",)
    search_space: ClassVar = {"alpha": "5e-3..0.3", "gamma": "0.85..0.995", "epsilon": "0.03..1"}

    @model_validator(mode="after")
    def _fits_a_table(self) -> "TableSettings":
        if self.obs == "pixels":
            raise ValueError(
                "A table needs a row for each thing that it can see, and there are too many "
                "images. Use obs=state, or mfec for a memory of images."
            )
        if not 2 <= (cells := math.prod(self.bins)) <= MOST_CELLS:
            raise ValueError(f"That grid has {cells:,} cells. Give bins for 2 to {MOST_CELLS:,}.")
        if self.foresight or self.init:
            raise ValueError("A table has no place for foresight, and no network for init=.")
        return self

    def defaults_under(self, rules: Rules, given: Collection[str]) -> dict[str, Any]:
        return {"variant_inputs": len(self.bins) > len(FEATURES)}

    def unused(self) -> dict[str, str]:
        return super().unused() | {"stack": "on a table, which goes by the present frame alone"}


class Transitions(NamedTuple):
    """Decisions in the order in which they were made. Each array is [n]."""

    cells: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    next_cells: np.ndarray
    next_actions: np.ndarray  # -1 where none has been chosen: after a draw, or the rollout's end


@kernel
def q_learning(q: np.ndarray, seen: Transitions, alpha: float, gamma: float, _: float) -> None:
    """Learn toward the best action in the next cell, whichever is then taken."""
    for s, a, reward, terminated, next_s in zip(*seen[:5]):  # noqa: B905
        later = 0.0 if terminated else max(q[next_s, 0], q[next_s, 1], q[next_s, 2])
        q[s, a] += alpha * (reward + gamma * later - q[s, a])


@kernel
def sarsa(q: np.ndarray, seen: Transitions, alpha: float, gamma: float, epsilon: float) -> None:
    """Learn toward the action that was really taken next or, if none was yet, its expectation."""
    for s, a, reward, terminated, next_s, next_a in zip(*seen):  # noqa: B905
        if terminated:
            later = 0.0
        elif next_a >= 0:
            later = q[next_s, next_a]
        else:
            later = (1 - epsilon) * q[next_s].max() + epsilon * q[next_s].mean()
        q[s, a] += alpha * (reward + gamma * later - q[s, a])


class Indexer(NamedTuple):
    """Finds the cell of each observation, after any up-down flip."""

    encoder: Encoder
    grid: Grid
    width: int  # the values that the encoder gives for the newest state

    def __call__(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states, flipped = self.encoder(obs)
        newest = states.reshape(len(obs), math.prod(states.shape[1:]))[:, -self.width :]
        return self.grid.cells(newest), flipped

    def columns(self) -> list[int]:
        """Return the values of the state that decide a cell. The flip goes by the ball's vy."""
        used = {*self.grid.columns.ravel().tolist(), BALL_VY if self.encoder.symmetry else -1}
        return [column for column in range(PLAIN) if column in used]


class TablePolicy(ScoringPolicy):
    scores_are_values = True

    def __init__(self, learner: "TableLearner", exploration: Exploration) -> None:
        super().__init__(learner.settings.frameskip, learner.view, exploration)
        self.index, self.q = learner.index, learner.q

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells, flipped = self.index(obs)
        return self.q.take(cells, axis=0), flipped

    def plain_module(self) -> "nn.Module":
        q = self.q.copy()  # up wins a tie with down, and has to go on doing so after the flip
        q[:, 2] -= (q[:, 1] == q[:, 2]) * (1e-6 * abs(q[:, 2]) + 1e-30)
        return self.index.encoder.around(self.index.grid.module(q, self.index.width))


def transitions_in(rollout: Rollout, index: Indexer) -> Transitions:
    e = rollout.experience
    (cells, flipped), last, final = (index(obs) for obs in (flat(e.obs), e.last_obs, e.final_obs))
    actions = flip_actions(flat(e.actions), flipped).reshape(e.live.shape).astype(np.int8)
    next_cells = e.following(cells.reshape(e.live.shape), last[0], final[0])
    next_actions = e.following(
        actions, *(np.full(len(one[0]), -1, np.int8) for one in (last, final))
    )
    arrays = cells, actions, e.rewards, e.terminated, next_cells, next_actions
    return Transitions(*(array.ravel()[e.live.ravel()] for array in arrays))


class TableLearner(EncodingLearner):
    Settings = TableSettings
    settings: TableSettings  # pyright: ignore[reportIncompatibleVariableOverride]
    shard_games, learns_with_torch = 2048, False
    epoch_frames: ClassVar = {"state": 4_000_000}

    q: np.ndarray = saved("q")  # float32 [cells, 3]; with `has_sign`, for each half in turn
    rule: ClassVar  # one of the two functions above

    def build(self) -> None:
        if len(self.settings.bins) - len(FEATURES) > self.view.width - PLAIN:
            raise UserError(f"bins cuts {', '.join(FEATURES)}, and then only a variant's inputs.")
        if self.view.layout().shape[-1:] != (self.view.width,):
            raise UserError(f"A table needs a transform to keep the state's {PLAIN} values.")
        self.q = np.zeros(((1 + self.has_sign) * math.prod(self.settings.bins), 3), np.float32)

    def add_sign_input(self) -> None:
        super().add_sign_input()
        self.q = np.tile(self.q, (1 + self.has_sign, 1))

    @property
    def index(self) -> Indexer:
        s, width = self.settings, self.view.width
        encoder = Encoder.of(self.view, s.symmetry, False, has_sign=self.has_sign)
        if not self.has_sign:
            return Indexer(encoder, Grid(s.bins), width)
        return Indexer(encoder, Grid(s.bins, width), width + 1 + len(encoder.input_signs))

    def policy(self, sample: bool = False) -> TablePolicy:
        return TablePolicy(self, epsilon_at(self.settings, self.decisions) if sample else "greedy")

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        s, before, self.q = self.settings, self.q, self.q.copy()  # a policy may hold the old table
        alpha = decayed(s.alpha, min(s.alpha_end, s.alpha), s.alpha_decay, self.decisions)
        epsilon = epsilon_at(s, self.decisions)
        for transitions in rollouts.map(transitions_in, self.index):
            type(self).rule(self.q, transitions, alpha, s.gamma, epsilon)
        if self.has_sign:
            self.q += SHARED * np.roll(self.q - before, len(before) // 2, axis=0)
        self.updates += 1
        change = float(abs(self.q - before).mean())
        return {"alpha": alpha, "epsilon": epsilon, "change": change}


class QLearning(TableLearner):
    """Learns each action's worth in a table, supposing the best play afterwards (Q-learning)."""

    built_in_name, rule = "q-learning", q_learning


class Sarsa(TableLearner):
    """Learns each action's worth in a table, from the play that really follows (SARSA)."""

    built_in_name, rule = "sarsa", sarsa
