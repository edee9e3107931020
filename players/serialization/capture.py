"""Turning a user's attributes and modules into trees that can be saved.

In such a tree a value is plain, or is a table with a tag such as `$deque`. It never names anything
to import or to call: `restore` takes functions and classes from the player's own code.
"""

import contextlib
import dataclasses
import enum
import functools
import inspect
import random
import types
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from ...models.module_calls import to_numpy
from ...utils.notes import note_once
from ...utils.settings import Settings
from ...utils.storage.saved_parts import Role, Tree
from ...utils.user_code.contents import MOST_ITEMS, attributes_of, contents
from ...utils.user_code.files import file_of
from ..core.player import Player, built_arrays
from .columns import as_columns

_PLAIN = (type(None), bool, int, float, str)
_TORCHS_OWN = frozenset(vars(nn.Module()))  # the attributes that every module has
_ADVICE = (
    "Keep state in numbers, arrays, tensors, lists, dicts, dataclasses, numpy generators or "
    "objects "
    "with state_dict(), or name the attribute in the class's `rebuilt`"
)


def is_for_learning(value: Any) -> bool:
    return isinstance(value, torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler)


def _is_code(value: Any) -> bool:
    kinds = type, functools.partial, np.ufunc, np.vectorize
    return isinstance(value, kinds) or inspect.isroutine(value) or hasattr(value, "__wrapped__")


