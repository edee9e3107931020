"""Putting the trees that `capture` made back into a newly built player.

Objects are filled in place, so that whatever `build` made to share them still shares them.
"""

import collections
import contextlib
import copy
import inspect
import itertools
import types
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch
from torch import nn

from ...utils.notes import note
from ...utils.storage.saved_parts import Role, Tree, generator_from
from ...utils.user_code.contents import attributes_of
from ..core.player import Player
from .capture import is_for_learning
from .columns import from_columns

_FACTORIES = {kind.__name__: kind for kind in (int, float, list, dict, str, deque)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict, collections.Counter)}


class Restore:
    """Call it with what `build` made at a place, if anything, and the tree saved for that place."""

    def __init__(
        self,
        player: Player,
        roles: Collection[Role],
        exact: bool,
        into_player: Callable[[Player, Tree], Player],
    ) -> None:
        """Unless `exact`, a parameter that `build` has frozen stays frozen."""
        self.player, self.roles, self.exact, self.into_player = player, roles, exact, into_player
        self._values: dict[str, Any] = {"self": player, "self.rng": player.rng}
        self._long_lists: dict[str, list[Any]] = {}
        self._filled = {id(player.rng)}
        self._classes = list(type(player).__mro__)  # whose files a class may be looked up in

    def __call__(self, fresh: Any, tree: Any, place: str) -> Any:
        if is_for_learning(fresh) and "optimizer" not in self.roles:
            value = fresh
        elif isinstance(tree, np.ndarray):
            value = tree.copy()  # a view of it should have it as its base
        elif isinstance(tree, list) or (isinstance(tree, dict) and "$columns" in tree):
            value = self._values[place] = self._unfilled(fresh) if isinstance(fresh, list) else []
            value[:] = self._items(fresh, tree, place)
        elif isinstance(tree, dict):
            value = self._tagged(fresh, tree, place)
        else:
            return tree
        self._values[place] = value
        return value

    def _afresh(self) -> "Restore":
        return Restore(self.player, self.roles, self.exact, self.into_player)

    def _tagged(self, fresh: Any, tree: Tree, place: str) -> Any:
        tag, content = next(iter(tree.items()))
        match tag:
            case "$rebuilt":
                return fresh
            case "$same":
                return self._earlier(content)
            case "$built":
                return _array(self._unfilled(fresh), content)
            case "$view":
                shape, dtype, offset, strides = tree["form"]
                if np.dtype(dtype).kind in "biuf":
                    return np.ndarray(shape, dtype, self._earlier(content), offset, strides)
            case "$scalar":
                return content[()]
            case "$bytes":
                return bytes.fromhex(content)
            case "$enum":
                return self._class(fresh, tree["class"], place)[content]
            case "$generator":
                return generator_from(content, self._unfilled(fresh))
            case "$torch":
                tensor = self._tensor(self._unfilled(fresh), content, tree.get("grad"), place)
                self._set_pending({"": tensor}, tree)
                return tensor
            case "$player":
                return self.into_player(fresh, content)
            case "$module" if isinstance(fresh, nn.Module):
                return self._module(fresh, tree, place)
            case "$state_dict" if fresh is not None:
                fresh.load_state_dict(self._afresh()(None, content, place))
                return load_loose_tensors(fresh, tree["loose"]) if tree.get("loose") else fresh
            case "$code":
                return self._code(fresh, content, tree["of"], place)
            case "$object":
                return self._object(fresh, tree, place)
            case "$pairs" | "$table":
                return self._mapping(fresh, tree, place)
            case "$deque":
                is_alike = isinstance(fresh, deque) and fresh.maxlen == tree["maxlen"]
                value = self._unfilled(fresh) if is_alike else deque(maxlen=tree["maxlen"])
                items = self._items(fresh, content, place)
                value.clear()
                value.extend(items)
                return value
            case "$tuple":
                items = self._items(fresh, content, place)
                return self._named_tuple(fresh, tree)(*items) if "class" in tree else tuple(items)
        raise ValueError(f"nothing takes {place}. Make every part of the state in build()")

    def _earlier(self, place: str) -> Any:
        if place in self._values:
            return self._values[place]
        owner, _, index = place.removesuffix("]").rpartition("[")
        return self._long_lists[owner][int(index)]

    def _unfilled(self, fresh: Any) -> Any:
        """Return an object from `build` to load into.

        Two attributes that shared an object in `build` may have been saved apart. Copy it for the
        second, so that loading does not overwrite the first.
        """
        if id(fresh) in self._filled:
            return copy.deepcopy(fresh)
        self._filled.add(id(fresh))
        return fresh

    def _items(self, fresh: Any, trees: Any, place: str) -> list[Any]:
        if isinstance(trees, dict):
            self._long_lists[place] = from_columns(trees["$columns"])
            return self._long_lists[place]
        built = list(fresh) if isinstance(fresh, list | tuple | deque) else []
        known = itertools.chain(built, itertools.repeat(None))
        return [self(next(known), tree, f"{place}[{index}]") for index, tree in enumerate(trees)]

    def _module(self, module: nn.Module, tree: Tree, place: str) -> nn.Module:
        self._values[place] = module
        self._classes += [type(layer) for layer in module.modules()]
        state = {
            name: torch.tensor(one) if isinstance(one, np.ndarray) else self(None, one, place)
            for name, one in tree["$module"].items()
        }
        for prefix, layer in module.named_modules():  # a buffer may have changed its shape
            for name, buffer in layer._buffers.items():
                saved = state.get(f"{prefix}.{name}".lstrip("."))
                if saved is not None and (buffer is None or buffer.shape != saved.shape):
                    setattr(layer, name, saved.clone())
        module.load_state_dict(state)
        for layer in module.modules():  # the saved attributes replace these, if the save has them
            vars(layer).update(getattr(layer, "older_attributes", {}))
        for name, part in tree["attributes"].items():
            owner, _, attribute = name.rpartition(".")
            layer = module.get_submodule(owner)
            if callable(getattr(type(layer), attribute, None)):
                raise ValueError(f"{place}.{name} is a method")
            setattr(
                layer, attribute, self(getattr(layer, attribute, None), part, f"{place}.{name}")
            )
        for name, parameter in module.named_parameters():
            self._set_trainable(parameter, name not in tree["frozen"], f"{place}.{name}")
        self._set_pending(dict(module.named_parameters()), tree)
        return module

    def _set_pending(self, parameters: dict[str, Any], tree: Tree) -> None:
        for name, array in tree.get("pending", {}).items() if "optimizer" in self.roles else ():
            if parameters[name].requires_grad:
                parameters[name].grad = torch.tensor(array).to(parameters[name])

    def _set_trainable(self, tensor: torch.Tensor, was_trainable: bool, place: str) -> None:
        if tensor.requires_grad == was_trainable or (was_trainable and not self.exact):
            return
        tensor.requires_grad_(was_trainable)
        state = "learns" if was_trainable else "is frozen"
        note(f"{place.removeprefix('self.')} {state}, as it was when saved.")

    def _tensor(self, fresh: Any, array: np.ndarray, grad: bool | None, place: str) -> torch.Tensor:
        tensor = torch.tensor(array)
        is_alike = isinstance(fresh, torch.Tensor) and fresh.is_leaf
        if not is_alike or (fresh.shape, fresh.dtype) != (tensor.shape, tensor.dtype):
            return tensor.requires_grad_(bool(grad))
        if (
            not fresh.is_contiguous() and 0 in fresh.stride()
        ):  # as `expand` makes, and none can fill
            return tensor
        fresh.data.copy_(tensor)
        if grad is not None and isinstance(fresh, nn.Parameter):
            self._set_trainable(fresh, grad, place)
        return fresh

    def _object(self, fresh: Any, tree: Tree, place: str) -> Any:
        cls = self._class(fresh, tree["class"], place)
        value = self._unfilled(fresh) if type(fresh) is cls else object.__new__(cls)
        self._values[place], built = value, attributes_of(value)
        for name, part in tree["$object"].items():
            restored = self(built.get(name), part, f"{place}.{name}")
            if hasattr(value, "__dict__"):
                vars(value)[name] = restored
            else:
                object.__setattr__(value, name, restored)
        return value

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
        pairs = tree.get("$pairs", [])
        keys = self._afresh()._items(None, tree.get("keys", [key for key, _ in pairs]), place)
        trees = tree.get("$table", [item for _, item in pairs])
        items = self._items([known.get(key) for key in keys] if known else None, trees, place)
        for key, item in zip(keys, items, strict=True):
            value[key] = item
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
        """Find a function or class that is defined in one of the user's classes, or beside it."""
        for cls in self._classes:
            if not cls.__module__.startswith(("pongbox.", "torch.")) and cls is not object:
                for scope in (cls, inspect.getmodule(cls)):
                    found = vars(scope).get(name) if scope else None
                    if callable(found) and getattr(found, "__module__", None) == cls.__module__:
                        return found
        raise ValueError(f"build() does not make the {name} that {place} held")


def _array(fresh: Any, array: np.ndarray) -> np.ndarray:
    is_alike = isinstance(fresh, np.ndarray) and fresh.flags.writeable
    if not is_alike or (fresh.shape, fresh.dtype) != (array.shape, array.dtype):
        return array.copy()
    fresh[...] = array
    return fresh


def load_loose_tensors(module: nn.Module, arrays: Tree) -> nn.Module:
    """Set the plain tensors and arrays of a module, which format 2 kept apart from its state."""
    for name, array in arrays.items():
        owner, _, attribute = name.rpartition(".")
        layer = module.get_submodule(owner)
        if isinstance(current := getattr(layer, attribute, None), torch.Tensor):
            setattr(layer, attribute, torch.tensor(array).to(current))
        elif isinstance(current, np.ndarray):
            setattr(layer, attribute, np.array(array))
    return module
