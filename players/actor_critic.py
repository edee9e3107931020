"""Advantage actor-critic: one gradient step on every short rollout."""

from typing import Any, ClassVar

import numpy as np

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
    still_likely,
)


class ActorCriticSettings(CriticSettings):
    games: int = setting(CriticSettings, "games", 1024)
    lr: float = setting(CriticSettings, "lr", 8e-3)
    lr_decay_every: int = setting(CriticSettings, "lr_decay_every", 60)
    lr_min: float = setting(CriticSettings, "lr_min", 3e-4)

    pixel_defaults: ClassVar[dict[str, Any]] = {
        "games": 256,
        "gae_lambda": 0.95,
        "lr": 4e-3,
        "lr_decay_every": 300,
    }


class ActorCritic(GradientLearner):
    """Advantage actor-critic with GAE, an entropy bonus and gradient clipping."""

    built_in_name = "ac"
    Settings = ActorCriticSettings
    has_critic = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        parts = self.slices(games)
        steps = [
            self.descend(rollouts.map(gradient, self.policy(), self.settings, part, parts))
            for part in range(parts)
        ]
        return mean_metrics(steps)


def gradient(
    rollout: Rollout, policy: NetworkPolicy, settings: CriticSettings, part: int, parts: int
) -> Gradient | None:
    experience = rollout.experience.part(part, parts)
    live = flat(experience.live)
    if not (decisions := int(np.count_nonzero(live))):
        return None
    inputs, flipped = policy.encoder(flat(experience.obs))
    actions = upside_down(flat(experience.actions), flipped)
    outputs, backward = policy.network.trace(policy.weights, inputs)
    values = outputs[:, 3].reshape(experience.live.shape).copy()
    advantage = flat(estimate_advantages(experience, values, policy, settings))

    chosen = choices(outputs, actions)
    # Slices after the first were played before the steps just taken.
    weights = advantage * still_likely(chosen, flat(experience.chances)) if part else advantage
    deltas = policy_deltas(chosen, actions, weights, settings.entropy, 4)
    deltas[:, 3] = -settings.value_weight * advantage  # the critic's target is value + advantage
    at = slice(None)
    if decisions < len(live):
        deltas[~live], at = 0, live

    policy_loss = -float(weights @ chosen.log_prob) / decisions
    targets = (flat(values) + advantage)[at]
    metrics = critic_metrics(
        policy_loss, mean(chosen.entropy[at]), -advantage[at], targets, settings
    )
    return Gradient(backward(deltas), decisions, metrics | {"advantage": mean(advantage[at])})
