"""A tree of arrays and plain values in one safetensors file. Opening one runs no code."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from .declared import Tree
from .errors import DamagedFile, UserError

FORMAT = 2
_KEY = "pongbox"


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    """The CRC-32 of each tensor's name, type, shape and bytes, in the order of their names."""
    total = 0
    for name, array in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {array.dtype} {list(array.shape)}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def write_tree(path: Path, kind: str, tree: Tree) -> None:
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

    packed = pack(tree, "")
    header = json.dumps({"format": FORMAT, "kind": kind, "checksum": _checksum(tensors), **packed})
    path.touch()
    mode = path.stat().st_mode  # what the umask allows, which save_file ignores
    try:
        save_file(tensors, path, metadata={_KEY: header})
    except SafetensorError as error:
        raise OSError(f"cannot write '{path.name}': {error}") from error
    path.chmod(mode)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def read_tree(path: Path, kind: str, *, tensors: bool = True) -> Tree:
    """The tree that `write_tree` wrote, with its `format`. Without `tensors`, just the header."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] > FORMAT:
                raise UserError(
                    f"'{path}' is in format {header['format']}, and this pongbox reads up to "
                    f"{FORMAT}. Upgrade pongbox to open it."
                )
            if (found := header.pop("kind")) != kind:
                raise DamagedFile(f"'{path}' holds a {found}, not a {kind}.")
            if not tensors:
                return header
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if header["format"] != 1 and header.pop("checksum") != _checksum(arrays):  # 1 had none
            raise ValueError
        tree = _with_tensors(header, arrays)
        if arrays:
            raise ValueError  # tensors that the header does not mention
        return tree
    except UserError:
        raise
    except FileNotFoundError:
        raise DamagedFile(f"'{path}' is missing.") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        raise DamagedFile(
            f"'{path}' is damaged or is not a pongbox checkpoint. Use another epoch or copy."
        ) from None


def _with_tensors(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Moves each array from `arrays` to its place."""
    if isinstance(node, dict):
        if "$tensor" in node:
            return arrays.pop(node["$tensor"])
        return {key: _with_tensors(item, arrays) for key, item in node.items()}
    return [_with_tensors(item, arrays) for item in node] if isinstance(node, list) else node
