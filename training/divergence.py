"""Telling weights that are no longer finite from masks and statistics that need not be."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..models.constants import to_numpy
from ..players.core.player import Player, own_attributes
from ..utils.declared import declared_parts
from ..utils.errors import RunFailed

Place = tuple[Any, ...]


class Diverged(RunFailed):
    """A learner's loss or weights are no longer finite."""


def _floats(value: Any, place: Place, seen: set[int]) -> Iterator[tuple[Place, np.ndarray]]:
    """The arrays that may be weights: all but a module's buffers, replay and optimizers."""
    if id(value) in seen:
        return
    if isinstance(value, np.ndarray | torch.Tensor):
        if (array := to_numpy(value)).dtype.kind == "f":
            yield place, array
        return
    if isinstance(value, Player):
        parts = {
            part.attribute: getattr(value, part.attribute) for part in declared_parts(type(value))
        }
        parts |= own_attributes(value)
    elif isinstance(value, nn.Module):
        parts = {name: one for name, one in value.named_parameters() if one.requires_grad}
    elif isinstance(value, dict | list | tuple):
        parts = value if isinstance(value, dict) else dict(enumerate(value))
    else:
        return
    seen.add(id(value))
    for key, part in parts.items():
        yield from _floats(part, (*place, key), seen)


def finite_weights(learner: Player) -> set[Place]:
    """Where a learner has finite arrays as training starts. It should keep them so."""
    return {place for place, array in _floats(learner, (), set()) if np.isfinite(array).all()}


def has_diverged(learner: Player, weights: set[Place]) -> bool:
    return any(
        place in weights and not np.isfinite(array).all()
        for place, array in _floats(learner, (), set())
    )
