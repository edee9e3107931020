"""What an object puts in a save, under keys that do not depend on its attributes' names.

A class declares each part as `attribute: type = saved("key")`. One whose parts need more care has
`to_tree` and `from_tree` methods instead. Loading is strict, and raises ValueError for a key that
is missing or unknown and for an array of another form than the object made for itself.
"""

import functools
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

import numpy as np

Tree = dict[str, Any]  # plain values, arrays, lists and more trees
# `weights_only` keeps a player's skill alone. A league's snapshot leaves out its optimizer.
Role = Literal["skill", "progress", "optimizer"]
EVERYTHING: tuple[Role, ...] = "skill", "progress", "optimizer"
TO_PLAY, SKILL = EVERYTHING[:2], EVERYTHING[:1]
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


class Part:
    def __init__(self, key: str, role: Role, grows: bool, older: bool) -> None:
        self.key, self.role, self.grows, self.older = key, role, grows, older

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.attribute = attribute

    def __get__(self, instance: object, owner: type) -> Any:
        """Explain a missing value.

        Python comes here only while the instance has none of its own.
        """
        raise AttributeError(f"'{owner.__name__}' has no '{self.attribute}' until it is built")


def saved(key: str, role: Role = "skill", *, grows: bool = False, older: bool = False) -> Any:
    """Declare an attribute as saved under `key`. An array that `grows` has any number of rows.

    With `older`, some older saves lack the part, and it then stays as it was built.
    """
    return Part(key, role, grows, older)


@functools.cache
def declared_parts(cls: type) -> tuple[Part, ...]:
    members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
    return tuple({part.key: part for part in members if isinstance(part, Part)}.values())


def to_tree(value: Any, roles: Collection[Role] = EVERYTHING) -> Any:
    """Return the parts of `value` that have these roles. Arrays are shared, not copied."""
    if parts := declared_parts(type(value)):
        wanted = (part for part in parts if part.role in roles)
        return {part.key: to_tree(getattr(value, part.attribute), roles) for part in wanted}
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, list | deque):
        return [to_tree(item, roles) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value.to_tree() if hasattr(value, "to_tree") else value


def from_tree(
    fresh: Any, tree: Any, roles: Collection[Role] = EVERYTHING, name: str = "", grows: bool = False
) -> Any:
    """Restore what `to_tree` saw, given the same thing newly built. Objects are filled in place."""
    if parts := declared_parts(type(fresh)):
        wanted = [p for p in parts if p.role in roles and (not p.older or p.key in tree)]
        check_keys(tree, [part.key for part in wanted], [part.key for part in parts])
        for part in wanted:
            new = getattr(fresh, part.attribute)
            loaded = from_tree(new, tree[part.key], roles, part.key, part.grows)
            setattr(fresh, part.attribute, loaded)
        return fresh
    if isinstance(fresh, np.ndarray):
        return like(fresh, tree, name, grows)
    if isinstance(fresh, np.random.Generator):
        return generator_from(tree, fresh)
    if isinstance(fresh, deque):
        return deque(map(float, tree), fresh.maxlen)
    if isinstance(fresh, list):
        return [from_tree(*pair, roles, name, grows) for pair in zip(fresh, tree, strict=True)]
    if hasattr(fresh, "from_tree"):
        fresh.from_tree(tree)
        return fresh
    if not isinstance(tree, int | float if isinstance(fresh, int | float) else type(fresh)):
        raise ValueError(f"{name} is {type(tree).__name__}, not {type(fresh).__name__}")
    return tree


def check_keys(tree: Any, required: Iterable[str], optional: Iterable[str] = ()) -> None:
    if not isinstance(tree, Mapping):
        raise ValueError(f"it has a {type(tree).__name__} in place of a table")
    if missing := sorted(set(required) - tree.keys()):
        raise ValueError(f"it lacks '{missing[0]}'")
    if unknown := sorted(tree.keys() - {*required, *optional}):
        raise ValueError(f"it has a part '{unknown[0]}' that does not belong")


def like(fresh: np.ndarray, array: Any, name: str, grows: bool = False) -> np.ndarray:
    """Return `array` if it has the form of `fresh`, and raise otherwise.

    Kernels trust the sizes of their arrays.
    """
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} is not an array")
    if (array.shape[grows:], array.dtype) != (fresh.shape[grows:], fresh.dtype):
        raise ValueError(f"{name} is {array.dtype} {array.shape}, not {fresh.dtype} {fresh.shape}")
    return np.require(array, requirements="W")


def generator_from(state: Tree, fresh: Any = None) -> np.random.Generator:
    """Return a generator in this state: `fresh` itself, if it is of the right kind."""
    if (kind := state["bit_generator"]) not in _BIT_GENERATORS:
        raise ValueError(f"numpy has no generator '{kind}'")
    bits = getattr(np.random, kind)
    if not isinstance(fresh, np.random.Generator) or not isinstance(fresh.bit_generator, bits):
        fresh = np.random.Generator(bits(0))
    fresh.bit_generator.state = state
    return fresh


def same(first: Any, second: Any) -> bool:
    """Return whether two trees of arrays and plain values are identical."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[n], second[n]) for n in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return False
    return first == second or (first != first and second != second)  # NaN is the same as NaN
