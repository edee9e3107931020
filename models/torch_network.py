"""Any torch module, on any device, as a Network."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.errors import UserError, one_line
from .constants import ModuleConstants, to_numpy
from .network import Backward, Network, Unrolled
from .running import Joined, ModuleFailed, RunningModule, trainable


def _flatten(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    """Matrices go in transposed, which is the layout of the compiled MLP."""
    pieces = [(tensor.T if tensor.ndim == 2 else tensor).reshape(-1) for tensor in tensors]
    return torch.cat(pieces).detach().float().cpu().numpy()


def load_weights(module: nn.Module, weights: np.ndarray) -> nn.Module:
    parameters = trainable(module)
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
    """Runs a private copy of `module` in eval mode, so that outputs depend on weights alone."""

    def __init__(self, module: nn.Module, example: np.ndarray, device: str = "cpu") -> None:
        """`example` is a batch of inputs."""
        self.original, self.device = module, device
        self.running = RunningModule(module, lambda: example)
        self._loaded: np.ndarray | None = None
        self.outputs = self.running.outputs(example).shape[1]
        self.memory_size = self.running.memory_size
        self.size = sum(parameter.numel() for parameter in self.running.trainable)
        if not self.size:
            raise ModuleFailed(module, "has no parameters to learn.")

    def __getstate__(self) -> dict[str, Any]:
        self.running.module.cpu()
        self._loaded = None
        return {**vars(self), "original": self.running.module}

    @property
    def constants(self) -> ModuleConstants:
        return ModuleConstants(self.running, self.original)

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return _flatten(self.running.trainable)

    def _with(self, weights: np.ndarray) -> RunningModule:
        if weights is not self._loaded:
            load_weights(self.running.module.to(self.device), weights)
            self._loaded = weights
        return self.running

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if not len(inputs):
            return np.empty((0, self.outputs), np.float32)
        return self._with(weights).outputs(inputs, self.device)

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        with torch.enable_grad():
            return self._traced(self._with(weights)(inputs, self.device))

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.memory_size or not len(inputs):
            return super().step(weights, inputs, memory)
        return self._with(weights).outputs_and_memory(inputs, memory, self.device)

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        if not self.memory_size:
            return super().unroll(weights, inputs, memory, starts)
        running, outputs, memories = (
            self._with(weights),
            [],
            [torch.tensor(memory, device=self.device)],
        )
        goes_on = torch.tensor(~starts[..., None], device=self.device)
        with torch.enable_grad():
            for time, rows in enumerate(np.split(inputs, len(starts))):
                output, after = running.step(rows, memories[-1] * goes_on[time], self.device)
                outputs.append(output)
                memories.append(after)
            return Unrolled(*self._traced(torch.cat(outputs)), to_numpy(torch.stack(memories[1:])))

    def _traced(self, outputs: torch.Tensor) -> tuple[np.ndarray, Backward]:
        def backward(deltas: np.ndarray) -> np.ndarray:
            try:
                with torch.enable_grad():
                    total = (outputs * torch.tensor(deltas, device=self.device)).sum()
                slopes = torch.autograd.grad(total, self.running.trainable, materialize_grads=True)
            except RuntimeError as error:
                problem = f"cannot be differentiated: {one_line(error)}"
                raise ModuleFailed(self.original, problem) from error
            return _flatten(slopes)

        return outputs.detach().cpu().numpy(), backward

    def module(self, weights: np.ndarray) -> nn.Module:
        return load_weights(self.original, weights)

    def plain_module(self, weights: np.ndarray) -> nn.Module:
        twin = load_weights(copy.deepcopy(self.running.module).cpu(), weights)
        return Joined(twin, self.running.by_shape)
