"""The built-in architectures as torch modules."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}


class MLP(nn.Sequential):
    """float32 [n, ...] with `inputs` values each, to [n, outputs]."""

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
    """float32 [n, channels, height, width] to [n, outputs]. Each convolution halves the image."""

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


class SideBySide(nn.Module):
    """Two modules on one input, with their outputs joined."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__()
        self.first, self.second = first, second

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.first(inputs), self.second(inputs)], dim=1)
