"""Saving the attributes that a user's player adds, and restoring them into a newly built one.

A value is plain, or a table with one tag such as `$deque`. A save never names anything to import or
to call: functions and classes come from what `build` made, or from the player's own module.
"""

import collections
import contextlib
import copy
import enum
import functools
import inspect
import itertools
import random
import types
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import nn

from ...models.constants import load_loose_tensors, loose_tensors, to_numpy
from ...utils.declared import EVERYTHING, Role, Tree, check_keys, from_tree, generator_from, to_tree
from ...utils.settings import Settings
from ..core.player import Player, own_attributes

_PLAIN = (type(None), bool, int, float, str)
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, dict, str, deque)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict, collections.Counter)}
_ADVICE = (
    "Keep state in numbers, arrays, tensors, lists, dicts, numpy generators or objects with "
    "state_dict(), or name the attribute in the class's `rebuilt`"
)


def _is_code(value: Any) -> bool:
    kinds = type, functools.partial, np.ufunc, np.vectorize
    return isinstance(value, kinds) or inspect.isroutine(value) or hasattr(value, "__wrapped__")


def is_for_learning(value: Any) -> bool:
    return isinstance(value, torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler)


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


class Capture:
    """Turns values into trees, which share their arrays. Raises TypeError for what it cannot."""

    def __init__(self, player: Player, roles: Collection[Role]) -> None:
        self.player, self.roles = player, roles
        # The place of each changeable object met so far. Holding it keeps its id its own.
        self._places = {id(player): ("self", player), id(player.rng): ("self.rng", player.rng)}

    def __call__(self, value: Any, place: str) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, np.generic):
            return {"$scalar": self._array(np.asarray(value), place)}
        if isinstance(value, enum.Enum):
            return {"$enum": value.name, "class": type(value).__name__}
        if isinstance(value, Settings) or (
            is_for_learning(value) and "optimizer" not in self.roles
        ):
            return {"$rebuilt": None}
        if _is_code(value):
            return self._code(value, place)
        if isinstance(value, tuple):
            names = {"class": type(value).__name__, "fields": list(getattr(value, "_fields", ()))}
            return {"$tuple": self._items(value, place)} | (names if _is_named_tuple(value) else {})
        if id(value) in self._places:
            return {"$same": self._places[id(value)][0]}
        self._places[id(value)] = place, value
        return self._changeable(value, place)

    def _changeable(self, value: Any, place: str) -> Any:
        if isinstance(value, np.ndarray):
            if (base := value.base) is not None and id(base) in self._places and value.size:
                offset = value.ctypes.data - np.asarray(base).ctypes.data
                form = [list(value.shape), value.dtype.str, offset, list(value.strides)]
                return {"$view": self._places[id(base)][0], "form": form}
            return self._array(value, place)
        if isinstance(value, np.random.Generator):
            return {"$generator": value.bit_generator.state}
        if isinstance(value, torch.Tensor):
            return {"$torch": self._array(to_numpy(value), place), "grad": value.requires_grad}
        if isinstance(value, Player):
            return {"$player": player_state(value, self.roles)}
        if hasattr(value, "state_dict"):
            tree = {"$state_dict": Capture(self.player, self.roles)(value.state_dict(), place)}
            loose = loose_tensors(value) if isinstance(value, nn.Module) else {}
            return tree | {"loose": {name: to_numpy(one) for name, one in loose.items()}}
        if isinstance(value, dict):
            return self._mapping(value, place)
        if isinstance(value, deque):
            return {"$deque": self._items(value, place), "maxlen": value.maxlen}
        if isinstance(value, list):
            return self._items(value, place)
        if (callable(value) or isinstance(value, BaseModel)) and hasattr(value, "__dict__"):
            parts = {name: self(part, f"{place}.{name}") for name, part in vars(value).items()}
            return {"$object": parts, "class": type(value).__name__}
        raise TypeError(f"cannot save {place}, a {type(value).__name__}. {_ADVICE}")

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

    def _items(self, items: Iterable[Any], place: str) -> list[Any]:
        return [self(item, f"{place}[{index}]") for index, item in enumerate(items)]

    def _mapping(self, value: dict, place: str) -> Tree:
        pairs = [
            [self(key, place), self(item, f"{place}[{index}]")]
            for index, (key, item) in enumerate(value.items())
        ]
        factory = getattr(getattr(value, "default_factory", None), "__name__", None)
        return {"$pairs": pairs, "class": type(value).__name__, "factory": factory}


