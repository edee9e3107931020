"""Vanilla policy gradient: REINFORCE on the discounted reward-to-go of whole points."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ..utils.declared import saved
from ..utils.settings import setting
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics
from .core.scoring import upside_down
from .learning.gradients import Gradient, GradientLearner, mean_metrics
from .learning.networks import NetworkPolicy
from .learning.policy_gradient import (
    PolicyGradientSettings,
    choices,
    mean,
    policy_deltas,
    still_likely,
)
from .learning.returns import rewards_to_go


class VPGSettings(PolicyGradientSettings):
    games: int = setting(PolicyGradientSettings, "games", 512)
    steps: int = setting(PolicyGradientSettings, "steps", 32)
    gamma: float = setting(PolicyGradientSettings, "gamma", 0.93)
    lr: float = setting(PolicyGradientSettings, "lr", 4e-3)
    lr_decay_every: int = setting(PolicyGradientSettings, "lr_decay_every", 100)
    lr_min: float = setting(PolicyGradientSettings, "lr_min", 5e-4)
    baseline: Literal["none", "avg", "best"] = Field(
        "avg", description="subtracted from returns: their running mean, or greedy play's return"
    )

    pixel_defaults: ClassVar[dict[str, Any]] = {"games": 256}


class VPG(GradientLearner):
    """REINFORCE on whole points, with no critic and a choice of baselines."""

    built_in_name = "vpg"
    Settings = VPGSettings
    whole_points = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 250_000}

    mean_return: float = saved("mean_return")
    returns_seen: int = saved("returns_seen")

    def build(self) -> None:
        super().build()
        self.forget()

    def forget(self) -> None:
        self.mean_return, self.returns_seen = 0.0, 0

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        parts, steps = self.slices(games), []
        for part in range(parts):
            arguments = self.policy(), self.settings, self.mean_return, part, parts
            gradients = [found for found in rollouts.map(gradient, *arguments) if found]
            steps.append(self.descend(gradients))
            for found in gradients:
                self.returns_seen += found.decisions
                share = found.decisions / self.returns_seen
                self.mean_return += share * (found.metrics["reward_to_go"] - self.mean_return)
        return mean_metrics(steps)


def greedy_returns(rollout: Rollout, greedy: NetworkPolicy, gamma: float) -> np.ndarray:
    """For each decision, what greedy play earns from its point's serve against its opponent."""
    experience = rollout.experience
    ends = np.flatnonzero(experience.ended)
    again = rollout.play_again(greedy, experience.tickets[ends, 0], experience.opponents[ends, 0])
    serves = np.concatenate([[0], np.flatnonzero(again.ended)[:-1] + 1])
    earned = rewards_to_go(again.rewards, again.ended, gamma)[serves, 0]
    return np.repeat(earned, np.diff(ends, prepend=-1))


def gradient(
    rollout: Rollout,
    policy: NetworkPolicy,
    settings: VPGSettings,
    mean_return: float,
    part: int,
    parts: int,
) -> Gradient | None:
    experience = rollout.experience
    if part == 0:
        returns = flat(rewards_to_go(experience.rewards, experience.ended, settings.discount))
        baseline = mean_return if settings.baseline == "avg" else 0.0
        if settings.baseline == "best":
            baseline = greedy_returns(rollout, policy, settings.discount)
        rollout.notes.update(returns=returns, advantage=returns - baseline)
    at = slice(len(experience.obs) * part // parts, len(experience.obs) * (part + 1) // parts)
    advantage = rollout.notes["advantage"][at]
    if not len(advantage):
        return None
    inputs, flipped = policy.encoder(experience.obs[at, 0])
    actions = upside_down(experience.actions[at, 0], flipped)
    outputs, backward = policy.network.trace(policy.weights, inputs)
    chosen = choices(outputs, actions)
    # A point may have begun before the last update.
    weights = advantage * still_likely(chosen, experience.chances[at, 0])
    deltas = policy_deltas(chosen, actions, weights, settings.entropy, outputs.shape[1])

    policy_loss, entropy = -mean(weights * chosen.log_prob), mean(chosen.entropy)
    metrics = {
        "loss": policy_loss - settings.entropy * entropy,
        "policy_loss": policy_loss,
        "entropy": entropy,
        "advantage": mean(advantage),
        "reward_to_go": mean(rollout.notes["returns"][at]),
    }
    return Gradient(backward(deltas), len(advantage), metrics)
