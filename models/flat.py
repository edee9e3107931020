"""A module's parameters as one flat vector, which is what optimizers and evolution work on."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn


def flatten(tensors: Iterable[torch.Tensor]) -> np.ndarray:
    """Join tensors into a vector. Matrices go in transposed, as the compiled MLP has them."""
    arrays = (tensor.detach().cpu().numpy() for tensor in tensors)
    pieces = [(array.T if array.ndim == 2 else array).ravel() for array in arrays]
    return np.concatenate(pieces, dtype=np.float32)


def unflattened(flat: torch.Tensor, parameters: Sequence[nn.Parameter]) -> list[torch.Tensor]:
    """Undo `flatten`, for weights [..., size]."""
    pieces = flat.split([parameter.numel() for parameter in parameters], dim=-1)
    return [
        piece.unflatten(-1, own.shape[::-1]).mT
        if own.ndim == 2
        else piece.reshape((*flat.shape[:-1], *own.shape))
        for own, piece in zip(parameters, pieces, strict=True)
    ]


def copy_into(parameters: Sequence[nn.Parameter], weights: torch.Tensor) -> None:
    for parameter, piece in zip(parameters, unflattened(weights, parameters), strict=True):
        parameter.data.copy_(piece)


def load_weights(module: nn.Module, weights: np.ndarray) -> nn.Module:
    """Fill a built-in module from the flat weights of its compiled twin."""
    copy_into(list(module.parameters()), torch.tensor(weights))
    return module


def trainable_names(module: nn.Module) -> list[str]:
    return [name for name, parameter in module.named_parameters() if parameter.requires_grad]


def parameters_named(module: nn.Module, names: Iterable[str]) -> list[nn.Parameter]:
    """Look parameters up by name. Raises KeyError for a name that the module does not have."""
    known = dict(module.named_parameters(remove_duplicate=False))
    return [known[name] for name in names]
