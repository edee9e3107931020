"""Any torch module, on any device, as a Network."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.devices import repeatable
from ..utils.errors import one_line
from .constants import ModuleConstants, to_numpy
from .network import Backward, Network, Unrolled
from .running import Joined, ModuleFailed, RunningModule, as_floats, joined, trainable

UPLOADS_KEPT = 3  # such as a network, its target and its magnet


def _flatten(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    """Matrices go in transposed, which is the layout of the compiled MLP."""
    pieces = [(tensor.T if tensor.ndim == 2 else tensor).reshape(-1) for tensor in tensors]
    return torch.cat(pieces).detach().float().cpu().numpy()


def unflattened(flat: torch.Tensor, parameters: list[nn.Parameter]) -> list[torch.Tensor]:
    """The inverse of `_flatten`, for weights [..., size]."""
    pieces = flat.split([parameter.numel() for parameter in parameters], dim=-1)
    return [
        piece.unflatten(-1, own.shape[::-1]).mT
        if own.ndim == 2
        else piece.reshape((*flat.shape[:-1], *own.shape))
        for own, piece in zip(parameters, pieces, strict=True)
    ]


def load_weights(module: nn.Module, weights: np.ndarray | torch.Tensor) -> nn.Module:
    parameters = trainable(module)
    if isinstance(weights, np.ndarray):
        weights = torch.tensor(weights, device=parameters[0].device)
    for parameter, piece in zip(parameters, unflattened(weights, parameters), strict=True):
        parameter.data.copy_(piece)
    return module


def in_groups(members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows in groups of one size, each with one member. A short group is padded.

    Returns each group's member, its rows [groups, size], and each row's place among all those.
    """
    order = np.argsort(members, kind="stable")
    _, firsts, counts = np.unique(members[order], return_index=True, return_counts=True)
    size = min(counts.max(), 2 * math.ceil(counts.mean()))
    in_group = (np.arange(len(order)) - firsts.repeat(counts)) % size
    places = np.empty_like(order)
    places[order] = (np.cumsum(in_group == 0) - 1) * size + in_group
    leaders = order[in_group == 0]
    rows = leaders.repeat(size)
    rows[places] = np.arange(len(members))
    return members[leaders], rows.reshape(-1, size), places


class TorchNetwork(Network):
    """Runs a private copy of `module` in eval mode, so that outputs depend on weights alone."""

    def __init__(self, module: nn.Module, example: np.ndarray, device: str = "cpu") -> None:
        """`example` is a batch of inputs."""
        self.original, self.device = module, device
        self.running = RunningModule(module, lambda: example)
        self._loaded: np.ndarray | None = None
        self._uploaded: dict[int, tuple[np.ndarray, torch.Tensor]] = {}  # by the array's id
        self._example = example
        self.outputs = self.running.outputs(example).shape[1]
        self.memory_size = self.running.memory_size
        self.size = sum(parameter.numel() for parameter in self.running.trainable)
        if not self.size:
            raise ModuleFailed(module, "has no parameters to learn.")
        # cuDNN refuses a recurrent layer's backward pass in eval mode.
        self._cudnn = not any(isinstance(part, nn.RNNBase) for part in module.modules())

    def __getstate__(self) -> dict[str, Any]:
        running = self.running
        if self.device != "cpu":
            (running := copy.deepcopy(running)).module.cpu()
        blank = {"_loaded": None, "_uploaded": {}}
        return vars(self) | blank | {"running": running, "original": running.module}

    @property
    def constants(self) -> ModuleConstants:
        return ModuleConstants(self.running, self.original)

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return _flatten(self.running.trainable)

    def _on_device(self, weights: np.ndarray) -> torch.Tensor:
        """Weights, or a whole population's, are uploaded once, since they never change."""
        known = self._uploaded.pop(id(weights), None)
        self._uploaded[id(weights)] = known or (weights, torch.tensor(weights, device=self.device))
        if len(self._uploaded) > UPLOADS_KEPT:
            del self._uploaded[next(iter(self._uploaded))]  # the least recently used
        return self._uploaded[id(weights)][1]

    @contextlib.contextmanager
    def _with(self, weights: np.ndarray) -> Iterator[RunningModule]:
        with repeatable(self.device, self._cudnn):
            if weights is not self._loaded:
                load_weights(self.running.module.to(self.device), self._on_device(weights))
                self._loaded = weights
            yield self.running

    def forward(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        if not len(inputs):
            return np.empty((0, self.outputs), np.float32)
        with self._with(weights) as running:
            return running.outputs(inputs, self.device)

    def forward_members(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        if self.batches_members:
            return self._all_at_once(population, members, inputs)
        outputs, uploaded = (
            np.empty((len(inputs), self.outputs), np.float32),
            self._on_device(population),
        )
        self._loaded = None
        with repeatable(self.device):
            for member in np.unique(members):
                load_weights(self.running.module.to(self.device), uploaded[member])
                outputs[members == member] = self.running.outputs(
                    inputs[members == member], self.device
                )
        return outputs

    @functools.cached_property
    def batches_members(self) -> bool:
        """torch.vmap refuses a module that branches on its values, and a few layers."""
        population = _flatten(self.running.trainable)[None].repeat(2, axis=0)
        try:
            self._all_at_once(population, np.arange(len(self._example)) % 2, self._example)
        except RuntimeError:
            return False
        return True

    def _all_at_once(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        module, parameters = self.running.module.to(self.device), self.running.trainable
        names = [name for name, one in module.named_parameters() if one.requires_grad]

        def one_member(weights: list[torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
            outputs = torch.func.functional_call(
                module, dict(zip(names, weights, strict=True)), batch
            )
            return joined(outputs, batch.shape[0], self.running.by_shape)

        owners, rows, places = in_groups(members)
        with torch.no_grad(), repeatable(self.device, self._cudnn):
            weights = unflattened(self._on_device(population)[torch.tensor(owners)], parameters)
            outputs = torch.vmap(one_member)(weights, as_floats(inputs[rows], self.device))
        return to_numpy(outputs).reshape(-1, self.outputs)[places]

    def trace(self, weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        with torch.enable_grad(), self._with(weights) as running:
            return self._traced(running(inputs, self.device))

    def step(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.memory_size or not len(inputs):
            return super().step(weights, inputs, memory)
        with self._with(weights) as running:
            return running.outputs_and_memory(inputs, memory, self.device)

    def unroll(
        self, weights: np.ndarray, inputs: np.ndarray, memory: np.ndarray, starts: np.ndarray
    ) -> Unrolled:
        if not self.memory_size:
            return super().unroll(weights, inputs, memory, starts)
        outputs, memories = [], [torch.tensor(memory, device=self.device)]
        goes_on = torch.tensor(~starts[..., None], device=self.device)
        with torch.enable_grad(), self._with(weights) as running:
            for time, rows in enumerate(np.split(inputs, len(starts))):
                output, after = running.step(rows, memories[-1] * goes_on[time], self.device)
                outputs.append(output)
                memories.append(after)
            return Unrolled(*self._traced(torch.cat(outputs)), to_numpy(torch.stack(memories[1:])))

    def _traced(self, outputs: torch.Tensor) -> tuple[np.ndarray, Backward]:
        def backward(deltas: np.ndarray) -> np.ndarray:
            try:
                with torch.enable_grad(), repeatable(self.device, self._cudnn):
                    total = (outputs * torch.tensor(deltas, device=self.device)).sum()
                    slopes = torch.autograd.grad(
                        total, self.running.trainable, materialize_grads=True
                    )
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
