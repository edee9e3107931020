"""A torch module and a learner's flat weights, kept as one set of values.

The module holds the values, and the vector is read from it. So whatever a user does to the module,
such as loading a `state_dict` or freezing a layer, is what the learner goes on from.
"""

import weakref
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrize

from .flat import flatten, parameters_named, trainable_names
from .module_calls import ModuleFailed, copy_of
from .network import Relayout, relayout

_links: "weakref.WeakSet[LinkedModule]" = weakref.WeakSet()


class LinkedModule:
    """`shapes` lists, in order, the parameters that make up the start of the learner's vector.

    A parameter that is frozen later keeps its place in the vector, and is never written.
    """

    def __init__(self, module: nn.Module) -> None:
        # A module trains for one learner at a time. An earlier one goes on with a copy.
        own = {id(parameter) for parameter in module.parameters()}
        for other in list(_links):
            if own & {id(parameter) for parameter in other.module.parameters()}:
                other.module = copy_of(other.module)
        _links.add(self)
        self.module = module.cpu().eval()
        if not (names := trainable_names(module)):
            raise ModuleFailed(module, "has no parameters to learn.")
        self._list(names)

    def __getstate__(self) -> dict[str, Any]:
        refuses_pickling = any(map(parametrize.is_parametrized, self.module.modules()))
        return vars(self) | ({"module": copy_of(self.module)} if refuses_pickling else {})

    def _list(self, names: list[str]) -> None:
        found = parameters_named(self.module, names)
        self.shapes = {name: tuple(one.shape) for name, one in zip(names, found, strict=True)}
        self.size = sum(one.numel() for one in found)
        self.agreed = flatten(found)  # the values that the module and the vector last shared

    @property
    def parameters(self) -> list[nn.Parameter]:
        try:
            found = parameters_named(self.module, self.shapes)
            if [one.shape for one in found] == list(self.shapes.values()):
                return found
        except KeyError:
            pass
        raise ModuleFailed(
            self.module,
            "has lost or reshaped a parameter since its player was built. "
            "Give the changed module to a new player.",
        )

    def synced(self, weights: np.ndarray) -> np.ndarray:
        """Return the learner's weights, after passing on a change in them or in the module."""
        values = flatten(self.parameters)
        if not _identical(values, self.agreed):
            self.agreed = values
            return np.concatenate([values, weights[self.size :]])
        return weights if _identical(weights[: self.size], values) else self.write(weights)

    def write(self, weights: np.ndarray) -> np.ndarray:
        """Put weights into the module. Return them, with the module's values where it is frozen."""
        parameters, start = self.parameters, 0
        for parameter in parameters:
            piece, start = weights[start : start + parameter.numel()], start + parameter.numel()
            if parameter.requires_grad:
                array = parameter.detach().numpy()
                array = array.T if array.ndim == 2 else array
                array[...] = piece.reshape(array.shape)
        if all(parameter.requires_grad for parameter in parameters):
            self.agreed = weights[: self.size].copy()
            return weights
        self.agreed = flatten(parameters)
        return np.concatenate([self.agreed, weights[self.size :]])

    def frozen(self) -> np.ndarray:
        """Return the places in the vector that belong to frozen parameters."""
        parameters = self.parameters
        if all(one.requires_grad for one in parameters):
            return np.zeros(0, np.int64)
        flags = [not one.requires_grad for one in parameters]
        return np.flatnonzero(np.repeat(flags, [one.numel() for one in parameters]))

    def take_gradient(self) -> np.ndarray | None:
        """Return and clear what autograd has left on the parameters, if anything, as a vector."""
        parameters = self.parameters
        if all(one.grad is None for one in parameters):
            return None
        found = flatten(torch.zeros_like(p) if p.grad is None else p.grad for p in parameters)
        self.module.zero_grad()
        return found

    def unlisted(self) -> list[str]:
        """Return the names of the parameters that were added or unfrozen since the last listing."""
        listed = {id(one) for one in self.parameters}
        named = self.module.named_parameters()
        return [name for name, one in named if one.requires_grad and id(one) not in listed]

    def grow_to(self, larger: nn.Module) -> None:
        """Give the parameters the shapes and values that they have in a larger twin."""
        for own, other in zip(self.parameters, larger.parameters(), strict=True):
            own.data, own.grad = other.data, None
        self._list(list(self.shapes))

    def relist(self, names: list[str]) -> Relayout:
        """Make these parameters the vector. Return a function that converts the old vectors."""
        before = self.shapes
        self._list(names)
        return relayout(before, self.shapes, self.agreed)


def _identical(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare bytes, so that NaN equals NaN."""
    return first.tobytes() == second.tobytes()
