"""Proximal policy optimisation: several clipped minibatch steps on each rollout."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from ..utils.settings import setting
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics
from .core.scoring import upside_down
from .learning.gradients import Gradient, GradientLearner, mean_metrics
from .learning.networks import NetworkPolicy
from .learning.policy_gradient import (
    CriticSettings,
    choices,
    critic_metrics,
    estimate_advantages,
    mean,
    policy_deltas,
)


class PPOSettings(CriticSettings):
    games: int = setting(CriticSettings, "games", 1024)
    lr: float = setting(CriticSettings, "lr", 4e-3)
    lr_min: float = setting(CriticSettings, "lr_min", 2e-4)
    minibatches: int = Field(4, ge=1, le=1024, description="gradient steps per pass")
    passes: int = Field(1, ge=1, le=100, description="times that each rollout is gone through")
    clip: float = Field(0.2, gt=0, description="how far a probability ratio may move from 1")

    pixel_defaults: ClassVar[dict[str, Any]] = {"games": 512, "lr": 2e-3}


class PPO(GradientLearner):
    """Proximal policy optimisation with a clipped surrogate and minibatches."""

    built_in_name = "ppo"
    Settings = PPOSettings
    has_critic = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        s, steps = self.settings, []
        parts = s.minibatches * self.slices(games)
        rollouts.map(prepare, self.policy(), s)
        for _ in range(s.passes):
            seed = int(self.rng.integers(2**63))
            for part in range(parts):
                gradients = rollouts.map(gradient, self.policy(), s, seed, part, parts)
                steps.append(self.descend(gradients))
        return mean_metrics(steps)


class Batch(NamedTuple):
    """A rollout's decisions, [n], as the policy that played them saw them."""

    inputs: np.ndarray
    actions: np.ndarray
    log_prob: np.ndarray
    advantage: np.ndarray
    targets: np.ndarray


def prepare(rollout: Rollout, policy: NetworkPolicy, settings: PPOSettings) -> None:
    experience = rollout.experience
    inputs, flipped = policy.encoder(flat(experience.obs))
    actions = upside_down(flat(experience.actions), flipped)
    outputs = policy.network.forward(policy.weights, inputs)
    values = outputs[:, 3].reshape(experience.live.shape).copy()
    advantage = flat(estimate_advantages(experience, values, policy, settings))
    log_prob = choices(outputs, actions).log_prob
    rollout.notes["batch"] = Batch(inputs, actions, log_prob, advantage, flat(values) + advantage)


def clipped_surrogate(
    ratio: np.ndarray, advantage: np.ndarray, clip: float
) -> tuple[np.ndarray, np.ndarray]:
    """The objective for each decision, and its gradient in that decision's log-probability."""
    free, clipped = ratio * advantage, np.clip(ratio, 1 - clip, 1 + clip) * advantage
    return np.minimum(free, clipped), free * (free <= clipped)


def gradient(
    rollout: Rollout, policy: NetworkPolicy, settings: PPOSettings, seed: int, part: int, parts: int
) -> Gradient | None:
    if part == 0:
        live = np.flatnonzero(rollout.experience.live)
        rollout.notes["order"] = np.random.default_rng([seed, rollout.index]).permutation(live)
    if not len(rows := rollout.notes["order"][part::parts]):
        return None
    batch = Batch(*(np.take(array, rows, axis=0) for array in rollout.notes["batch"]))
    outputs, backward = policy.network.trace(policy.weights, batch.inputs)
    chosen = choices(outputs, batch.actions)
    log_ratio = chosen.log_prob - batch.log_prob
    ratio, errors = np.exp(log_ratio), outputs[:, 3] - batch.targets
    objective, weights = clipped_surrogate(ratio, batch.advantage, settings.clip)
    deltas = policy_deltas(chosen, batch.actions, weights, settings.entropy, 4)
    deltas[:, 3] = settings.value_weight * errors

    metrics = critic_metrics(
        -mean(objective), mean(chosen.entropy), errors, batch.targets, settings
    )
    metrics |= {
        "advantage": mean(batch.advantage),
        "kl": mean(ratio - 1 - log_ratio),
        "clipped": mean(abs(ratio - 1) > settings.clip),
    }
    return Gradient(backward(deltas), len(rows), metrics)
