"""Acting, apart from learning: what the loop asks of a side."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ..pong_env import kernels as k
from ..pong_env.court import Court
from ..pong_env.view import View, as_array
from ..utils.errors import UserError
from ..utils.jit import kernel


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
        return self.court.counts[k.AGE][self.rows] == 0

    @property
    def noise(self) -> np.ndarray:
        """Uniform in [0, 1), from each game's own stream. Draw from nothing else."""
        return k.noise(self.court.keys, self.court.counts, self.side, self.rows)

    @property
    def members(self) -> np.ndarray:
        """Which member of a population is playing each game; -1 for none."""
        return self.court.counts[k.MEMBER + self.side][self.rows]

    def report_chances(self, chances: np.ndarray) -> None:
        """Say how likely each action just drawn was. A learner finds it in its experience."""
        self.court.state[k.CHANCE + self.side][self.rows] = chances


class Policy:
    """A way of playing that never changes, so that it can be kept or sent to a worker."""

    script: int | None = None  # set for the players that the game's kernels can run by themselves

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


# How to pick among scores: the best; by their softmax; or, for a float, ε-greedily.
Exploration = Literal["greedy", "softmax"] | float


@kernel
def _softmax_pick(scores: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Actions, and the probability of each."""
    actions, chances = np.empty(len(scores), np.int64), np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        top = max(scores[i, 0], scores[i, 1], scores[i, 2])
        odds = np.exp(scores[i, 0] - top), np.exp(scores[i, 1] - top), np.exp(scores[i, 2] - top)
        total = odds[0] + odds[1] + odds[2]
        draw = noise[i] * total
        actions[i] = int(draw >= odds[0]) + int(draw >= odds[0] + odds[1])
        chances[i] = odds[actions[i]] / total
    return actions, chances


@kernel
def best_actions(scores: np.ndarray) -> np.ndarray:
    actions = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        down = scores[i, 2] > max(scores[i, 0], scores[i, 1])
        actions[i] = max(2 * int(down), int(scores[i, 1] > scores[i, 0]))
    return actions


@kernel
def upside_down(actions: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Swap up and down where `flipped`."""
    out = np.empty(len(actions), np.int64)
    for i in range(len(actions)):
        out[i] = actions[i] ^ (3 * (flipped[i] & (actions[i] != 0)))
    return out


class ScoringPolicy(Policy):
    """Gives each action a score, a logit or a value, and picks among them."""

    def __init__(self, frameskip: int, view: View, exploration: Exploration) -> None:
        super().__init__(frameskip, view)
        self.exploration: Exploration = exploration

    scores_are_values = False

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores [n, 3], or [n, 4] with a value, and bool [n]: which rows are upside down."""
        raise NotImplementedError

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def act(self, obs: Any) -> np.ndarray:
        scores, flipped = self.scores(self.checked(obs))
        noise = self._rng.random(len(scores), np.float32)
        if self.exploration == "softmax":
            return upside_down(_softmax_pick(scores, noise)[0], flipped)
        return upside_down(self._nearly_best(scores, lambda: noise), flipped)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        scores, flipped = self.scores(obs)
        if self.exploration == "softmax":
            actions, chances = _softmax_pick(scores, turn.noise)
            turn.report_chances(chances)
            return upside_down(actions, flipped)
        return upside_down(self._nearly_best(scores, lambda: turn.noise), flipped)

    def _nearly_best(self, scores: np.ndarray, draw: Callable[[], np.ndarray]) -> np.ndarray:
        actions = best_actions(scores)
        if not isinstance(epsilon := self.exploration, str):
            explore = (noise := draw()) < epsilon
            actions[explore] = np.minimum(3 * noise[explore] / epsilon, 2)
        return actions

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        scores, flipped = self.scores(obs)
        own = scores[0, [0, 2, 1] if flipped[0] else [0, 1, 2]]
        if self.scores_are_values:
            epsilon = 0.0 if isinstance(self.exploration, str) else self.exploration
            return (1 - epsilon) * np.eye(3)[own.argmax()] + epsilon / 3, float(own.max())
        odds = np.exp(own - own.max())
        return odds / odds.sum(), float(scores[0, 3]) if scores.shape[1] > 3 else None


@dataclass(frozen=True)
class Fixtures:
    """The points that make up a generation: each member meets the same `trials` serves.

    With G games, game g plays fixtures g, g + G, g + 2G and so on. `spread` neighbouring games go
    to one member, which makes its forward pass a batch. Without `trials` there is no last fixture.
    """

    seed: int
    members: int
    trials: int | None
    spread: int = 1

    def member(self, fixtures: np.ndarray) -> np.ndarray:
        return fixtures // self.spread % self.members

    def ticket(self, fixtures: np.ndarray) -> np.ndarray:
        trial = fixtures // (self.spread * self.members) * self.spread + fixtures % self.spread
        return k.keys_of(np.uint64(self.seed), trial)


@dataclass(frozen=True)
class Lineup:
    """Who plays one side. At each serve one of `policies` is drawn by `odds` to own the point."""

    policies: Mapping[int, Policy]
    odds: dict[int, float] | None = None
    fixtures: Fixtures | None = None  # for a population, which needs only its members' scores
    record: Literal["nothing", "decisions", "points"] = "nothing"
    resting: bool = False  # a population's members finish their points and start no more

    @classmethod
    def of(cls, policy: Policy) -> "Lineup":
        return cls({0: policy})

    @property
    def is_learning(self) -> bool:
        return self.record != "nothing" or (self.fixtures is not None and not self.resting)
