"""A network and the encoding of its inputs as one torch module, to inspect, call and export."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from ...models.modules import memory_size_of
from ...pong_env.observations.foresight import MOVES, arrival_of, general_inputs, shot_inputs
from ...pong_env.observations.view import View
from ...pong_env.physics import Physics
from ...utils.errors import UserError
from .flip import flip_output_tensor, flip_tensor, tensor_with_sign, tensors_to_flip
from .pooling import Pooling
from .profiles import Normalisation, tensor_balance, tensor_profiles


class EncodedModule(nn.Module):
    """A module from observations, [n, ...], to three action scores and, with a critic, a value.

    Pixels may be uint8, or floats from 0 to 1. `network` is the MLP or CNN itself. With `signs`, an
    observation and its upside-down twin get one input: the twin of a state has its values in
    `order`, times `signs`. `matrix` rescales a state, and `pooling` is a fixed layer for images.
    """

    signs: torch.Tensor | None
    matrix: torch.Tensor | None
    order: torch.Tensor
    has_sign = False  # whether the network is told of the flip
    variant_inputs = 0  # how many there are, at the end of a state
    older_attributes: ClassVar = {"normalisation": Normalisation()}  # for a save that lacks them

    def __init__(
        self,
        network: nn.Module,
        signs: np.ndarray | None = None,
        matrix: np.ndarray | None = None,
        deciding_column: int = 0,
        order: np.ndarray | None = None,
        pooling: Pooling | None = None,
    ) -> None:
        super().__init__()
        self.network, self.deciding_column = network, deciding_column
        self.pooling = pooling and pooling.layer.module(pooling.weights).requires_grad_(False)
        self.normalisation = pooling.normalisation if pooling else Normalisation()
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
        balance = tensor_balance(inputs, self.normalisation) if self.pooling else None
        flipped = tensors_to_flip(inputs, self.deciding_column, balance)
        if memory is not None:
            flipped = (memory[:, -1] > 0) | ((memory[:, -1] == 0) & flipped)
        inputs = self._scaled(flip_tensor(inputs, flipped, self.order, self.signs))
        if self.has_sign:
            inputs = tensor_with_sign(inputs, flipped, self.variant_inputs)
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
            return self.pooling(tensor_profiles(inputs, self.normalisation))
        return inputs if self.matrix is None or inputs.ndim == 4 else inputs @ self.matrix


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
    if view.layout().dtype == np.uint8:
        module.register_forward_pre_hook(_refuse_floats_up_to_255)
    return WithForesight(module, view.foresight) if view.foresight else module


def _refuse_floats_up_to_255(module: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """The limit leaves room for the noise that a saliency method adds. A tracer has no values."""
    if not inputs or inputs[0].dtype == torch.uint8 or torch.compiler.is_compiling():
        return
    images = torch.func.debug_unwrap(inputs[0])  # so that this works under vmap
    if images.numel() and (brightest := float(images.detach().max())) > 4:
        raise UserError(
            f"These {images.dtype} images go up to {brightest:g}. Give them as uint8, or divide "
            "them by 255."
        )
