"""Saving and restoring objects by walking their attributes, so that none can be forgotten."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import BaseModel

Filter = Callable[[Any], bool]
Part = TypeVar("Part")


class Stateful:
    """Every attribute is state, except those named in `rebuilt`, settings and functions."""

    rebuilt: ClassVar[tuple[str, ...]] = ()


def _nothing(value: Any) -> bool:
    return False


def parts(owner: Stateful) -> Iterator[tuple[str, Any]]:
    """The attributes that make up `owner`'s state."""
    rebuilt = {name for cls in type(owner).__mro__ for name in vars(cls).get("rebuilt", ())}
    for name, value in vars(owner).items():
        code = callable(value) and not hasattr(value, "state_dict")
        if name not in rebuilt and not code and not isinstance(value, BaseModel):
            yield name, value


def capture(value: Any, skip: Filter = _nothing, place: str = "") -> Any:
    """`value` as a tree of plain values and arrays, which it shares rather than copies.

    Attributes whose values `skip` accepts are left out.
    """
    if isinstance(value, np.generic):
        return {"$scalar": np.asarray(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"cannot save self{place}, an array of {value.dtype}")
        return value
    if isinstance(value, np.random.Generator):
        return {"$generator": value.bit_generator.state}
    if isinstance(value, Stateful):
        return {
            name: capture(part, skip, f"{place}.{name}")
            for name, part in parts(value)
            if not skip(part)
        }
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return {"$torch": value.detach().cpu().numpy()}
    if hasattr(value, "state_dict"):
        return {"$state_dict": capture(value.state_dict(), skip, place)}
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {"$dict": {key: capture(item, skip, place) for key, item in value.items()}}
        return {"$pairs": [capture(list(pair), skip, place) for pair in value.items()]}
    if isinstance(value, list | tuple | deque):
        items = [capture(item, skip, place) for item in value]
        if isinstance(value, deque):
            return {"$deque": items, "maxlen": value.maxlen}
        return {"$tuple": items} if isinstance(value, tuple) else items
    raise TypeError(
        f"cannot save self{place}, a {type(value).__name__}. Keep state in numbers, arrays, "
        "tensors, lists, dicts, numpy generators or objects with state_dict(), "
        "or name the attribute in the class's `rebuilt`"
    )


def restore(current: Any, tree: Any) -> Any:
    """What `capture` saw. Objects in `current` are filled in place, and plain values replaced."""
    if isinstance(tree, np.ndarray):
        return tree if tree.flags.writeable else tree.copy()
    if isinstance(tree, list):
        known = list(current) if isinstance(current, list | tuple | deque) else []
        known += [None] * (len(tree) - len(known))
        return [restore(old, item) for old, item in zip(known, tree, strict=False)]
    if not isinstance(tree, dict):
        return tree
    if isinstance(current, Stateful):
        for name, part in tree.items():
            setattr(current, name, restore(vars(current).get(name), part))
        return current
    tag, content = next(iter(tree.items()))
    match tag:
        case "$scalar":
            return content[()]
        case "$generator":
            generator = np.random.default_rng(0)
            generator.bit_generator.state = content
            return generator
        case "$torch":
            return _restore_tensor(current, content)
        case "$state_dict":
            current.load_state_dict(restore(None, content))
            return current
        case "$dict" | "$pairs":
            known = current if isinstance(current, dict) else {}
            pairs = content.items() if tag == "$dict" else content
            keyed = [(restore(None, key), item) for key, item in pairs]
            return {key: restore(known.get(key), item) for key, item in keyed}
        case "$deque":
            return deque(restore(current, content), tree["maxlen"])
        case "$tuple":
            return tuple(restore(current, content))
    raise TypeError(f"nothing to restore '{tag}' into: make every part of the state in build()")


def _restore_tensor(current: Any, array: np.ndarray) -> Any:
    import torch

    tensor = torch.tensor(array)
    if isinstance(current, torch.Tensor) and current.shape == tensor.shape:
        current.data.copy_(tensor)  # in place, since an optimizer may hold it
        return current
    return tensor


def arrays(tree: Any) -> Iterator[np.ndarray]:
    """Every array in a captured tree."""
    if isinstance(tree, np.ndarray):
        yield tree
    elif isinstance(tree, dict | list):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from arrays(item)


def find(owner: Stateful, kind: type[Part]) -> Iterator[Part]:
    """The parts of `owner`, at any depth, that are of one kind."""
    for _, part in parts(owner):
        if isinstance(part, kind):
            yield part
        elif isinstance(part, Stateful):
            yield from find(part, kind)
