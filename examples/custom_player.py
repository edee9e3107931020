"""A learner of your own, in plain torch: self-imitation of the decisions that paid best.

pongbox train --left examples/custom_player.py:class=Mine --epochs 40
"""

import numpy as np
import torch
from pydantic import Field

from pongbox.players import Experience, Learner, ModulePolicy, Policy, rewards_to_go


class MineSettings(Learner.Settings):
    """Each field is checked, can be set in a spec, and is shown by `pongbox players`."""

    lr: float = Field(1e-2, gt=0, description="Adam's learning rate")
    gamma: float = Field(0.95, ge=0, le=1, description="discount per decision")
    elite: float = Field(0.5, gt=0, lt=1, description="share of decisions that are imitated")


class Mine(Learner):
    """Imitates the decisions whose discounted return was among the best of their batch."""

    Settings = MineSettings
    whole_points = True  # so that every decision's return is known

    def build(self) -> None:
        # Attributes are saved and restored for you, the optimizer's moments included.
        # The default model is the built-in learners' network, with their encoding of its inputs.
        self.model = self.default_model(outputs=3)
        self.optimizer = torch.optim.Adam(self.model.parameters(), self.settings.lr)

    def policy(self, sample: bool = False) -> Policy:
        return ModulePolicy(self, self.model, sample)

    def learn(self, experience: Experience) -> dict[str, float]:
        """Every array of `experience` is [time, games]."""
        returns = rewards_to_go(experience.rewards, experience.ended, self.settings.gamma)
        elite = returns >= np.quantile(returns, 1 - self.settings.elite)
        obs = torch.tensor(experience.obs[elite], dtype=torch.float32)
        if experience.obs.dtype == np.uint8:
            obs /= 255
        actions = torch.tensor(experience.actions[elite])

        loss = torch.nn.functional.cross_entropy(self.model(obs), actions)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.item(), "lr": self.settings.lr}
