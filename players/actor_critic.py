"""Advantage actor-critic: one gradient step on every short rollout."""

from __future__ import annotations

from typing import Any, ClassVar

from ..utils.lazy import torch
from ..utils.storage.saved_parts import saved
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics, mean_metrics
from .core.settings import Games, Steps
from .learning import fields
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.magnet import Magnet
from .learning.gradient.minibatches import everything
from .learning.gradient.policy_gradient import (
    Batch,
    estimate_advantages,
    explained_variance,
    staleness_weight,
)
from .learning.gradient.steps import Piece, batches, descend, for_learner
from .learning.networks.network_learner import NetworkLearner
from .learning.networks.optimizer import Optimizer


class ActorCriticSettings(fields.NetworkSettings):
    value_head: fields.ValueHead = "shared"

    games: Games = 1024
    steps: Steps = 16
    gamma: fields.Gamma = 0.98
    gamma_per_frame: fields.GammaPerFrame = None
    gae_lambda: fields.GaeLambda = 0.9

    entropy: fields.Entropy = 0.01
    magnet: fields.MagnetWeight = 0.0
    magnet_every: fields.MagnetEvery = 40
    value_weight: fields.ValueWeight = 0.5

    backprop_share: fields.BackpropShare = 1.0
    optimizer: fields.OptimizerName = "adam"
    lr: fields.Lr = 8e-3
    lr_decay: fields.LrDecay = 0.96
    lr_decay_every: fields.LrDecayEvery = 60
    lr_min: fields.LrMin = 3e-4
    max_grad_norm: fields.MaxGradNorm = 0.5
    weight_decay: fields.WeightDecay = 0.0

    search_space: ClassVar = {
        "lr": "5e-4..5e-2",
        "gamma": "0.9..0.995",
        "entropy": "1e-3..1e-1",
        "games": "128,256,512,1024",
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4, "lr_decay_every": 120}
    self_defaults: ClassVar[dict[str, Any]] = fields.SELF_PLAY_WITH_CRITIC | {
        "hidden": (64, 64, 64, 64, 64),
        "lr": 6e-3,
        "lr_decay_every": 70,
    }
    cnn_defaults: ClassVar[dict[str, Any]] = {"games": 256, "lr": 4e-3, "lr_decay_every": 300}


class ActorCritic(NetworkLearner):
    """Learns what to do and how well it stands at once, in many quick steps (actor-critic).

    It uses GAE, an entropy bonus and gradient clipping.
    """

    built_in_name = "ac"
    Settings = ActorCriticSettings
    settings: ActorCriticSettings
    has_critic = learns_sequences = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    optimizer: Optimizer = saved("optimizer", "optimizer")
    magnet: Magnet = saved("magnet", "optimizer")

    def build(self) -> None:
        super().build()
        self.optimizer = Optimizer(self.settings, self.network)
        self.magnet = Magnet(self.settings, self.network.size)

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
            experience, *forward.values(experience), self.settings
        )
        batch = Batch.of(experience, advantages, returns)
        return forward.gradient(self.loss, batch)

    def loss(self, outputs: Outputs, batch: Batch) -> Loss:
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
        self.magnet.follow(self.weights, self.updates)
        rollouts, steps = for_learner(self, rollouts), []
        for shards, piece in batches(self, rollouts, games):
            steps.append(descend(self, self.optimizer, shards.map(self.gradient, piece)))
        return mean_metrics(steps)
