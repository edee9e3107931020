"""Finding the objects that another object holds, however deep."""

import functools
import re
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MOST_ITEMS = 1000  # a longer container is a table of data, and is not searched
_NOT_SEARCHED = type, types.ModuleType, types.FunctionType, types.MethodType
_TORCH_TABLE = re.compile(r"\._(?:parameters|buffers|modules)\['(\w+)'\]")


def contents(named: Mapping[str, Any], skip: Iterable[Any] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each object in `named`, or inside one, once, with its place such as `net.head.bias`."""
    seen, waiting = {id(one) for one in skip}, deque(named.items())
    while waiting:
        place, value = waiting.popleft()
        if isinstance(value, int | float | str | None) or id(value) in seen:
            continue
        seen.add(id(value))
        yield _TORCH_TABLE.sub(r".\1", place), value
        waiting.extend((place + step, part) for step, part in _parts(value))


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple | deque):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(f"[{key!r}]", item) for key, item in items] if len(value) <= MOST_ITEMS else []
    if isinstance(value, functools.partial):
        return [(".args", value.args), (".keywords", value.keywords)]
    if isinstance(value, _NOT_SEARCHED):
        return []
    return [(f".{name}", part) for name, part in attributes_of(value).items()]


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an object's attributes, whether it keeps them in a dict or in a dataclass's slots."""
    fields = getattr(type(value), "__dataclass_fields__", ())
    in_slots = {name: getattr(value, name) for name in fields if hasattr(value, name)}
    return in_slots | getattr(value, "__dict__", {})
