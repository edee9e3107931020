"""Copying and calling a torch module, however it was written."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from ..utils.errors import UserError, one_line
from ..utils.user_code.contents import contents
from ..utils.user_code.files import file_of, place_in_user_code
from .modules import memory_size_of
from .outputs import joined, output_parts, without_memory


class ModuleFailed(UserError):
    """A user's module raised an error, or cannot do what is asked of it."""

    def __init__(self, module: nn.Module | str, problem: str = "") -> None:
        named = module if isinstance(module, str) else f"The model {described(module)} {problem}"
        super().__init__(named)


def described(module: nn.Module) -> str:
    """Name a module's class and, if that is the user's own, its file."""
    cls = next(c for c in type(module).__mro__ if not c.__name__.startswith("Parametrized"))
    file = file_of(cls)
    return f"{cls.__name__} in '{file}'" if file else cls.__name__


def to_numpy(value: torch.Tensor | np.ndarray) -> np.ndarray:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value


def copy_of(module: nn.Module, device: str = "cpu") -> nn.Module:
    """Return a copy in float32 and in eval mode, which can be sent to a worker."""
    try:
        try:
            twin = copy.deepcopy(module, {} if device == "cpu" else _moved_tensors(module, device))
        except RuntimeError:  # torch refuses to copy an activation that the module has kept
            twin = copy.deepcopy(module, _moved_tensors(module, device))
    except Exception as error:
        raise ModuleFailed(module, f"cannot be copied: {one_line(error)}") from error
    for part in list(twin.modules()):
        if parametrize.is_parametrized(part):
            _allow_pickling(part)
    return twin.to(device).float().eval()


def _moved_tensors(module: nn.Module, device: str) -> dict[int, Any]:
    """Return a memo for `deepcopy`. `Module.to` alone would leave plain tensors behind."""
    return {
        id(value): value.detach().to(device, copy=True)
        for _, value in contents({"": module})
        if isinstance(value, torch.Tensor) and not isinstance(value, nn.Parameter)
    }


def fill_lazy_layers(module: nn.Module, example: Callable[[], np.ndarray]) -> None:
    """Call the module once on an `example` batch, if it has layers that find their sizes so."""
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        modes = [(part, part.training) for part in module.modules()]
        RunningModule(module.eval()).outputs(example())
        for part, training in modes:
            part.training = training


def as_floats(inputs: np.ndarray, device: str) -> torch.Tensor:
    # This is a copy, because sums can depend on how an array is aligned in memory.
    tensor = torch.tensor(inputs, device=device).float()
    return tensor / 255 if inputs.dtype == np.uint8 else tensor


class RunningModule:
    """Calls a module on arrays, and gives its outputs as one tensor."""

    def __init__(self, module: nn.Module, by_shape: bool = True) -> None:
        """Without `by_shape`, the outputs are joined in the order in which they are returned."""
        self.module, self.by_shape = module, by_shape

    def copy(self, device: str = "cpu") -> "RunningModule":
        return RunningModule(copy_of(self.module, device), self.by_shape)

    @property
    def trainable(self) -> list[nn.Parameter]:
        return trainable(self.module)

    def output_form(self, inputs: np.ndarray) -> tuple[list[int], bool]:
        """Return the width of each output, and whether one of the outputs is a value."""
        self.outputs(inputs)  # which explains any failure
        given, memory = as_floats(inputs, "cpu"), torch.zeros(len(inputs), self.memory_size)
        with torch.no_grad():
            if self.memory_size:
                returned = without_memory(self.module(given, memory), memory)[0]
            else:
                returned = self.module(given)
        parts, has_value = output_parts(returned, len(inputs), self.by_shape)
        return [part.shape[1] for part in parts], has_value

    @property
    def memory_size(self) -> int:
        return memory_size_of(self.module)

    def step(
        self, inputs: np.ndarray, memory: torch.Tensor | None, device: str = "cpu"
    ) -> tuple[torch.Tensor, Any]:
        """Return the outputs and, if it is given a memory, the next one."""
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
        """Return the outputs.

        A recurrent module sees the inputs twice from a blank memory, which tests its memory too.
        """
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
    outputs, after = without_memory(returned, before)
    return joined(outputs, before.shape[0]), after


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _allow_pickling(layer: Any) -> None:
    """Give a parametrized layer a class with the same tensors, since torch's refuses pickling."""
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
