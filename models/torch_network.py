"""Any torch module, on any device, as a Network."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..utils.errors import one_line
from ..utils.machine.devices import repeatable
from .flat import copy_into, flatten, parameters_named, trainable_names, unflattened
from .module_calls import Joined, ModuleFailed, RunningModule, as_floats, copy_of, to_numpy
from .network import Backward, Network, Unrolled
from .outputs import joined

# a device keeps this many sets of weights: a network's, its target's and its magnet's
UPLOADS_KEPT = 3


def in_groups(members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Put rows in groups of one size, each with one member. A short group is padded.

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
    """Runs a private copy of `module` in eval mode, so that outputs depend on the weights alone."""

    def __init__(self, module: nn.Module, example: np.ndarray, device: str = "cpu") -> None:
        """`example` is a batch of inputs."""
        self.device, self.example = device, example
        self.running = RunningModule(copy_of(module))  # this copy stays on the CPU
        self.names = trainable_names(module)  # of the parameters that the weights stand for
        self.size = sum(parameter.numel() for parameter in self.running.trainable)
        self.widths, self.has_value = self.running.copy().output_form(example)
        self.outputs, self.memory_size = sum(self.widths), self.running.memory_size
        # cuDNN refuses a recurrent layer's backward pass in eval mode.
        self._cudnn = not any(isinstance(part, nn.RNNBase) for part in module.modules())
        self._forget_uploads()

    def _forget_uploads(self) -> None:
        self._placed: tuple[RunningModule, list[nn.Parameter]] | None = None
        self._loaded: np.ndarray | None = None
        self._uploaded: dict[int, tuple[np.ndarray, torch.Tensor]] = {}  # by the array's id

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_placed": None, "_loaded": None, "_uploaded": {}}

    def standing_for(self, running: RunningModule, names: list[str], device: str) -> "TorchNetwork":
        """Return a network like this one, for a private copy of its module as that is now."""
        twin = object.__new__(TorchNetwork)
        vars(twin).update({name: one for name, one in vars(self).items() if name != "link"})
        twin.running, twin.names, twin.device = running, names, device
        twin.size = sum(one.numel() for one in parameters_named(running.module, names))
        twin._forget_uploads()
        return twin

    def initial_weights(self, rng: np.random.Generator) -> np.ndarray:
        return flatten(parameters_named(self.running.module, self.names))

    def _placed_module(self) -> tuple[RunningModule, list[nn.Parameter]]:
        """Return the module on this network's device, and the parameters that weights fill."""
        if self._placed is None:
            running = self.running if self.device == "cpu" else self.running.copy(self.device)
            parameters = parameters_named(running.module, self.names)
            for parameter in parameters:
                parameter.requires_grad_()
            self._placed = running, parameters
        return self._placed

    def _on_device(self, weights: np.ndarray) -> torch.Tensor:
        """Return weights, or a whole population's, on the device.

        They never change, so they are uploaded once.
        """
        known = self._uploaded.pop(id(weights), None)
        self._uploaded[id(weights)] = known or (weights, torch.tensor(weights, device=self.device))
        if len(self._uploaded) > UPLOADS_KEPT:
            del self._uploaded[next(iter(self._uploaded))]  # the least recently used
        return self._uploaded[id(weights)][1]

    @contextlib.contextmanager
    def _with(self, weights: np.ndarray) -> Iterator[RunningModule]:
        with repeatable(self.device, self._cudnn):
            if weights is not self._loaded:
                copy_into(self._placed_module()[1], self._on_device(weights))
                self._loaded = weights
            yield self._placed_module()[0]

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
        (running, parameters), self._loaded = self._placed_module(), None
        with repeatable(self.device):
            for member in np.unique(members):
                copy_into(parameters, uploaded[member])
                outputs[members == member] = running.outputs(inputs[members == member], self.device)
        return outputs

    @functools.cached_property
    def batches_members(self) -> bool:
        """Whether torch.vmap takes the module.

        It refuses one that branches on its values, and a few layers.
        """
        population = flatten(parameters_named(self.running.module, self.names))[None].repeat(2, 0)
        trial = self.standing_for(self.running.copy(), self.names, self.device)
        try:
            trial._all_at_once(population, np.arange(len(self.example)) % 2, self.example)
            trial.running.copy()  # an activation that the module keeps is spoilt by vmap
        except (RuntimeError, ModuleFailed):
            return False
        return True

    def _all_at_once(
        self, population: np.ndarray, members: np.ndarray, inputs: np.ndarray
    ) -> np.ndarray:
        running, parameters = self._placed_module()

        def one_member(weights: list[torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
            named = dict(zip(self.names, weights, strict=True))
            outputs = torch.func.functional_call(running.module, named, batch)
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
                    return self._gradient(total)
            except RuntimeError as error:
                problem = f"cannot be differentiated: {one_line(error)}"
                raise ModuleFailed(self.running.module, problem) from error

        return outputs.detach().cpu().numpy(), backward

    def _gradient(self, total: torch.Tensor) -> np.ndarray:
        return flatten(torch.autograd.grad(total, self._placed_module()[1], materialize_grads=True))

    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(one.shape) for one in parameters_named(self.running.module, self.names)]

    def module(self, weights: np.ndarray) -> nn.Module:
        twin = copy_of(self.running.module)
        copy_into(parameters_named(twin, self.names), torch.tensor(weights))
        return twin

    def plain_module(self, weights: np.ndarray) -> nn.Module:
        return Joined(self.module(weights), self.running.by_shape)
