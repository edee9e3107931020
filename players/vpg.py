"""Vanilla policy gradient: REINFORCE on the discounted reward-to-go of whole points."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ..utils.lazy import torch
from ..utils.storage.saved_parts import saved
from .core.experience import Rollout, Rollouts, flat
from .core.learner import Metrics, mean_metrics
from .core.settings import Games, Steps
from .learning import fields
from .learning.gradient.gradient_learner import Piece
from .learning.gradient.losses import ForwardPass, Gradient, Loss, Outputs
from .learning.gradient.minibatches import share_of_points
from .learning.gradient.policy_gradient import (
    Batch,
    PolicyGradient,
    PolicyGradientSettings,
    staleness_weight,
)
from .learning.networks.network_policy import NetworkPolicy
from .learning.returns import rewards_to_go


class VPGSettings(PolicyGradientSettings):
    games: Games = 512
    steps: Steps = 32
    gamma: fields.Gamma = 0.93
    baseline: Literal["none", "avg", "best"] = Field(
        "avg", description="subtracted from returns: their running mean, or greedy play's return"
    )

    lr: fields.Lr = 4e-3
    lr_min: fields.LrMin = 5e-4

    search_space: ClassVar = PolicyGradientSettings.search_space | {"gamma": "0.85..0.99"}
    presets: ClassVar = {
        "self-play": fields.SELF_PLAY | {"gamma": 0.99, "games": 1024},
        "cooperation": fields.COOPERATION | {"gamma": 0.965},
    }
    cnn_defaults: ClassVar[dict[str, Any]] = {"games": 256}


class VPG(PolicyGradient):
    """Does more of whatever it did in the points that it won (REINFORCE, a policy gradient)."""

    built_in_name = "vpg"
    Settings = VPGSettings
    settings: VPGSettings
    whole_points = True
    epoch_frames: ClassVar = {"state": 1_000_000, "pixels": 250_000}

    mean_return: float = saved("mean_return")
    returns_seen: int = saved("returns_seen")

    def build(self) -> None:
        super().build()
        self.forget()

    def forget(self) -> None:
        super().forget()
        self.mean_return, self.returns_seen = 0.0, 0

    def prepare(self, rollout: Rollout) -> Batch:
        """Gather the points that have ended in one shard into a batch."""
        s, experience = self.settings, rollout.experience
        returns = flat(
            rewards_to_go(
                self.scaled_rewards(experience.rewards), experience.ended, s.discount_per_decision
            )
        )
        baseline = self.mean_return if s.baseline == "avg" else 0.0
        if s.baseline == "best":
            baseline = self.scaled_rewards(
                greedy_returns(rollout, self.policy(), s.discount_per_decision)
            )
        return Batch.of(experience, returns - baseline, returns)

    def gradient(self, rollout: Rollout, piece: Piece) -> Gradient | None:
        if piece.number == 0:
            rollout.notes["batch"] = self.prepare(rollout)
        points, batch = rollout.experience, rollout.notes["batch"]
        if (chosen := share_of_points(points, piece.within(len(points.obs)))) is None:
            return None
        forward = ForwardPass(self, flat(points.obs), chosen, self.magnet.weights)
        found = forward.gradient(self.loss, batch)
        returns = batch.returns.numpy()[chosen.rows]
        found.metrics["reward_to_go"] = float(
            (returns if chosen.live is None else returns[chosen.live]).mean()
        )
        return found

    def loss(self, outputs: Outputs, batch: Batch) -> Loss:
        """Return the mean loss over a batch, and numbers for metrics.csv."""
        s = self.settings
        log_prob = outputs.log_prob(batch.actions)
        weight = staleness_weight(log_prob, batch)  # a point may have begun before the last step

        policy_loss = -torch.mean(weight * batch.advantages * log_prob)
        entropy = outputs.entropy().mean()
        loss = policy_loss - s.entropy * entropy
        if (magnet_kl := outputs.magnet_kl()) is not None:
            loss = loss + s.magnet * magnet_kl

        return loss, {
            "policy_loss": policy_loss,
            "entropy": entropy,
            "magnet_kl": magnet_kl,
            "advantage": batch.advantages.mean(),
        }

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        """Take one step, or one a batch if the run has more games than the learner prefers."""
        self.measure_rewards(rollouts)
        self.magnet.follow(self.weights, self.updates)
        steps = []
        for shards, piece in self.batches(self.at_shards(rollouts), games):
            gradients = [found for found in shards.call(self.gradient, piece) if found]
            steps.append(self.take_step(gradients))
            for found in gradients:
                self.returns_seen += found.decisions
                share = found.decisions / self.returns_seen
                self.mean_return += share * (found.metrics["reward_to_go"] - self.mean_return)
        return mean_metrics(steps)


def greedy_returns(rollout: Rollout, greedy: NetworkPolicy, gamma: float) -> np.ndarray:
    """Return what greedy play earns from each decision's serve, against the same opponent."""
    experience = rollout.experience
    ends = np.flatnonzero(experience.ended)
    again = rollout.play_again(greedy, experience.tickets[ends, 0], experience.opponents[ends, 0])
    serves = np.concatenate([[0], np.flatnonzero(again.ended)[:-1] + 1])
    earned = rewards_to_go(again.rewards, again.ended, gamma)[serves, 0]
    return np.repeat(earned, np.diff(ends, prepend=-1))
