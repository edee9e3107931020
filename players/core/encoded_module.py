"""A network and the encoding of its inputs as one torch module, to inspect, call and export."""

import numpy as np
import torch
from torch import nn


class EncodedModule(nn.Module):
    """Observations, [n, ...], to three action scores and, with a critic, a value.

    Pixels may be uint8, or floats from 0 to 1. `network` is the MLP or CNN itself. With `signs`, an
    observation and its upside-down twin get one input. `matrix` rescales a state observation.
    """

    signs: torch.Tensor | None
    matrix: torch.Tensor | None

    def __init__(
        self, network: nn.Module, signs: np.ndarray | None = None, matrix: np.ndarray | None = None
    ) -> None:
        super().__init__()
        self.network = network
        for name, array in (("signs", signs), ("matrix", matrix)):
            self.register_buffer(
                name, None if array is None else torch.tensor(array), persistent=False
            )

    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        inputs = obs / 255 if obs.dtype == torch.uint8 else obs
        flipped = None
        if self.signs is not None and obs.ndim == 4:
            rows, half = (255 * inputs[:, -1]).round().sum(dim=2), obs.shape[2] // 2
            flipped = rows[:, -half:].sum(dim=1) > rows[:, :half].sum(dim=1)
            inputs = torch.where(flipped[:, None, None, None], inputs.flip(2), inputs)
        elif self.signs is not None:
            flipped = obs[:, 3] < 0
            inputs = torch.where(flipped[:, None], inputs * self.signs, inputs)
        if self.matrix is not None and obs.ndim == 2:
            inputs = inputs @ self.matrix
        outputs = self.network(inputs)
        if flipped is None:
            return outputs
        swapped = torch.cat([outputs[:, :1], outputs[:, 1:3].flip(1), outputs[:, 3:]], dim=1)
        return torch.where(flipped[:, None], swapped, outputs)
