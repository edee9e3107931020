"""A tree of arrays and plain values in one safetensors file. Opening one runs no code."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .errors import DamagedFile, UserError

FORMAT = 1
_KEY = "pongbox"


def write_tree(path: Path, kind: str, tree: dict[str, Any]) -> None:
    """Arrays become tensors named by their place in the tree; the rest is one JSON string."""
    tensors: dict[str, np.ndarray] = {}

    def pack(node: Any, place: str) -> Any:
        if isinstance(node, np.ndarray):
            while place in tensors:
                place += "'"
            tensors[place] = np.require(node, requirements="C")
            return {"$tensor": place}
        if isinstance(node, dict):
            return {key: pack(item, f"{place}.{key}".lstrip(".")) for key, item in node.items()}
        if isinstance(node, list | tuple):
            return [pack(item, f"{place}.{index}") for index, item in enumerate(node)]
        return node

    header = json.dumps({"format": FORMAT, "kind": kind, **pack(tree, "")})
    path.touch()
    mode = path.stat().st_mode  # what the umask allows, which save_file ignores
    try:
        save_file(tensors, path, metadata={_KEY: header})
    except SafetensorError as error:
        raise OSError(f"cannot write '{path.name}': {error}") from error
    path.chmod(mode)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def read_tree(path: Path, kind: str, *, tensors: bool = True) -> dict[str, Any]:
    """The tree that `write_tree` wrote. Without `tensors`, only the header is read."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] > FORMAT:
                raise UserError(
                    f"'{path}' is in format {header['format']}, and this pongbox reads up to "
                    f"{FORMAT}. Upgrade pongbox to open it."
                )
            if header["kind"] != kind:
                raise DamagedFile(f"'{path}' holds a {header['kind']}, not a {kind}.")

            def unpack(node: Any) -> Any:
                if isinstance(node, dict):
                    if "$tensor" in node:
                        return file.get_tensor(node["$tensor"])
                    return {key: unpack(item) for key, item in node.items()}
                return [unpack(item) for item in node] if isinstance(node, list) else node

            return unpack(header) if tensors else header
    except UserError:
        raise
    except FileNotFoundError:
        raise DamagedFile(f"'{path}' is missing.") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise DamagedFile(
            f"'{path}' is damaged or is not a pongbox checkpoint. Use another epoch or copy."
        ) from None
