"""Telling weights that are no longer finite from masks and statistics that need not be."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...players.core.player import Player, own_attributes
from ...players.learning.networks.network_learner import NetworkLearner
from ...utils.storage.saved_parts import declared_parts
from ...utils.user_code.contents import MOST_ITEMS

Place = tuple[Any, ...]


def _floats(value: Any, place: Place, seen: set[int]) -> Iterator[tuple[Place, np.ndarray]]:
    """Yield the arrays that may be weights: all but a module's buffers, replay and optimizers."""
    if id(value) in seen:
        return
    if isinstance(value, np.ndarray) or hasattr(value, "detach"):  # an array or a torch tensor
        array = value if isinstance(value, np.ndarray) else value.detach().cpu().numpy()
        if array.dtype.kind == "f":
            yield place, array
        return
    if isinstance(value, Player):
        parts = {
            part.attribute: getattr(value, part.attribute) for part in declared_parts(type(value))
        }
        parts |= own_attributes(value)
        if isinstance(value, NetworkLearner):
            parts["_weights"] = value.weights
    elif hasattr(value, "named_parameters"):
        parts = {name: one for name, one in value.named_parameters() if one.requires_grad}
    elif isinstance(value, dict | list | tuple) and len(value) <= MOST_ITEMS:
        parts = value if isinstance(value, dict) else dict(enumerate(value))
    else:
        return
    seen.add(id(value))
    for key, part in parts.items():
        yield from _floats(part, (*place, key), seen)


def finite_weights(learner: Player) -> set[Place]:
    """Return the places at which a learner has finite arrays as training starts.

    They should stay finite.
    """
    return {place for place, array in _floats(learner, (), set()) if np.isfinite(array).all()}


def has_diverged(learner: Player, weights: set[Place]) -> bool:
    return any(
        place in weights and not np.isfinite(array).all()
        for place, array in _floats(learner, (), set())
    )
