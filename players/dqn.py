"""Double deep Q-learning from a replay buffer."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ..utils.declared import saved
from ..utils.machine import require_memory
from ..utils.settings import setting
from .core.experience import Experience, Rollouts
from .core.learner import Metrics
from .core.scoring import best_actions, upside_down
from .learning.exploration import EpsilonSettings
from .learning.gradients import Gradient, GradientLearner, GradientSettings, mean_metrics
from .learning.networks import NetworkPolicy
from .learning.replay import Replay, ReplaySettings, Transitions, plan_replay, transition_bytes
from .learning.returns import td_targets


class DQNSettings(ReplaySettings, EpsilonSettings, GradientSettings):
    games: int = setting(GradientSettings, "games", 512)
    gamma: float = setting(GradientSettings, "gamma", 0.97)
    lr: float = setting(GradientSettings, "lr", 2e-3)
    lr_decay_every: int = setting(GradientSettings, "lr_decay_every", 1000)
    reuse: float = Field(
        2.0, gt=0, le=1000, description="transitions trained on for each one gathered"
    )

    pixel_defaults: ClassVar[dict[str, Any]] = {
        "games": 256,
        "replay_size": 60_000,
        "warmup": 5000,
        "batch": 512,
        "lr": 1e-3,
    }


class QPolicy(NetworkPolicy):
    scores_are_values = True


class DQN(GradientLearner):
    """Double DQN with a Huber loss, a target network and uniform replay."""

    built_in_name = "dqn"
    Settings = DQNSettings
    rebuilt = ("plan", "replay")  # replay has a file of its own
    epoch_frames: ClassVar = {"state": 500_000, "pixels": 100_000}

    target: np.ndarray = saved("target_weights")
    updates_owed: float = saved("updates_owed", "progress")  # earned by gathering, not yet made

    def build(self) -> None:
        super().build()
        layout = self.view.layout()
        self.plan = plan_replay(self.settings, layout)
        self.notices += self.plan.notices
        size = self.plan.capacity * transition_bytes(layout)
        require_memory(size, "That replay", "Lower replay_mb.")
        self.replay = Replay(self.plan.capacity, layout)
        self.target = self.weights
        self.updates_owed = 0.0

    def policy(self, sample: bool = False) -> QPolicy:
        return QPolicy(self, self.settings.epsilon_at(self.decisions) if sample else "greedy")

    def forget(self) -> None:
        self.replay.clear()

    def memory(self) -> int:
        return super().memory() + sum(array.nbytes for array in self.replay.store)

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        if (experience := self.gather(rollouts)) is None:
            return {}
        return self.practise(self.remember(experience, experience.live))

    def remember(self, experience: Experience, keep: np.ndarray) -> int:
        """Add the decisions where `keep`, bool [time, games], to replay. Returns how many."""
        e, rows = experience, np.flatnonzero(keep)
        fields = e.obs, e.next_obs(), e.actions, e.rewards, e.terminated, e.owners != 0
        self.replay.add(Transitions(*(a.reshape(-1, *a.shape[2:]).take(rows, 0) for a in fields)))
        return len(rows)

    def practise(self, gathered: int, episodic: float | None = None) -> Metrics:
        s, steps = self.settings, []
        if len(self.replay) >= self.plan.warmup:
            self.updates_owed += gathered * s.reuse / s.batch
        while self.updates_owed >= 1:
            self.updates_owed -= 1
            batch = self.replay.sample(s.batch, self.rng, episodic)
            steps.append(self.descend([self.gradient(batch)]))
            if self.updates % self.plan.target_every == 0:
                self.target = self.weights
        sizes = {"epsilon": s.epsilon_at(self.decisions), "replay_size": len(self.replay)}
        return mean_metrics(steps) | sizes

    def targets(self, batch: Transitions) -> np.ndarray:
        """The online network chooses the next action, and the target network values it."""
        inputs, _ = self.encoder(batch.next_obs)
        chosen = best_actions(self.network.forward(self.weights, inputs))
        values = self.network.forward(self.target, inputs)[np.arange(len(chosen)), chosen]
        return td_targets(batch.rewards, values, batch.terminated, self.settings.discount)

    def gradient(self, batch: Transitions) -> Gradient:
        targets = self.targets(batch)
        inputs, flipped = self.encoder(batch.obs)
        taken = np.arange(len(inputs)), upside_down(batch.actions, flipped)
        outputs, backward = self.network.trace(self.weights, inputs)
        values = outputs[taken]
        losses, slopes = huber(values - targets)
        deltas = np.zeros_like(outputs)
        deltas[taken] = slopes
        metrics = {"loss": float(losses.mean()), "value": float(values.mean())}
        return Gradient(backward(deltas), len(inputs), metrics)


def huber(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Huber loss of each error, and its slope."""
    slopes = np.clip(errors, -1, 1)
    return slopes * (errors - slopes / 2), slopes
