"""Advantage actor-critic: one gradient step on every short rollout."""

from __future__ import annotations

from typing import Any, ClassVar

from ..utils.lazy import torch
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics, mean_metrics
from .learning import fields
from .learning.gradient.gradient_learner import Piece
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.minibatches import everything
from .learning.gradient.policy_gradient import (
    Batch,
    CriticSettings,
    PolicyGradient,
    estimate_advantages,
    explained_variance,
    staleness_weight,
)


class ActorCriticSettings(CriticSettings):
    lr: fields.Lr = 8e-3
    lr_decay_every: fields.LrDecayEvery = 60
    lr_min: fields.LrMin = 3e-4
    backprop_share: fields.BackpropShare = 0.5

    search_space: ClassVar = CriticSettings.search_space | {"lr": "5e-4..5e-2"}
    pixel_defaults: ClassVar[dict[str, Any]] = {
        "bands": 4,
        "lr_decay_every": 120,
        "backprop_share": 1.0,
    }
    presets: ClassVar = {
        "cooperation": fields.COOPERATION,
        "self-play": fields.SELF_PLAY_WITH_CRITIC
        | {
            "hidden": (64, 64, 64, 64, 64),
            "lr": 6e-3,
            "lr_decay_every": 70,
        },
    }
    # A CNN's decisions are dear, so it must learn more from each.
    cnn_defaults: ClassVar[dict[str, Any]] = {
        "games": 512,
        "optimizer": "soap",
        "lr": 1.4e-2,
        "lr_decay_every": 36,
        "gamma": 0.99,
        "value_weight": 4.0,
        "backprop_share": 0.25,
    }


class ActorCritic(PolicyGradient):
    """Learns what to do and how well it stands at once, in many quick steps (actor-critic).

    It uses GAE, an entropy bonus and gradient clipping.
    """

    built_in_name = "ac"
    Settings = ActorCriticSettings
    settings: ActorCriticSettings
    has_critic = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    def gradient(self, rollout: Rollout, piece: Piece) -> Gradient | None:
        """Gather a batch from one shard's games, and differentiate its loss."""
        experience = rollout.experience.part(*piece)
        if not experience.live.any():
            return None
        forward = ForwardPass(
            self,
            flat(experience.obs),
            everything(experience),
            self.magnet.weights,
            experience.recorded,
        )
        advantages, returns = estimate_advantages(
            experience,
            self.scaled_rewards(experience.rewards),
            *forward.values(experience),
            self.settings,
        )
        batch = Batch.of(experience, advantages, returns)
        return forward.gradient(self.loss, batch)

    def loss(self, outputs: Outputs, batch: Batch) -> Loss:
        """Return the mean loss over a batch, and numbers for metrics.csv."""
        s = self.settings
        log_prob = outputs.log_prob(batch.actions)
        # this is 1, unless the run has more games than the learner prefers
        weight = staleness_weight(log_prob, batch)

        policy_loss = -torch.mean(weight * batch.advantages * log_prob)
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
        }

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        """Take one step, or one a batch if the run has more games than the learner prefers."""
        self.measure_rewards(rollouts)
        self.magnet.follow(self.weights, self.updates)
        batches = self.batches(self.at_shards(rollouts), games)
        return mean_metrics(
            [self.take_step(some.call(self.gradient, piece)) for some, piece in batches]
        )
