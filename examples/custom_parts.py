"""A model and an observation transform of your own, for a built-in learner.

cd examples
pongbox train --left ppo:model=custom_parts.py:Gated,transform=custom_parts.py:Gap
"""

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from pongbox.pong_env import Transform


class Gap(Transform):
    """Adds a ninth number to the state: how far the ball is below the player's paddle."""

    def space(self, space: Box) -> Box:
        high = np.append(space.high, np.float32(8))
        return Box(-high, high)

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        return np.column_stack([obs, 4 * (obs[:, 1] - obs[:, 4])])


class Gated(nn.Module):
    """`shape` is one observation's. `outputs` is 3 actions, and a value if the learner has one."""

    def __init__(self, shape: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(shape[0], 128), nn.GLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
        )

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        return self.layers(obs)
