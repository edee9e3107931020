"""Long lists of like values as a few arrays, so that a table of a million entries saves quickly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...utils.storage.saved_parts import Tree

_NUMBERS = {bool: np.bool_, int: np.int64, float: np.float64}


def as_columns(values: Sequence[Any], nested: bool = False) -> Tree | None:
    """Pack numbers, text, arrays of one form, or rows of those. Return None for anything else."""
    if len(kinds := set(map(type, values))) != 1:
        return _mixed_numbers(values) if kinds == {int, float} else None
    (kind,) = kinds
    if kind in _NUMBERS:
        is_huge = kind is int and max(map(abs, values)) >= 2**63
        return None if is_huge else {"numbers": np.array(values, _NUMBERS[kind])}
    if kind is str:
        return {"texts": list(values)}
    if issubclass(kind, np.bool_ | np.integer | np.floating):
        return {"scalars": np.array(values)}
    if kind is np.ndarray and not nested:  # an array inside a row may be shared with another row
        is_uniform = len({(one.shape, one.dtype) for one in values}) == 1 and values[0].ndim
        return (
            {"arrays": np.array(values)} if is_uniform and values[0].dtype.kind in "biuf" else None
        )
    if (kind is tuple or (kind is list and not nested)) and len(set(map(len, values))) == 1:
        rows = range(len(values[0]))
        columns = [as_columns([row[at] for row in values], nested=True) for at in rows]
        return {f"{kind.__name__}s": columns} if columns and all(columns) else None
    return None


def _mixed_numbers(values: Sequence[Any]) -> Tree | None:
    is_int = np.array([type(one) is int for one in values])
    numbers = np.array(
        [one if abs(one) < 2**53 or type(one) is float else np.nan for one in values]
    )
    return None if np.isnan(numbers[is_int]).any() else {"mixed": numbers, "is_int": is_int}


def from_columns(tree: Tree) -> list[Any]:
    kind, content = next(iter(tree.items()))
    match kind:
        case "numbers":
            return content.tolist()
        case "texts" | "scalars":
            return list(content)
        case "mixed":
            pairs = zip(content.tolist(), tree["is_int"].tolist(), strict=True)
            return [int(number) if is_int else number for number, is_int in pairs]
        case "arrays":
            return [row.copy() for row in content]
        case "tuples" | "lists":
            rows = zip(*map(from_columns, content), strict=True)
            return list(rows if kind == "tuples" else map(list, rows))
    raise ValueError(f"it has a column of {kind}")
