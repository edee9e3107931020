"""A network and the encoding of its inputs as one torch module, to inspect, call and export."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...models.modules import memory_size_of
from ...pong_env.observations.foresight import foresee
from ...pong_env.observations.view import View
from ...pong_env.physics import Physics


class EncodedModule(nn.Module):
    """Observations, [n, ...], to three action scores and, with a critic, a value.

    Pixels may be uint8, or floats from 0 to 1. `network` is the MLP or CNN itself. With `signs`, an
    observation and its upside-down twin get one input: the twin of a state has its values in
    `order`, times `signs`. `matrix` rescales a state observation.
    """

    signs: torch.Tensor | None
    matrix: torch.Tensor | None
    order: torch.Tensor

    def __init__(
        self,
        network: nn.Module,
        signs: np.ndarray | None = None,
        matrix: np.ndarray | None = None,
        turning_column: int = 0,
        order: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.network, self.turning_column = network, turning_column
        # Its own memory ends with whether this point is turned over: 1, -1, or 0 until decided.
        self.memory_size = (size := memory_size_of(network)) and size + (signs is not None)
        for name, array in (("signs", signs), ("matrix", matrix), ("order", order)):
            self.register_buffer(
                name, None if array is None else torch.tensor(array), persistent=False
            )

    def forward(self, obs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        """A recurrent one takes and returns a memory, which is zeros [n, memory_size] at first."""
        inputs = obs / 255 if obs.dtype == torch.uint8 else obs
        if self.signs is None:
            inputs = self._scaled(inputs)
            return self.network(inputs) if memory is None else self.network(inputs, memory)
        flipped = self._is_upside_down(inputs)
        if memory is not None:
            flipped = (memory[:, -1] > 0) | ((memory[:, -1] == 0) & flipped)
        turned = inputs.flip(2) if obs.ndim == 4 else inputs[..., self.order] * self.signs
        inputs = self._scaled(
            torch.where(flipped.reshape(-1, *[1] * (obs.ndim - 1)), turned, inputs)
        )
        outputs, after = (
            (self.network(inputs), None) if memory is None else self.network(inputs, memory[:, :-1])
        )
        swapped = torch.cat([outputs[:, :1], outputs[:, 1:3].flip(1), outputs[:, 3:]], dim=1)
        outputs = torch.where(flipped[:, None], swapped, outputs)
        return (
            outputs
            if after is None
            else (outputs, torch.cat([after, 2 * flipped[:, None].float() - 1], dim=1))
        )

    def _is_upside_down(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.ndim < 4:
            return (inputs if inputs.ndim == 2 else inputs[:, -1])[:, self.turning_column] < 0
        rows, half = (255 * inputs[:, -1]).round().sum(dim=2), inputs.shape[2] // 2
        return rows[:, -half:].sum(dim=1) > rows[:, :half].sum(dim=1)

    def _scaled(self, inputs: torch.Tensor) -> torch.Tensor:
        return inputs if self.matrix is None or inputs.ndim == 4 else inputs @ self.matrix


class WithForesight(nn.Module):
    """Takes plain state observations, and gives a module their foresight too."""

    def __init__(self, module: nn.Module, game: Physics) -> None:
        super().__init__()
        self.module, self.game, self.memory_size = module, game, memory_size_of(module)

    def forward(self, obs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        inputs: dict[int, torch.Tensor] = {}
        foresee(obs.double().unbind(-1), self.game, inputs)
        added = torch.stack([inputs[i].float() for i in range(len(inputs))], dim=-1)
        obs = torch.cat([obs, added], dim=-1)
        return self.module(obs) if memory is None else self.module(obs, memory)


def taking_plain_observations(module: nn.Module, view: View) -> nn.Module:
    return WithForesight(module, view.foresight) if view.foresight else module
