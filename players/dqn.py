"""Double deep Q-learning from a replay buffer."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from ..models.network import Relayout
from ..utils.lazy import torch
from ..utils.machine.resources import require_ram
from ..utils.storage.saved_parts import saved
from .core.experience import Experience, Rollouts
from .core.learner import Metrics
from .core.score_policy import best_actions
from .core.settings import Games, Steps
from .learning import fields
from .learning.gradient.gradient_learner import ReplayLearner
from .learning.gradient.losses import ForwardPass, Loss, Outputs
from .learning.memories.replay import Replay, Transitions, plan_replay, transition_bytes
from .learning.networks.network_policy import NetworkPolicy
from .learning.returns import epsilon_at


class DQNSettings(fields.GradientSettings):
    games: Games = 512
    steps: Steps = 16
    gamma: fields.Gamma = 0.97
    gamma_per_frame: fields.GammaPerFrame = None
    scale_rewards: fields.ScaleRewards = True

    epsilon: fields.Epsilon = 1.0
    epsilon_end: fields.EpsilonEnd = 0.02
    epsilon_decay: fields.EpsilonDecay = 5e5

    lr: fields.Lr = 2e-3
    lr_decay_every: fields.LrDecayEvery = 1000

    replay_size: int = Field(1_000_000, ge=1, description="most transitions that replay holds")
    replay_mb: float = Field(256, gt=0, description="most megabytes that replay takes")
    step_budget: int | None = Field(
        None, ge=1, description="decisions that you plan; replay holds at most a tenth"
    )
    batch: int = Field(1024, ge=1, le=2**20, description="transitions per update")
    warmup: int = Field(20_000, ge=0, description="transitions to gather before the first update")
    target_every: int = Field(100, ge=1, description="updates between copies to the target network")
    reuse: float = Field(
        2.0, gt=0, le=1000, description="transitions trained on for each one gathered"
    )

    search_space: ClassVar = {
        "lr": "2e-4..2e-2",
        "gamma": "0.9..0.995",
        "epsilon_decay": "2e4..1e6",
        "target_every": "20..1000",
    }
    pixel_defaults: ClassVar[dict[str, Any]] = {
        "bands": 4,
        "games": 256,
        "replay_size": 60_000,
        "warmup": 5000,
        "batch": 512,
        "lr": 1e-3,
    }


class QBatch(NamedTuple):
    """What the `loss` of `DQN` is given. Each tensor has one row per decision."""

    obs: torch.Tensor  # as the player saw them: float32 [n, 8], or uint8 images
    actions: torch.Tensor  # int64: 0 stay, 1 up, 2 down
    rewards: torch.Tensor  # in units of the largest reward so far
    terminated: torch.Tensor  # bool: somebody missed, so nothing follows
    next_values: torch.Tensor  # what the next observation is worth


class DQN(ReplayLearner):
    """Learns each action's worth from a store of past moves (a deep Q-network).

    It is double DQN, with a Huber loss, a target network and uniform replay.
    """

    built_in_name = "dqn"
    Settings = DQNSettings
    settings: DQNSettings
    rebuilt = ("plan",)
    epoch_frames: ClassVar = {"state": 500_000, "pixels": 100_000}

    target: np.ndarray = saved("target_weights")

    def build(self) -> None:
        super().build()
        layout = self.view.layout()
        self.plan = plan_replay(self.settings, layout)
        size = self.plan.capacity * transition_bytes(layout)
        require_ram(size, "That replay", "Lower replay_mb.")
        self.replay = Replay(self.plan.capacity, layout)
        self.target = self.weights

    def relayout(self, convert: Relayout) -> None:
        super().relayout(convert)
        self.target = convert(self.target, True)

    def policy(self, sample: bool = False) -> NetworkPolicy:
        policy = self.policy_with(epsilon_at(self.settings, self.decisions) if sample else "greedy")
        policy.scores_are_values = True
        return policy

    def forget(self) -> None:
        super().forget()
        self.replay.clear()

    def remember(self, experience: Experience, keep: np.ndarray) -> int:
        """Add the decisions where `keep`, bool [time, games], to replay. Return how many."""
        e, rows = experience, np.flatnonzero(keep)
        fields = e.obs, e.next_obs(), e.actions, e.rewards, e.terminated, e.owners != 0
        self.replay.add(Transitions(*(a.reshape(-1, *a.shape[2:]).take(rows, 0) for a in fields)))
        return len(rows)

    def batch_of(self, sample: Transitions) -> QBatch:
        """Make a batch.

        The online network chooses each next action, and the target network values it.
        """
        inputs, _ = self.encoder(sample.next_obs)
        chosen = best_actions(self.network.forward(self.weights, inputs))
        next_values = self.network.forward(self.target, inputs)[np.arange(len(chosen)), chosen]
        actions = sample.actions.astype(np.int64)
        arrays = (
            sample.obs,
            actions,
            self.scaled_rewards(sample.rewards),
            sample.terminated,
            next_values,
        )
        return QBatch(*map(torch.from_numpy, arrays))

    def loss(self, outputs: Outputs, batch: QBatch) -> Loss:
        """Return the mean loss over a batch, and numbers for metrics.csv."""
        values = outputs.q_values.gather(1, batch.actions[:, None]).squeeze(1)
        targets = (
            batch.rewards
            + self.settings.discount_per_decision * batch.next_values * ~batch.terminated
        )
        return torch.nn.functional.huber_loss(values, targets), {"value": values.detach().mean()}

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if (experience := self.gather(rollouts)) is None:
            return {}
        self.measure_rewards(rollouts)
        return self.learn_from_replay(self.remember(experience, experience.live))

    def learn_from_replay(self, gathered: int, episodic: float | None = None) -> Metrics:
        """Take the steps that `gathered` more transitions have earned."""
        s = self.settings

        def step() -> Metrics:
            sample = self.replay.sample(s.batch, self.rng, episodic)
            batch = self.batch_of(sample)  # first: no other weights may run during a pass
            metrics = self.take_step([ForwardPass(self, sample.obs).gradient(self.loss, batch)])
            if self.updates % self.plan.target_every == 0:
                self.target = self.weights
            return metrics

        if not self.updates:
            self.target = self.weights  # the user may have loaded others since `build`
        earned = gathered * s.reuse / s.batch if len(self.replay) >= self.plan.warmup else 0
        return self.take_steps(earned, step) | {"epsilon": epsilon_at(s, self.decisions)}
