"""The built-in architectures as torch modules."""

import inspect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


class MLP(nn.Sequential):
    """A multilayer perceptron from float32 [n, ...], `inputs` values a row, to [n, outputs]."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: Sequence[int] = (64, 64),
        activation: str = "relu",
        bias: bool = True,
    ) -> None:
        layers: list[nn.Module] = [nn.Flatten()]
        for before, after in itertools.pairwise([inputs, *hidden, outputs]):
            layers += [nn.Linear(before, after, bias), ACTIVATIONS[activation]()]
        super().__init__(*layers[:-1])


class CNN(nn.Sequential):
    """A network from float32 [n, channels, height, width] to [n, outputs].

    Each convolution halves the image.
    """

    def __init__(
        self,
        shape: Sequence[int],
        outputs: int,
        channels: Sequence[int] = (8, 16),
        hidden: Sequence[int] = (64,),
        activation: str = "relu",
        bias: bool = True,
    ) -> None:
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise([shape[0], *channels]):
            layers += [nn.Conv2d(before, after, 3, 2, 1, bias=bias), ACTIVATIONS[activation]()]
        features = nn.Sequential(*layers)(torch.zeros(1, *shape)).numel()
        super().__init__(*layers, MLP(features, outputs, hidden, activation, bias))

    def start_for_sparse_images(self) -> None:
        """Draw new weights, since torch's usual biases would drown out the few lit pixels."""
        layers = [part for part in self.modules() if isinstance(part, nn.Conv2d | nn.Linear)]
        for layer in layers:
            inputs = min(layer.weight[0].numel() // (4 if isinstance(layer, nn.Conv2d) else 1), 128)
            nn.init.normal_(
                layer.weight, std=(0.1 if layer is layers[-1] else 2**0.5) / inputs**0.5
            )
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def memory_size_of(module: nn.Module) -> int:
    """A module is recurrent if it has a `memory_size` and its `forward` takes the memory too."""
    size = getattr(module, "memory_size", 0)
    return int(size) if size and len(inspect.signature(module.forward).parameters) > 1 else 0


class Recurrent(nn.Module):
    """Dense layers, then a GRU or LSTM cell of the last `hidden` size. The outputs see both.

    An LSTM's memory is its hidden state and then its cell state.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: Sequence[int],
        cell: str,
        activation: str = "relu",
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.cell, self.units = cell, hidden[-1]
        self.memory_size = self.units * (1 if cell == "gru" else 2)
        gates = self.units * (3 if cell == "gru" else 4)
        self.trunk = MLP(inputs, gates + outputs, hidden[:-1], activation, bias)
        self.loop, self.head = (
            nn.Linear(self.units, gates, False),
            nn.Linear(self.units, outputs, False),
        )

    def forward(
        self, inputs: torch.Tensor, memory: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        seen, units = self.trunk(inputs), self.units
        recalled = self.loop(memory[:, :units])
        sums = (seen[:, : recalled.shape[1]] + recalled).split(units, dim=1)
        if self.cell == "gru":
            new = (
                seen[:, 2 * units : 3 * units] + sums[0].sigmoid() * recalled[:, 2 * units :]
            ).tanh()
            memory = state = new + sums[1].sigmoid() * (memory - new)
        else:
            kept = sums[1].sigmoid() * memory[:, units:] + sums[0].sigmoid() * sums[2].tanh()
            state = sums[3].sigmoid() * kept.tanh()
            memory = torch.cat([state, kept], dim=1)
        return seen[:, recalled.shape[1] :] + self.head(state), memory


class SideBySide(nn.Module):
    """An actor and a critic on one input, with their outputs joined as `Pair` joins them."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second
        self.sizes = [memory_size_of(first), memory_size_of(second)]
        self.memory_size = sum(self.sizes)

    def forward(self, inputs: torch.Tensor, memory: torch.Tensor | None = None) -> Any:
        if memory is None:
            return _with_value(self.first(inputs), self.second(inputs))
        halves = zip((self.first, self.second), memory.split(self.sizes, dim=1), strict=True)
        results = [
            half(inputs, own) if own.shape[1] else (half(inputs), own) for half, own in halves
        ]
        outputs, memories = zip(*results, strict=True)
        return _with_value(*outputs), torch.cat(memories, dim=1)


def _with_value(outputs: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    if outputs.shape[1] == 3:
        return torch.cat([outputs, values], dim=1)
    return torch.cat([outputs[:, :3], values, outputs[:, 3:]], dim=1)


class GraphModule(nn.Module):
    """A network of any shape without cycles. Each row of `matrix` is a node's weights.

    A node reads the inputs and the nodes before it. All but the last `outputs` are ReLUs.
    """

    def __init__(self, matrix: np.ndarray, biases: np.ndarray, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(torch.tensor(one)) for one in (matrix, biases))
        self.hidden = len(biases) - outputs

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        values = inputs.flatten(1)
        for node in range(self.hidden):
            total = values @ self.weight[node : node + 1, : values.shape[1]].T + self.bias[node]
            values = torch.cat([values, total.relu()], dim=1)
        return values @ self.weight[self.hidden :, : values.shape[1]].T + self.bias[self.hidden :]


class TableModule(nn.Module):
    """Looks each input up in a table, by the edges of a grid that its features lie beyond."""

    features: torch.Tensor
    edges: torch.Tensor
    steps: torch.Tensor

    def __init__(
        self, features: np.ndarray, edges: np.ndarray, steps: np.ndarray, table: np.ndarray
    ) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(torch.tensor(table), freeze=False)
        for name, array in (("features", features), ("edges", edges), ("steps", steps)):
            self.register_buffer(name, torch.tensor(array))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        newest = inputs.flatten(1)[:, -len(self.features) :]
        return self.table(((newest @ self.features > self.edges) * self.steps).sum(dim=1))
