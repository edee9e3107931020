"""Calling a torch module as people write them, and reading its outputs by their shapes."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from ..utils.errors import UserError, one_line
from ..utils.user_code import file_of, place_in_user_code
from .modules import memory_size_of


class ModuleFailed(UserError):
    """A user's module raised an error, or cannot do what is asked of it."""

    def __init__(self, module: nn.Module | str, problem: str = "") -> None:
        named = module if isinstance(module, str) else f"The model {described(module)} {problem}"
        super().__init__(named)


def described(module: nn.Module) -> str:
    """Its class and, if that is the user's own, its file."""
    cls = next(c for c in type(module).__mro__ if not c.__name__.startswith("Parametrized"))
    file = file_of(cls)
    return f"{cls.__name__} in '{file}'" if file else cls.__name__


def joined(outputs: Any, rows: int, by_shape: bool = True) -> torch.Tensor:
    """A module's outputs as one tensor [rows, outputs], with the three action scores first."""
    parts = list(outputs.values()) if isinstance(outputs, Mapping) else outputs
    columns = []
    for part in parts if isinstance(parts, tuple | list) else [parts]:
        part = part.logits if isinstance(part, torch.distributions.Categorical) else part
        if not isinstance(part, torch.Tensor):
            raise TypeError(f"it returns a {type(part).__name__} where a tensor should be")
        if part.ndim != 2 and (part.ndim == 0 or part.shape[0] == rows or rows == 1):
            part = part.reshape(rows, -1)  # `squeeze()` also drops the rows of a batch of one
        if part.ndim != 2 or part.shape[0] != rows:
            raise TypeError(f"it returns shape {tuple(part.shape)}, not one row per observation")
        columns.append(part)
    if by_shape:
        columns.sort(key=lambda part: part.shape[1] != 3)
    return torch.cat(columns, dim=1).float()


def as_floats(inputs: np.ndarray, device: str) -> torch.Tensor:
    tensor = torch.tensor(inputs, device=device).float()  # a copy: sums can depend on alignment
    return tensor / 255 if inputs.dtype == np.uint8 else tensor


class RunningModule:
    """A private copy of a module, in float32 and in eval mode, which can be sent to a worker."""

    def __init__(self, module: nn.Module, example: Callable[[], np.ndarray]) -> None:
        """`example` gives a batch of inputs, if lazy layers need one to find their sizes."""
        self.by_shape = True
        if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
            modes = [(part, part.training) for part in module.modules()]
            self.module = module.eval()
            self.outputs(example())
            for part, training in modes:
                part.training = training
        try:
            self.module = copy.deepcopy(module).cpu().float().eval()
        except Exception as error:
            raise ModuleFailed(module, f"cannot be copied: {one_line(error)}") from error
        for part in list(self.module.modules()):
            if parametrize.is_parametrized(part):
                _allow_pickling(part)

    @property
    def trainable(self) -> list[nn.Parameter]:
        return trainable(self.module)

    @property
    def memory_size(self) -> int:
        return memory_size_of(self.module)

    def step(
        self, inputs: np.ndarray, memory: torch.Tensor | None, device: str = "cpu"
    ) -> tuple[torch.Tensor, Any]:
        """The outputs and, if it is given a memory, the next one."""
        try:
            given = as_floats(inputs, device)
            if memory is None:
                return joined(self.module(given), len(inputs), self.by_shape), None
            return _with_memory(self.module(given, memory), memory)
        except Exception as error:
            where = f" ({place})" if (place := place_in_user_code(error)) else ""
            problem = f"fails on a float32 batch of shape {inputs.shape}{where}: {one_line(error)}"
            raise ModuleFailed(self.module, problem) from error

    def __call__(self, inputs: np.ndarray, device: str = "cpu") -> torch.Tensor:
        """A recurrent module sees the inputs twice from a blank memory, which tries that too."""
        memory = None
        if size := self.memory_size:
            memory = self.step(inputs, torch.zeros(len(inputs), size, device=device), device)[1]
        return self.step(inputs, memory, device)[0]

    def outputs(self, inputs: np.ndarray, device: str = "cpu") -> np.ndarray:
        with torch.no_grad():
            return self(inputs, device).cpu().numpy()

    def outputs_and_memory(
        self, inputs: np.ndarray, memory: np.ndarray, device: str = "cpu"
    ) -> tuple[np.ndarray, np.ndarray]:
        with torch.no_grad():
            outputs, after = self.step(inputs, torch.tensor(memory, device=device), device)
        return outputs.cpu().numpy(), after.cpu().numpy()


def _with_memory(returned: Any, before: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    *outputs, after = returned if isinstance(returned, tuple | list) else [returned]
    if not outputs or not isinstance(after, torch.Tensor) or after.shape != before.shape:
        raise TypeError(
            f"it should return its outputs, and last the new memory, {tuple(before.shape)}"
        )
    return joined(outputs[0] if len(outputs) == 1 else outputs, before.shape[0]), after.float()


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _allow_pickling(layer: Any) -> None:
    """torch gives a parametrized layer a class that refuses. This one has the same tensors."""
    tensors = {
        name: property(lambda self, name=name: self.parametrizations[name]())
        for name in layer.parametrizations
    }
    layer.__class__ = type(type(layer).__name__, type(layer).__bases__, tensors)


class Joined(nn.Module):
    """A module with its outputs as one tensor, as pongbox reads them."""

    def __init__(self, module: nn.Module, by_shape: bool) -> None:
        super().__init__()
        self.module, self.by_shape, self.memory_size = module, by_shape, memory_size_of(module)

    def forward(self, inputs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        if memory is not None:
            return _with_memory(self.module(inputs, memory), memory)
        return joined(self.module(inputs), inputs.shape[0], self.by_shape)
