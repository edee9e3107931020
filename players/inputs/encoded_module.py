"""A network and the encoding of its inputs as one torch module, to inspect, call and export."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...models.modules import memory_size_of
from ...pong_env.observations.foresight import MOVES, arrival_of, general_inputs, shot_inputs
from ...pong_env.observations.view import View
from ...pong_env.physics import Physics
from .flip import flip_output_tensor, flip_tensor, tensors_to_flip


class EncodedModule(nn.Module):
    """A module from observations, [n, ...], to three action scores and, with a critic, a value.

    Pixels may be uint8, or floats from 0 to 1. `network` is the MLP or CNN itself. With `signs`, an
    observation and its upside-down twin get one input: the twin of a state has its values in
    `order`, times `signs`. `matrix` rescales a state, and `pooling` is a fixed layer for images.
    """

    signs: torch.Tensor | None
    matrix: torch.Tensor | None
    order: torch.Tensor

    def __init__(
        self,
        network: nn.Module,
        signs: np.ndarray | None = None,
        matrix: np.ndarray | None = None,
        deciding_column: int = 0,
        order: np.ndarray | None = None,
        pooling: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.network, self.deciding_column = network, deciding_column
        self.pooling = pooling and pooling.requires_grad_(False)
        # Its own memory ends with whether this point is flipped: 1, -1, or 0 until decided.
        self.memory_size = (size := memory_size_of(network)) and size + (signs is not None)
        for name, array in (("signs", signs), ("matrix", matrix), ("order", order)):
            if array is None:  # torch.export miscounts buffers that are None
                setattr(self, name, None)
            else:
                self.register_buffer(name, torch.tensor(array), persistent=False)

    def forward(self, obs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        """Return the outputs.

        A recurrent module also takes and returns a memory, zeros [n, memory_size] at first.
        """
        inputs = obs / 255 if obs.dtype == torch.uint8 else obs
        if self.signs is None:
            inputs = self._scaled(inputs)
            return self.network(inputs) if memory is None else self.network(inputs, memory)
        moments = _column_profiles(inputs)[:, :, 1] if self.pooling else None
        flipped = tensors_to_flip(inputs, self.deciding_column, moments)
        if memory is not None:
            flipped = (memory[:, -1] > 0) | ((memory[:, -1] == 0) & flipped)
        inputs = self._scaled(flip_tensor(inputs, flipped, self.order, self.signs))
        outputs, after = (
            (self.network(inputs), None) if memory is None else self.network(inputs, memory[:, :-1])
        )
        outputs = flip_output_tensor(outputs, flipped)
        return (
            outputs
            if after is None
            else (outputs, torch.cat([after, 2 * flipped[:, None].float() - 1], dim=1))
        )

    def _scaled(self, inputs: torch.Tensor) -> torch.Tensor:
        if self.pooling:
            return self.pooling(_column_profiles(inputs))
        return inputs if self.matrix is None or inputs.ndim == 4 else inputs @ self.matrix


def _column_profiles(images: torch.Tensor) -> torch.Tensor:
    """Return each column's sum and its moment about the middle row, in whole grey levels."""
    levels, size = (255 * images).round(), images.shape[2]
    heights = torch.arange(1 - size, size, 2, device=images.device)[:, None]
    return torch.stack([levels.sum(dim=2), (levels * heights).sum(dim=2)], dim=2)


class WithForesight(nn.Module):
    """Takes plain state observations, and gives a module their foresight too."""

    def __init__(self, module: nn.Module, game: Physics) -> None:
        super().__init__()
        self.module, self.game, self.memory_size = module, game, memory_size_of(module)
        self.register_buffer("moves", torch.tensor(MOVES).double(), persistent=False)

    def forward(self, obs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        ball = arrival_of(obs.double()[..., None, :].unbind(-1), self.game)
        shots = torch.stack(shot_inputs(ball, self.moves, self.game), dim=-1).flatten(-2)
        added = (*general_inputs(ball, self.game), shots)
        obs = torch.cat([obs, *(inputs.float() for inputs in added)], dim=-1)
        return self.module(obs) if memory is None else self.module(obs, memory)


def taking_plain_observations(module: nn.Module, view: View) -> nn.Module:
    return WithForesight(module, view.foresight) if view.foresight else module
