"""Proximal policy optimisation: several clipped minibatch steps on each rollout."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ..utils.lazy import torch
from ..utils.storage.saved_parts import saved
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics, mean_metrics
from .core.settings import Games, Steps
from .learning import fields
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.magnet import Magnet
from .learning.gradient.minibatches import everything, minibatches
from .learning.gradient.policy_gradient import Batch, estimate_advantages, explained_variance
from .learning.gradient.steps import Piece, batches, descend, for_learner
from .learning.networks.network_learner import NetworkLearner
from .learning.networks.optimizer import Optimizer


class PPOSettings(fields.NetworkSettings):
    value_head: fields.ValueHead = "shared"

    games: Games = 1024
    steps: Steps = 16
    gamma: fields.Gamma = 0.98
    gamma_per_frame: fields.GammaPerFrame = None
    gae_lambda: fields.GaeLambda = 0.9

    entropy: fields.Entropy = 0.01
    magnet: fields.MagnetWeight = 0.0
    magnet_every: fields.MagnetEvery = 160
    value_weight: fields.ValueWeight = 0.5
    clip: float = Field(0.2, gt=0, description="how far a probability ratio may move from 1")
    minibatches: int = Field(4, ge=1, le=1024, description="gradient steps per pass")
    passes: int = Field(1, ge=1, le=100, description="times that each rollout is gone through")

    backprop_share: fields.BackpropShare = 1.0
    optimizer: fields.OptimizerName = "adam"
    lr: fields.Lr = 4e-3
    lr_decay: fields.LrDecay = 0.96
    lr_decay_every: fields.LrDecayEvery = 500
    lr_min: fields.LrMin = 2e-4
    max_grad_norm: fields.MaxGradNorm = 0.5
    weight_decay: fields.WeightDecay = 0.0

    search_space: ClassVar = {
        "lr": "3e-4..3e-2",
        "gamma": "0.9..0.995",
        "entropy": "1e-3..1e-1",
        "games": "128,256,512,1024",
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4}
    cnn_defaults: ClassVar[dict[str, Any]] = {"games": 512, "lr": 2e-3}
    self_defaults: ClassVar[dict[str, Any]] = fields.SELF_PLAY_WITH_CRITIC | {
        "hidden": (48, 48, 48, 48),
        "lr_decay_every": 250,
    }
    foresight_defaults: ClassVar[dict[str, Any]] = {"gamma": 0.995, "gae_lambda": 0.93, "lr": 3e-3}


class PPO(NetworkLearner):
    """Like ac, but takes several careful steps on each batch (proximal policy optimisation)."""

    built_in_name = "ppo"
    Settings = PPOSettings
    settings: PPOSettings
    has_critic = learns_sequences = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 500_000}

    optimizer: Optimizer = saved("optimizer", "optimizer")
    magnet: Magnet = saved("magnet", "optimizer")

    def build(self) -> None:
        super().build()
        self.optimizer = Optimizer(self.settings, self.network)
        self.magnet = Magnet(self.settings, self.network.size)

    def prepare(self, rollout: Rollout) -> None:
        """Gather one shard's decisions into a batch, which stays there for all the steps."""
        experience = rollout.experience
        forward = ForwardPass(
            self, flat(experience.obs), everything(experience), recorded=experience.recorded
        )
        advantages, returns = estimate_advantages(
            experience, *forward.values(experience), self.settings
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
        self.magnet.follow(self.weights, self.updates)
        rollouts = for_learner(self, rollouts)
        rollouts.map(self.prepare)
        for _ in range(s.passes):
            seed = int(self.rng.integers(2**63))
            for shards, piece in batches(self, rollouts, games, s.minibatches):
                steps.append(descend(self, self.optimizer, shards.map(self.gradient, piece, seed)))
        return mean_metrics(steps)
