"""Proximal policy optimisation: several clipped minibatch steps on each rollout."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ..utils.lazy import torch
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics, mean_metrics
from .learning import fields
from .learning.gradient.gradient_learner import Piece
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.minibatches import everything, minibatches
from .learning.gradient.policy_gradient import (
    Batch,
    CriticSettings,
    PolicyGradient,
    estimate_advantages,
    explained_variance,
)


class PPOSettings(CriticSettings):
    magnet_every: fields.MagnetEvery = 160
    clip: float = Field(0.2, gt=0, description="how far a probability ratio may move from 1")
    minibatches: int = Field(4, ge=1, le=1024, description="gradient steps per pass")
    passes: int = Field(1, ge=1, le=100, description="times that each rollout is gone through")

    lr: fields.Lr = 4e-3
    lr_decay_every: fields.LrDecayEvery = 500
    lr_min: fields.LrMin = 2e-4

    cnn_defaults: ClassVar[dict[str, Any]] = {"games": 512, "lr": 2e-3}
    presets: ClassVar = {
        "cooperation": fields.COOPERATION,
        "self-play": fields.SELF_PLAY_WITH_CRITIC
        | {
            "hidden": (48, 48, 48, 48),
            "lr_decay_every": 250,
        },
    }
    foresight_defaults: ClassVar[dict[str, Any]] = {"gamma": 0.995, "gae_lambda": 0.93, "lr": 3e-3}


class PPO(PolicyGradient):
    """Like ac, but takes several careful steps on each batch (proximal policy optimisation)."""

    built_in_name = "ppo"
    Settings = PPOSettings
    settings: PPOSettings
    has_critic = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    def prepare(self, rollout: Rollout) -> None:
        """Gather one shard's decisions into a batch, which stays there for all the steps."""
        experience = rollout.experience
        forward = ForwardPass(
            self, flat(experience.obs), everything(experience), recorded=experience.recorded
        )
        advantages, returns = estimate_advantages(
            experience,
            self.scaled_rewards(experience.rewards),
            *forward.values(experience),
            self.settings,
        )
        rollout.notes["batch"] = Batch.of(experience, advantages, returns)

    def gradient(self, rollout: Rollout, piece: Piece, seed: int) -> Gradient | None:
        """Differentiate the loss of one shard's share of a minibatch."""
        experience, notes = rollout.experience, rollout.notes
        if piece.number == 0:
            notes["minibatches"] = minibatches(
                experience, piece.of, np.random.default_rng([seed, rollout.index])
            )
        if (chosen := notes["minibatches"][piece.number]) is None:
            return None
        forward = ForwardPass(self, flat(experience.obs), chosen, self.magnet.weights)
        return forward.gradient(self.loss, notes["batch"])

    def loss(self, outputs: Outputs, batch: Batch) -> Loss:
        """Return the mean loss over a batch, and numbers for metrics.csv."""
        s = self.settings
        log_ratio = outputs.log_prob(batch.actions) - batch.old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - s.clip, 1 + s.clip)

        policy_loss = -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean()
        value_loss = torch.nn.functional.mse_loss(outputs.values, batch.returns) / 2
        entropy = outputs.entropy().mean()
        loss = policy_loss + s.value_weight * value_loss - s.entropy * entropy
        if (magnet_kl := outputs.magnet_kl()) is not None:
            loss = loss + s.magnet * magnet_kl

        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "magnet_kl": magnet_kl,
            "explained_variance": explained_variance(outputs.values, batch.returns),
            "advantage": batch.advantages.mean(),
            "kl": torch.mean(ratio.detach() - 1 - log_ratio.detach()),
            "clipped": torch.count_nonzero(ratio - clipped) / len(ratio),
        }

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        s, steps = self.settings, []
        self.measure_rewards(rollouts)
        self.magnet.follow(self.weights, self.updates)
        shards = self.at_shards(rollouts)
        shards.call(self.prepare)
        for _ in range(s.passes):
            seed = int(self.rng.integers(2**63))
            for some, piece in self.batches(shards, games, s.minibatches):
                steps.append(self.take_step(some.call(self.gradient, piece, seed)))
        return mean_metrics(steps)
