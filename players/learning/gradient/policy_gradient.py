"""What the policy-gradient players share: their settings, their base, and their batches."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ....utils.lazy import torch
from ....utils.storage.saved_parts import saved
from ...core.experience import Experience, flat
from ...core.settings import Games, Steps
from .. import fields
from ..returns import advantages, td_targets
from .gradient_learner import GradientLearner
from .magnet import Magnet

TRUST, MOST_WEIGHT = 0.35, 3.0


class PolicyGradientSettings(fields.GradientSettings):
    games: Games = 1024
    steps: Steps = 16
    gamma: fields.Gamma = 0.98
    gamma_per_frame: fields.GammaPerFrame = None
    scale_rewards: fields.ScaleRewards = True
    entropy: float = Field(0.01, ge=0, description="weight of the entropy bonus")
    magnet: float = Field(
        0.0, ge=0, description="weight of the KL divergence from a recent copy of the policy"
    )
    magnet_every: fields.MagnetEvery = 40
    backprop_share: fields.BackpropShare = 1.0

    search_space: ClassVar = {
        "lr": "3e-4..3e-2",
        "gamma": "0.9..0.995",
        "entropy": "1e-3..1e-1",
        "games": "128,256,512,1024",
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {"bands": 4}


class CriticSettings(PolicyGradientSettings):
    gae_lambda: float = Field(0.9, ge=0, le=1, description="λ of generalised advantage estimation")
    value_weight: float = Field(0.5, ge=0, description="weight of the critic's loss")
    value_head: Literal["shared", "separate"] = Field(
        "shared", description="the critic is one more output of the actor, or its own network"
    )


class PolicyGradient(GradientLearner):
    settings: PolicyGradientSettings
    learns_sequences = True

    magnet: Magnet = saved("magnet", "optimizer")

    def build(self) -> None:
        super().build()
        self.magnet = Magnet(self.settings, self.network.size)

    @property
    def backprop_share(self) -> float:
        return 1.0 if self.needs_whole_batches else self.settings.backprop_share


class Batch(NamedTuple):
    """What a policy-gradient `loss` is given. Each tensor has one row per decision."""

    obs: torch.Tensor  # as the player saw them: float32 [n, 8], or uint8 images
    actions: torch.Tensor  # int64: 0 stay, 1 up, 2 down
    old_log_probs: torch.Tensor  # the log-probability of each action when it was played
    advantages: torch.Tensor  # how much better each decision turned out than was expected
    returns: torch.Tensor  # the critic's target, or else the reward-to-go

    @classmethod
    def of(cls, experience: Experience, advantages: np.ndarray, returns: np.ndarray) -> Batch:
        """Make a batch of all of `experience`, held games included.

        The other two arrays are flat already.
        """
        probs = flat(experience.chances)
        log_probs = np.log(np.where(probs > 0, probs, 1))  # a policy that reports none is certain
        arrays = flat(experience.obs), flat(experience.actions), log_probs, advantages, returns
        return cls(*map(torch.from_numpy, arrays))


def estimate_advantages(
    experience: Experience,
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    s: CriticSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """Return generalised advantages and the critic's targets, both flat, by the settings."""
    targets = td_targets(rewards, next_values, experience.terminated, s.discount_per_decision)
    errors = (targets - values) * experience.live
    estimates = advantages(errors, experience.ended, s.discount_per_decision, s.gae_lambda)
    return flat(estimates), flat(values + estimates)


def staleness_weight(log_prob: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Return each decision's importance weight, which is 1 if the present policy made it.

    The weight is 0 once the action's probability has moved by TRUST in the way that its advantage
    asks. Otherwise every further step on old decisions pushes the same way, and the policy can
    collapse.
    """
    ratio = (log_prob.detach() - batch.old_log_probs).exp().numpy()
    is_trusted = (ratio - 1) * np.sign(batch.advantages.detach().numpy()) <= TRUST
    return torch.from_numpy(np.minimum(ratio, MOST_WEIGHT) * is_trusted)


def explained_variance(values: torch.Tensor, targets: torch.Tensor) -> float:
    """Return 1 for a perfect critic, and 0 for one that does no better than the mean."""

    def variance(numbers: np.ndarray) -> float:
        return float(numbers @ numbers) / len(numbers) - (float(numbers.sum()) / len(numbers)) ** 2

    wanted = targets.detach().numpy()
    return 1 - variance(wanted - values.detach().numpy()) / max(variance(wanted), 1e-8)
