"""Any torch module, on any device, as a Network."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.declared import Tree, check_keys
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


def loose_tensors(module: nn.Module) -> dict[str, Any]:
    """What `state_dict` leaves out: buffers that are not persistent, and plain attributes."""
    found: dict[str, Any] = dict(module.named_buffers(remove_duplicate=False))
    for prefix, part in module.named_modules():
        for name, value in vars(part).items():
            is_constant = isinstance(value, torch.Tensor) and value.grad_fn is None
            if is_constant or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
                found[f"{prefix}.{name}".lstrip(".")] = value
    registered = module.state_dict()
    return {name: value for name, value in found.items() if name not in registered}


def to_numpy(value: torch.Tensor | np.ndarray) -> np.ndarray:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value


def load_loose_tensors(module: nn.Module, arrays: Tree) -> None:
    """A cache may have been empty when the module was made, so shapes need not agree."""
    for name, current in loose_tensors(module).items():
        if name in arrays:
            owner, _, attribute = name.rpartition(".")
            new = np.array(arrays[name])
            new = torch.tensor(new).to(current) if isinstance(current, torch.Tensor) else new
            setattr(module.get_submodule(owner), attribute, new)


class ModuleConstants:
    """All of a module's tensors that are not learnt. They belong in a checkpoint too."""

    def __init__(self, *copies: nn.Module) -> None:
        self.copies = copies

    def _registered(self) -> dict[str, np.ndarray]:
        learnt = {id(parameter) for parameter in _trainable(self.copies[0])}
        tensors = self.copies[0].state_dict(keep_vars=True)
        return {name: to_numpy(one) for name, one in tensors.items() if id(one) not in learnt}

    def to_tree(self) -> Tree:
        loose = {name: to_numpy(one) for name, one in loose_tensors(self.copies[0]).items()}
        return {"registered": self._registered(), "loose": loose}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, ["registered", "loose"])
        check_keys(tree["registered"], self._registered())
        tensors = {name: torch.tensor(array) for name, array in tree["registered"].items()}
        for module in self.copies:
            module.load_state_dict(tensors, strict=False)
            load_loose_tensors(module, tree["loose"])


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

    @property
    def constants(self) -> "ModuleConstants":
        return ModuleConstants(self._copy, self.original)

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
            with torch.enable_grad():
                total = (outputs * torch.tensor(deltas, device=self.device)).sum()
            parameters = _trainable(self._copy)
            return _flatten(torch.autograd.grad(total, parameters, materialize_grads=True))

        return outputs.detach().cpu().numpy(), backward

    def module(self, weights: np.ndarray) -> nn.Module:
        return load_weights(self.original, weights)


def run_module(module: nn.Module, inputs: np.ndarray, device: str) -> torch.Tensor:
    """A module's outputs as one tensor, [n, outputs]."""
    tensor = torch.tensor(inputs, device=device).float()  # a copy: sums can depend on alignment
    outputs = module(tensor / 255 if inputs.dtype == np.uint8 else tensor)
    tensors = outputs if isinstance(outputs, tuple | list) else [outputs]
    return torch.cat([part if part.ndim == 2 else part[:, None] for part in tensors], dim=1)
