"""A tree of arrays and plain values in one safetensors file. Opening such a file runs no code."""

import json
import math
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ..errors import DamagedFile, UserError
from .saved_parts import Tree

FORMAT = 3
_KEY = "pongbox"
# safetensors limits its header, which lists every tensor, to 100 MB. So arrays beyond MOST_TENSORS
# share one tensor of bytes, and a branch of the tree that is longer than MOST_TEXT becomes a
# tensor.
MOST_TENSORS, MOST_TEXT = 20_000, 2**20
_SHARED = "$shared"
# What people may take for a save, by its suffix.
_OTHER_FILES = {
    **dict.fromkeys((".pt2", ".onnx"), "an exported network, which is for other programs"),
    **dict.fromkeys((".pt", ".pth", ".pkl", ".ckpt"), "a pickle, which could run any code"),
    **dict.fromkeys((".gif", ".mp4", ".png", ".html"), "something to look at"),
    ".toml": "a settings file, which goes with `pongbox train --config`",
    ".csv": "a table",
    **dict.fromkeys((".npz", ".npy"), "a file of arrays, such as a recording, which cannot play"),
    ".zip": "an archive, which needs unpacking",
    ".ipynb": "a notebook",
}


def _tensors_checksum(tensors: dict[str, np.ndarray]) -> str:
    """Return the CRC-32 of each tensor's name, type, shape and bytes, in order of name."""
    total = 0
    for name, array in sorted(tensors.items()):
        total = zlib.crc32(f"{name} {array.dtype} {list(array.shape)}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def sealed(header: Tree) -> Tree:
    """Return the header with a checksum of the rest of it."""
    rest = {key: value for key, value in header.items() if key != "header_checksum"}
    return rest | {"header_checksum": f"{zlib.crc32(json.dumps(rest).encode()):08x}"}


class _Packer:
    """Takes the arrays out of a tree, and leaves references to them."""

    def __init__(self) -> None:
        self.tensors: dict[str, np.ndarray] = {}
        self.shared = bytearray()

    def pack(self, node: Any, place: str) -> Any:
        if isinstance(node, np.ndarray):
            if len(self.tensors) < MOST_TENSORS:
                return {"$tensor": self._add(node, place)}
            self.shared += node.tobytes()
            return {_SHARED: [len(self.shared) - node.nbytes, node.dtype.str, list(node.shape)]}
        if isinstance(node, dict):
            return {key: self.pack(item, f"{place}.{key}") for key, item in node.items()}
        if isinstance(node, list | tuple):
            return [self.pack(item, f"{place}.{index}") for index, item in enumerate(node)]
        return node

    def pack_branch(self, node: Any, key: str) -> Any:
        text = json.dumps(packed := self.pack(node, key))
        if len(text) <= MOST_TEXT:
            return packed
        return {"$json": self._add(np.frombuffer(text.encode(), np.uint8), f"{key}.json")}

    def _add(self, array: np.ndarray, name: str) -> str:
        while name in self.tensors:
            name += "'"
        self.tensors[name] = np.require(array, requirements="C")
        return name


def write_tree(path: Path, kind: str, tree: Tree) -> None:
    """Write arrays as tensors, named by their place in the tree, and the rest as JSON."""
    packer = _Packer()
    packed = {key: packer.pack_branch(branch, key) for key, branch in tree.items()}
    tensors = packer.tensors
    if len(tensors) >= MOST_TENSORS:
        tensors[_SHARED] = np.frombuffer(packer.shared, np.uint8)
    header = {"format": FORMAT, "kind": kind, "checksum": _tensors_checksum(tensors), **packed}
    text = json.dumps(sealed(json.loads(json.dumps(header))))  # sealed as a reader will see it
    path.touch()
    mode = path.stat().st_mode  # what the umask allows, which save_file ignores
    try:
        save_file(tensors, path, metadata={_KEY: text})
    except SafetensorError as error:
        raise OSError(f"cannot write '{path.name}': {error}") from error
    path.chmod(mode)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def read_tree(path: Path, kind: str, *, tensors: bool = True) -> Tree:
    """Read what `write_tree` wrote, with its `format`. Without `tensors`, read just the header."""
    try:
        with safe_open(path, "numpy") as file:
            header = _checked_header(json.loads(file.metadata()[_KEY]), path, kind)
            if not tensors:
                return header
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if header["format"] != 1 and header.pop("checksum") != _tensors_checksum(arrays):
            raise ValueError
        shared = arrays.pop(_SHARED, None)
        tree = _with_tensors(header, arrays, shared)
        if arrays:
            raise ValueError  # the file has tensors that its header does not mention
        return tree
    except UserError:
        raise
    except FileNotFoundError:
        raise DamagedFile(f"'{path}' is missing.") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
        if what := _OTHER_FILES.get(Path(path).suffix.lower()):
            raise DamagedFile(
                f"'{path}' is {what}, and not a pongbox save. A player or a teacher is a built-in "
                "name, a .py file, a run's folder, or one of the .safetensors files in it."
            ) from None
        raise DamagedFile(
            f"'{path}' is damaged or is not a pongbox checkpoint. Use another epoch or copy."
        ) from None


def _checked_header(header: Tree, path: Path, kind: str) -> Tree:
    is_intact = sealed(header)["header_checksum"] == header.get("header_checksum")
    if header["format"] > FORMAT:
        raise UserError(
            f"'{path}' is in format {header['format']}, and this pongbox reads up to "
            f"{FORMAT}. Upgrade pongbox to open it."
        )
    if not is_intact and ("header_checksum" in header or header["format"] not in (1, 2)):
        raise ValueError
    header.pop("header_checksum", None)
    if (found := header.pop("kind")) != kind:
        raise DamagedFile(f"'{path}' holds a {found}, not a {kind}.")
    return header


def _with_tensors(node: Any, arrays: dict[str, np.ndarray], shared: Any) -> Any:
    """Move each array from `arrays`, or copy it from the `shared` bytes, to its place."""
    if isinstance(node, list):
        return [_with_tensors(item, arrays, shared) for item in node]
    if not isinstance(node, dict):
        return node
    if "$tensor" in node:
        return arrays.pop(node["$tensor"])
    if "$json" in node:
        return _with_tensors(json.loads(arrays.pop(node["$json"]).tobytes()), arrays, shared)
    if _SHARED in node:
        start, dtype, shape = node[_SHARED]
        return np.frombuffer(shared, dtype, math.prod(shape), start).reshape(shape).copy()
    return {key: _with_tensors(item, arrays, shared) for key, item in node.items()}
