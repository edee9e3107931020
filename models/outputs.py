"""Reading what a user's module returns: three action scores, perhaps a value, and any extras."""

from collections.abc import Mapping
from typing import Any

import torch

# In a dict of outputs, these words in a key say what the output is, whatever its place.
_EXTRA_WORDS, _MAIN_WORDS = ("extra", "aux"), ("logit", "score", "value", "critic")


def output_parts(outputs: Any, rows: int, by_shape: bool = True) -> tuple[list[torch.Tensor], bool]:
    """Return the outputs as tensors [rows, width], and whether one of them is a value.

    The first tensor that is three wide is the scores, and the first that is one wide is the value.
    They are put first, and the extras follow in their own order.
    """
    if not isinstance(outputs, Mapping):
        outputs = dict(enumerate(outputs if isinstance(outputs, tuple | list) else [outputs]))
    parts = {key: _as_columns(part, rows) for key, part in outputs.items()}
    widths = {key: part.shape[1] for key, part in parts.items()}
    keys = sorted(parts, key=lambda key: not _says(key, _MAIN_WORDS)) if len(parts) > 2 else parts
    keys = [key for key in keys if len(parts) == 1 or not _says(key, _EXTRA_WORDS)]
    scores = [key for key in keys if widths[key] == 3][:1]
    if not by_shape or not scores or widths[keys[0]] == 4:
        return list(parts.values()), sum(widths.values()) > 3
    value = [key for key in keys if widths[key] == 1][:1]
    return [parts[key] for key in dict.fromkeys([*scores, *value, *parts])], bool(value)


def joined(outputs: Any, rows: int, by_shape: bool = True) -> torch.Tensor:
    """Return the outputs as one tensor [rows, outputs], in the order of `output_parts`."""
    if isinstance(outputs, torch.Tensor):
        return _as_columns(outputs, rows).float()
    return torch.cat(output_parts(outputs, rows, by_shape)[0], dim=1).float()


def without_memory(returned: Any, before: torch.Tensor) -> tuple[Any, torch.Tensor]:
    """Split what a recurrent module returns into its outputs and its new memory."""
    *outputs, after = returned if isinstance(returned, tuple | list) else [returned]
    if not outputs or not isinstance(after, torch.Tensor) or after.shape != before.shape:
        raise TypeError(
            f"it should return its outputs, and last the new memory, {tuple(before.shape)}"
        )
    return outputs[0] if len(outputs) == 1 else outputs, after.float()


def _says(key: Any, words: tuple[str, ...]) -> bool:
    return any(word in str(key).lower() for word in words)


def _as_columns(part: Any, rows: int) -> torch.Tensor:
    part = part.logits if isinstance(part, torch.distributions.Categorical) else part
    if not isinstance(part, torch.Tensor):
        raise TypeError(f"it returns a {type(part).__name__} where a tensor should be")
    if part.ndim != 2 and (part.ndim == 0 or part.shape[0] == rows or rows == 1):
        part = part.reshape(rows, -1)  # `squeeze()` also drops the rows of a batch of one
    if part.ndim != 2 or part.shape[0] != rows:
        raise TypeError(f"it returns shape {tuple(part.shape)}, not one row per observation")
    return part.reshape(rows, part.shape[1])  # so that an exported `squeeze()` is undone too