class Restore:
    """The inverse of `Capture`, given what `build` made at the same place, if anything."""

    def __init__(self, player: Player, roles: Collection[Role]) -> None:
        self.player, self.roles = player, roles
        self._values: dict[str, Any] = {"self": player, "self.rng": player.rng}
        self._filled = {id(player.rng)}

    def __call__(self, fresh: Any, tree: Any, place: str) -> Any:
        if is_for_learning(fresh) and "optimizer" not in self.roles:
            self._values[place] = fresh
            return fresh
        if isinstance(tree, np.ndarray):
            value = tree.copy()  # its own memory, so that a view of it has it as its base
        elif isinstance(tree, list):
            value = self._unfilled(fresh) if isinstance(fresh, list) else []
            self._values[place] = value
            value[:] = self._items(fresh, tree, place)
        elif isinstance(tree, dict):
            value = self._tagged(fresh, tree, place)
        else:
            return tree
        self._values[place] = value
        return value

    def _tagged(self, fresh: Any, tree: Tree, place: str) -> Any:
        tag, content = next(iter(tree.items()))
        match tag:
            case "$rebuilt":
                return fresh
            case "$same":
                return self._values[content]
            case "$view":
                shape, dtype, offset, strides = tree["form"]
                if np.dtype(dtype).kind in "biuf":
                    return np.ndarray(shape, dtype, self._values[content], offset, strides)
            case "$scalar":
                return content[()]
            case "$enum":
                return self._class(fresh, tree["class"], place)[content]
            case "$generator":
                return generator_from(content, self._unfilled(fresh))
            case "$torch":
                return _tensor(self._unfilled(fresh), content, tree.get("grad", False))
            case "$player":
                return load_player_state(fresh, content, self.roles)
            case "$state_dict" if fresh is not None:
                fresh.load_state_dict(Restore(self.player, self.roles)(None, content, place))
                if isinstance(fresh, nn.Module):
                    load_loose_tensors(fresh, tree.get("loose", {}))
                return fresh
            case "$code":
                return self._code(fresh, content, tree["of"], place)
            case "$object":
                cls = self._class(fresh, tree["class"], place)
                value = self._unfilled(fresh) if type(fresh) is cls else None
                value = self._values[place] = object.__new__(cls) if value is None else value
                for name, part in content.items():
                    vars(value)[name] = self(vars(value).get(name), part, f"{place}.{name}")
                return value
            case "$pairs":
                return self._mapping(fresh, tree, place)
            case "$deque":
                return deque(self._items(fresh, content, place), tree["maxlen"])
            case "$tuple":
                items = self._items(fresh, content, place)
                return self._named_tuple(fresh, tree)(*items) if "class" in tree else tuple(items)
        raise ValueError(f"nothing takes {place}. Make every part of the state in build()")

    def _unfilled(self, fresh: Any) -> Any:
        """`fresh`, unless it has been filled at another place: two that were one have parted."""
        if id(fresh) in self._filled:
            return copy.deepcopy(fresh)
        self._filled.add(id(fresh))
        return fresh

    def _items(self, fresh: Any, trees: list[Any], place: str) -> list[Any]:
        known = itertools.chain(
            fresh if isinstance(fresh, list | tuple | deque) else (), itertools.repeat(None)
        )
        return [self(next(known), tree, f"{place}[{index}]") for index, tree in enumerate(trees)]

    def _mapping(self, fresh: Any, tree: Tree, place: str) -> dict:
        kind = tree.get("class", type(fresh).__name__ if isinstance(fresh, dict) else "dict")
        known = dict(fresh) if isinstance(fresh, dict) else {}
        if type(fresh).__name__ == kind and isinstance(fresh, dict):
            value = self._unfilled(fresh)  # which keeps its class and its default factory
            value.clear()
        elif kind == "defaultdict":
            name = tree["factory"]
            value = defaultdict(name and (_FACTORIES.get(name) or self._own(name, place)))
        else:
            value = (_MAPPINGS.get(kind) or self._class(None, kind, place, dict))()
        self._values[place] = value
        for index, (saved_key, item) in enumerate(tree["$pairs"]):
            key = Restore(self.player, self.roles)(None, saved_key, place)
            value[key] = self(known.get(key), item, f"{place}[{index}]")
        return value

    def _code(self, fresh: Any, name: str, owner_tree: Any, place: str) -> Any:
        owner = self(getattr(fresh, "__self__", None), owner_tree, f"{place}.__self__")
        if fresh is not None and getattr(fresh, "__name__", "") == name:
            return fresh
        found = self._own(name, place)  # learning has put another function there
        return found if owner is None else types.MethodType(found, owner)

    def _named_tuple(self, fresh: Any, tree: Tree) -> Any:
        with contextlib.suppress(ValueError):
            return self._class(fresh, tree["class"], "", tuple)
        return collections.namedtuple(tree["class"], tree["fields"], rename=True)

    def _class(self, fresh: Any, name: str, place: str, base: type = object) -> Any:
        found = type(fresh) if type(fresh).__name__ == name else self._own(name, place)
        if not isinstance(found, type) or not issubclass(found, base):
            raise ValueError(f"{name}, at {place}, is not the kind of class that was saved")
        return found

    def _own(self, name: str, place: str) -> Any:
        """A function or class that is defined in the player's class, or beside it."""
        for cls in type(self.player).__mro__:
            if not cls.__module__.startswith("pongbox.") and cls is not object:
                for scope in (cls, inspect.getmodule(cls)):
                    found = vars(scope).get(name) if scope else None
                    if callable(found) and getattr(found, "__module__", None) == cls.__module__:
                        return found
        raise ValueError(f"build() does not make the {name} that {place} held")


def _tensor(fresh: Any, array: np.ndarray, requires_grad: bool) -> torch.Tensor:
    tensor = torch.tensor(array)
    if isinstance(fresh, torch.Tensor) and (fresh.shape, fresh.dtype) == (
        tensor.shape,
        tensor.dtype,
    ):
        fresh.data.copy_(tensor)  # in place, since an optimizer may hold it
        return fresh
    return tensor.requires_grad_(requires_grad)


def player_state(player: Player, roles: Collection[Role] = EVERYTHING) -> Tree:
    """The player's declared parts, and any others under `attributes`."""
    capture = Capture(player, roles)
    own = {name: capture(value, f"self.{name}") for name, value in own_attributes(player).items()}
    return to_tree(player, roles) | ({"attributes": own} if own else {})


def load_player_state(player: Player, state: Tree, roles: Collection[Role] = EVERYTHING) -> Player:
    from_tree(player, {key: part for key, part in state.items() if key != "attributes"}, roles)
    trees, fresh, restore = (
        state.get("attributes", {}),
        own_attributes(player),
        Restore(player, roles),
    )
    may_add = not player.is_built_in()  # as when `learn` makes an attribute
    check_keys(trees, fresh, [name for name in trees if may_add and not hasattr(player, name)])
    for name, tree in trees.items():
        vars(player)[name] = restore(fresh.get(name), tree, f"self.{name}")
    return player
