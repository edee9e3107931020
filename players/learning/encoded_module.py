"""A built-in network and its encoder as one torch module, for users to inspect and call."""

import numpy as np
import torch
from torch import nn

from .encoding import Encoder


class EncodedModule(nn.Module):
    """Observations, [n, ...], to three action scores and, with a critic, a value.

    Pixels may be uint8, or floats from 0 to 1. `network` is the MLP or CNN itself.
    """

    def __init__(self, encoder: Encoder, network: nn.Module) -> None:
        super().__init__()
        self.encoder, self.network = encoder, network

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        inputs = obs / 255 if obs.dtype == torch.uint8 else obs
        flipped = torch.zeros(len(obs), dtype=torch.bool, device=obs.device)
        if obs.ndim == 4 and self.encoder.symmetry:
            rows, half = (255 * inputs[:, -1]).round().sum(dim=2), obs.shape[2] // 2
            flipped = rows[:, -half:].sum(dim=1) > rows[:, :half].sum(dim=1)
            inputs = torch.where(flipped[:, None, None, None], inputs.flip(2), inputs)
        elif obs.ndim == 2 and self.encoder.symmetry:
            flipped, signs = obs[:, 3] < 0, inputs.new_tensor([1, -1, 1, -1, -1, -1, -1, -1])
            inputs = torch.where(flipped[:, None], inputs * signs, inputs)
        if obs.ndim == 2 and self.encoder.scale:  # which is linear
            inputs = inputs @ inputs.new_tensor(Encoder(scale=True)(np.eye(8, dtype=np.float32))[0])
        outputs = self.network(inputs)
        swapped = outputs[:, [0, 2, 1, *range(3, outputs.shape[1])]]
        return torch.where(flipped[:, None], swapped, outputs)
