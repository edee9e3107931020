"""Policies that give each action a score, and the ways to pick among scores."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ...pong_env.memory import Memory
from ...pong_env.observations.view import View
from ...pong_env.turn import Turn
from ...utils.errors import UserError
from ...utils.machine.jit import kernel
from ...utils.user_code.files import is_ours
from ..inputs.flip import flip_actions
from .policy import Policy

MASKED = -1e9  # a score this low, such as minus infinity, rules its action out

# How to pick among scores: the best; by their softmax; or, for a float, ε-greedily.
Exploration = Literal["greedy", "softmax"] | float


@kernel
def _softmax_pick(scores: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw actions from the softmax of the scores. Return them, and the probability of each."""
    actions, probs = np.empty(len(scores), np.int64), np.empty(len(scores), np.float32)
    for i in range(len(scores)):
        top = max(scores[i, 0], scores[i, 1], scores[i, 2])
        odds = np.exp(scores[i, 0] - top), np.exp(scores[i, 1] - top), np.exp(scores[i, 2] - top)
        total = odds[0] + odds[1] + odds[2]
        draw = noise[i] * total
        moves, goes_down = draw >= odds[0], draw >= odds[0] + odds[1]
        actions[i] = int(moves) + int(goes_down)
        # Indexing `odds` by the action would be a jump that the processor cannot foresee.
        drawn = odds[0] * (not moves) + odds[1] * (moves & (not goes_down)) + odds[2] * goes_down
        probs[i] = drawn / total
    return actions, probs


@kernel
def best_actions(scores: np.ndarray) -> np.ndarray:
    actions = np.empty(len(scores), np.int64)
    for i in range(len(scores)):
        down = scores[i, 2] > max(scores[i, 0], scores[i, 1])
        actions[i] = max(2 * int(down), int(scores[i, 1] > scores[i, 0]))
    return actions


@kernel
def _draw_among_best(scores: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the best action of each row, and draw one where several are equally good.

    The draw uses the low bits of `noise`, whose high bits decide whether to explore.
    """
    actions = best_actions(scores)
    for i in range(len(scores)):
        best = scores[i, actions[i]]
        ties = (scores[i, 0] == best) + (scores[i, 1] == best) + (scores[i, 2] == best)
        if ties > 1:
            skipped = int(noise[i] * 4096 % 1 * ties)
            actions[i] += skipped + (skipped == 1 and scores[i, 1] != best)
    return actions


class ScoringPolicy(Policy):
    """Gives each action a score, a logit or a value, and picks among them."""

    def __init__(self, frameskip: int, view: View, exploration: Exploration) -> None:
        super().__init__(frameskip, view)
        self.exploration: Exploration = exploration

    scores_are_values = False
    records_scores = False  # whether its learner gets them, and need not work them out again

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return scores [n, 3], or [n, 4] with a value, and which rows were flipped, bool [n]."""
        raise NotImplementedError

    def scores_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
        """Do as `scores` does for a policy with a memory, and bring that memory up to date."""
        return self.scores(obs)

    @property
    def plays_by_its_scores(self) -> bool:
        """Whether all that leads from an observation to an action is pongbox's own code."""
        return all(
            name not in vars(self) and is_ours(getattr(type(self), name))
            for name in ("decide", "scores", "scores_with", "plain_module")
        )

    @functools.cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def act(self, obs: Any) -> np.ndarray:
        if self.initial_memory():
            raise UserError(
                "This policy has a memory, which act() alone would lose. Use "
                "player = policy.with_memory(games), then player.act(obs) and player.reset(ended)."
            )
        scores, flipped = self.scores(self.checked(obs))
        noise = self._rng.random(len(scores), np.float32)
        if self.exploration == "softmax":
            return flip_actions(_softmax_pick(scores, noise)[0], flipped)
        return flip_actions(self._nearly_best(scores, lambda: noise), flipped)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        scores, flipped = self.scores_with(obs, turn.memory)
        if self.records_scores and turn.recorded is not None:
            turn.recorded.update(network_scores=scores, network_flipped=flipped)
        if self.exploration == "softmax":
            actions, probs = _softmax_pick(scores, turn.noise)
            turn.report_chances(probs)
            return flip_actions(actions, flipped)
        return flip_actions(self._nearly_best(scores, lambda: turn.noise), flipped)

    def _nearly_best(self, scores: np.ndarray, draw: Callable[[], np.ndarray]) -> np.ndarray:
        if isinstance(epsilon := self.exploration, str):
            return best_actions(scores)
        actions = _draw_among_best(scores, noise := draw())
        explore = noise < epsilon
        drawn = np.minimum(3 * noise[explore] / epsilon, 2).astype(np.int64)
        is_masked = scores[explore, drawn] <= MASKED
        actions[explore] = np.where(is_masked, actions[explore], drawn)
        return actions

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        blank = {name: np.array([one]) for name, one in self.initial_memory().items()}
        return self.explain_with(obs, blank)

    def explain_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, float | None]:
        scores, flipped = self.scores_with(obs, memory)
        own = scores[0, flip_actions(np.arange(3), flipped[:1].repeat(3))]
        if self.scores_are_values:
            epsilon = 0.0 if isinstance(self.exploration, str) else self.exploration
            return (1 - epsilon) * np.eye(3)[own.argmax()] + epsilon / 3, float(own.max())
        odds = np.exp(own - own.max())
        return odds / odds.sum(), float(scores[0, 3]) if scores.shape[1] > 3 else None