class Capture:
    """Turns values into trees, which share their arrays. Raises TypeError for what it cannot."""

    def __init__(
        self, player: Player, roles: Collection[Role], of_player: Callable[[Player], Tree]
    ) -> None:
        """`of_player` gives the state of a player that is an attribute of this one."""
        self.player, self.roles, self.of_player = player, roles, of_player
        # The place of each changeable object met so far. Keep a reference to the object too, so
        # that Python cannot reuse its id.
        self._places = {id(player): ("self", player), id(player.rng): ("self.rng", player.rng)}

    def __call__(self, value: Any, place: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, np.generic):
            return {"$scalar": self._array(np.asarray(value), place)}
        if type(value) is bytes:
            return {"$bytes": value.hex()}
        if isinstance(value, enum.Enum):
            return {"$enum": value.name, "class": type(value).__name__}
        is_left_out = is_for_learning(value) and "optimizer" not in self.roles
        if isinstance(value, Settings) or is_left_out:
            return {"$rebuilt": None}
        if _is_code(value):
            return self._code(value, place)
        if isinstance(value, tuple):
            names = {"class": type(value).__name__, "fields": list(getattr(value, "_fields", ()))}
            return {"$tuple": self._items(value, place)} | (names if names["fields"] else {})
        if id(value) in self._places:
            return {"$same": self._places[id(value)][0]}
        self._places[id(value)] = place, value
        return self._changeable(value, place)

    def _changeable(self, value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            if built_arrays.get(id(value)) is value:
                return {"$built": self._array(value, place)}
            if (base := value.base) is not None and id(base) in self._places and value.size:
                offset = value.ctypes.data - np.asarray(base).ctypes.data
                form = [list(value.shape), value.dtype.str, offset, list(value.strides)]
                return {"$view": self._places[id(base)][0], "form": form}
            return self._array(value, place)
        if isinstance(value, np.random.Generator):
            return {"$generator": value.bit_generator.state}
        if isinstance(value, torch.Tensor):
            is_trainable = value.requires_grad and value.is_leaf
            tree = {"$torch": self._array(to_numpy(value), place), "grad": is_trainable}
            return tree | self._pending({"": value} if is_trainable else {})
        if isinstance(value, Player):
            return {"$player": self.of_player(value)}
        if isinstance(value, nn.Module):
            return self._module(value, place)
        if hasattr(value, "state_dict"):
            return {"$state_dict": self._afresh()(value.state_dict(), place)}
        if isinstance(value, dict):
            return self._mapping(value, place)
        if isinstance(value, deque):
            return {"$deque": self._items(value, place), "maxlen": value.maxlen}
        if isinstance(value, list):
            return self._items(value, place)
        is_object = (callable(value) or isinstance(value, BaseModel)) and hasattr(value, "__dict__")
        if is_object or dataclasses.is_dataclass(value):
            parts = {
                name: self(one, f"{place}.{name}") for name, one in attributes_of(value).items()
            }
            return {"$object": parts, "class": type(value).__name__}
        raise TypeError(f"cannot save {place}, a {type(value).__name__}. {_ADVICE}")

    def _afresh(self) -> "Capture":
        return Capture(self.player, self.roles, self.of_player)

    def _module(self, module: nn.Module, place: str) -> Tree:
        """Save a module's parameters and buffers by name, and its layers' other attributes."""
        state = module.state_dict()
        tensors = {
            name: self._array(to_numpy(one), f"{place}.{name}")
            if isinstance(one, torch.Tensor)
            else self._afresh()(one, f"{place}.{name}")
            for name, one in state.items()
        }
        loose = {
            n: one for n, one in module.named_buffers(remove_duplicate=False) if n not in state
        }
        for prefix, layer in module.named_modules():
            own = {name: one for name, one in vars(layer).items() if name not in _TORCHS_OWN}
            is_torchs = type(layer).__module__.startswith("torch.")
            known = getattr(layer, "__constants__", ()) if is_torchs else ()
            loose |= {f"{prefix}.{n}".lstrip("."): one for n, one in own.items() if n not in known}
        attributes = {}
        for name, value in loose.items():
            if not _is_part_of_the_module(value):
                with self._unless_unsavable(value, f"{place}.{name}"):
                    attributes[name] = self(value, f"{place}.{name}")
        named = module.named_parameters(remove_duplicate=False)
        frozen = [name for name, parameter in named if not parameter.requires_grad]
        return {"$module": tensors, "frozen": frozen, "attributes": attributes} | self._pending(
            dict(module.named_parameters())
        )

    def _pending(self, parameters: dict[str, Any]) -> Tree:
        """A gradient that the next step may still use belongs to the optimizer's state."""
        found = {name: one.grad for name, one in parameters.items() if one.grad is not None}
        arrays = {name: to_numpy(one) for name, one in found.items() if not one.is_sparse}
        return {"pending": arrays} if arrays and "optimizer" in self.roles else {}

    @contextlib.contextmanager
    def _unless_unsavable(self, value: Any, place: str) -> Iterator[None]:
        """A module may hold anything, such as a space or a dtype.

        Its constructor makes it again.
        """
        before = len(self._places)
        try:
            yield
        except TypeError:
            while len(self._places) > before:
                self._places.popitem()
            if isinstance(value, set) or file_of(type(value)):
                note_once(
                    f"{place} is not saved, so a resume is exact only if it never changes. "
                    "Make it a dataclass, or keep its values in buffers."
                )

    def _code(self, value: Any, place: str) -> Tree:
        """A method's object may hold state, as in `self.draw = generator.random`."""
        owner = getattr(value, "__self__", None)
        is_global = any(
            owner is getattr(draw, "__self__", None) for draw in (random.random, np.random.rand)
        )
        owner = None if is_global or isinstance(owner, type | types.ModuleType) else owner
        return {"$code": getattr(value, "__name__", ""), "of": self(owner, f"{place}.__self__")}

    def _array(self, array: np.ndarray, place: str) -> np.ndarray:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"cannot save {place}, an array of {array.dtype}. {_ADVICE}")
        return array

    def _items(self, items: Iterable[Any], place: str) -> Any:
        items = list(items)
        if len(items) > MOST_ITEMS and (columns := self._columns(items, place)):
            return {"$columns": columns}
        return [self(item, f"{place}[{index}]") for index, item in enumerate(items)]

    def _columns(self, items: list[Any], place: str) -> Tree | None:
        """Pack a long list as arrays, unless some of its items are shared."""
        if not isinstance(items[0], list | np.ndarray):
            return as_columns(items)
        places = {id(item): (f"{place}[{index}]", item) for index, item in enumerate(items)}
        is_shared = len(places) < len(items) or not self._places.keys().isdisjoint(places)
        bases = {id(getattr(item, "base", None)) for item in items}
        if is_shared or bases & self._places.keys() or not (columns := as_columns(items)):
            return None
        self._places |= places
        return columns

    def _mapping(self, value: dict, place: str) -> Tree:
        factory = getattr(getattr(value, "default_factory", None), "__name__", None)
        about = {"class": type(value).__name__, "factory": factory}
        if len(value) > MOST_ITEMS:
            keys = self._afresh()._items(value, place)
            return {"$table": self._items(value.values(), place), "keys": keys} | about
        pairs = [
            [self._afresh()(key, place), self(item, f"{place}[{index}]")]
            for index, (key, item) in enumerate(value.items())
        ]
        return {"$pairs": pairs} | about


def _is_part_of_the_module(value: Any) -> bool:
    """Return whether an attribute holds code, a kept activation, or a trainable parameter.

    Such a parameter is saved under its registered name. One without any is refused before training.
    """
    return any(
        one.requires_grad if isinstance(one, torch.Tensor) else _is_code(one)
        for _, one in contents({"": value})
    )
