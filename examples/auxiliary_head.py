"""PPO with an auxiliary head, which predicts where the ball will arrive.

    cd examples
    pongbox train --left auxiliary_head.py:model=auxiliary_head.py --right predictor

The prediction is never used to play. Learning it shapes the layers that the policy shares.
"""

from typing import Any

import torch
from pydantic import Field
from torch import nn

from pongbox.players import PPO

WALL, CONTACT = 124, 104  # the ball bounces at this y, and meets a paddle at this x


def arrival_y(obs: torch.Tensor) -> torch.Tensor:
    """Return the y, from -1 to 1, at which each ball reaches the paddle that it is heading for."""
    x, y, vx, vy = (obs[:, :4] * torch.tensor([128, 128, 16, 16])).unbind(1)
    straight = y + vy * (CONTACT * vx.sign() - x) / vx
    return (((straight - WALL) % (4 * WALL) - 2 * WALL).abs() - WALL) / WALL


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        self.scores, self.value, self.arrival = nn.Linear(64, 3), nn.Linear(64, 1), nn.Linear(64, 1)

    def forward(self, obs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Whatever follows the scores and the value reaches the loss as `outputs.extra`."""
        features = self.body(2 * obs)
        return self.scores(features), self.value(features), self.arrival(features)


class Foreseeing(PPO):
    """PPO with one more term in its loss: the error of the module's auxiliary head."""

    class Settings(PPO.Settings):
        arrival_weight: float = Field(1.0, ge=0, description="weight of the auxiliary loss")

    def loss(self, outputs: Any, batch: Any) -> tuple[torch.Tensor, dict[str, Any]]:
        loss, metrics = super().loss(outputs, batch)
        error = nn.functional.mse_loss(outputs.extra[:, 0], arrival_y(batch.obs))
        return loss + self.settings.arrival_weight * error, metrics | {"arrival_loss": error}
