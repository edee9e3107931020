"""Any torch module, on any device, as a Network."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.errors import UserError
from .network import Backward, Network


def _trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _flatten(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    """Matrices go in transposed, which is the layout of the compiled MLP."""
    pieces = [(tensor.T if tensor.ndim == 2 else tensor).reshape(-1) for tensor in tensors]
    return torch.cat(pieces).detach().float().cpu().numpy()


def load_weights(module: nn.Module, weights: np.ndarray) -> nn.Module:
    parameters = _trainable(module)
    flat = torch.tensor(weights, device=parameters[0].device)
    for parameter, piece in zip(
        parameters, flat.split([p.numel() for p in parameters]), strict=True
    ):
        shape = parameter.shape
        parameter.data.copy_(piece.view(shape[::-1]).T if len(shape) == 2 else piece.view(shape))
    return module


def check_device(device: str) -> None:
    kind, _, index = device.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.is_available()}
    if int(index or 0) >= present[kind]:
        raise UserError(f"torch finds no '{device}' device on this machine. Use --device cpu.")


class TorchNetwork(Network):
    """Runs a private copy of `module` in eval mode, so that outputs depend on weights alone.

    A module that returns several tensors has them joined, column by column.
    """

    def __init__(self, module: nn.Module, example: np.ndarray, device: str = "cpu") -> None:
        """`example` is a batch of inputs."""
        self.original, self.device = module, device
        self._copy = copy.deepcopy(module).cpu().float().eval()
        self._loaded: np.ndarray | None = None
        name = type(module).__name__
        try:
            outputs = run_module(self._copy, example, "cpu")
        except Exception as error:
            raise UserError(
                f"The model {name} fails on a float32 batch of shape {example.shape}: {error}"
            ) from error
        if not _trainable(self._copy):
            raise UserError(f"The model {name} has no parameters to learn.")
        self.size = sum(parameter.numel() for parameter in _trainable(self._copy))
        self.outputs = outputs.shape[1]

    def __getstate__(self) -> dict[str, Any]:
        self._copy.cpu()
        self._loaded = None
        return {**vars(self), "original": self._copy}

    def constants(self) -> dict[str, np.ndarray]:
        """The module's buffers and frozen parameters, which belong in a checkpoint too."""
        learnt = {id(parameter) for parameter in _trainable(self._copy)}
        tensors = self._copy.state_dict(keep_vars=True)
        return {
            name: tensor.detach().cpu().numpy()
            for name, tensor in tensors.items()
            if id(tensor) not in learnt
        }

    def load_constants(self, constants: dict[str, np.ndarray]) -> None:
        tensors = {name: torch.tensor(array) for name, array in constants.items()}
        for module in (self._copy, self.original):
            module.load_state_dict(tensors, strict=False)

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return _flatten(_trainable(self._copy))

    def _run(self, weights: np.ndarray, inputs: np.ndarray) -> torch.Tensor:
        if weights is not self._loaded:
            load_weights(self._copy.to(self.device), weights)
            self._loaded = weights
        return run_module(self._copy, inputs, self.device)

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if not len(inputs):
            return np.empty((0, self.outputs), np.float32)
        with torch.no_grad():
            return self._run(weights, inputs).cpu().numpy()

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        with torch.enable_grad():
            outputs = self._run(weights, inputs)

        def backward(deltas: np.ndarray) -> np.ndarray:
            seed = torch.tensor(deltas, device=self.device)
            parameters = _trainable(self._copy)
            return _flatten(torch.autograd.grad(outputs, parameters, seed, materialize_grads=True))

        return outputs.detach().cpu().numpy(), backward

    def module(self, weights: np.ndarray) -> nn.Module:
        return load_weights(self.original, weights)


def run_module(module: nn.Module, inputs: np.ndarray, device: str) -> torch.Tensor:
    """A module's outputs as one tensor, [n, outputs]."""
    tensor = torch.tensor(inputs, device=device).float()  # a copy: sums can depend on alignment
    outputs = module(tensor / 255 if inputs.dtype == np.uint8 else tensor)
    tensors = outputs if isinstance(outputs, tuple | list) else [outputs]
    return torch.cat([part if part.ndim == 2 else part[:, None] for part in tensors], dim=1)
