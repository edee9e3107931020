"""The disk cache of compiled kernels, which follows every source file that a kernel can use.

numba's own cache notices edits to a kernel's file alone, though a kernel also compiles in the
constants and functions that its file imports. Here a cached kernel is named after a digest of its
file and of all the files that it imports, directly or not.
"""

import contextlib
import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from ..files.atomic import atomic

# An import from this package at a file's top level: its dots, its module and the names imported.
_IMPORT = re.compile(
    rb"^from (\.+|pongbox\.)([\w.]*) import (\([^)]*\)|.*)|^import (pongbox\.)([\w.]+)()", re.M
)
_PACKAGE = Path(__file__).parents[2]


class _Source(NamedTuple):
    digest: bytes
    imports: list[Path]


# Each file as this process first read it, which is the version that it has imported.
_sources: dict[Path, _Source] = {}


def _read_source(file: Path) -> _Source:
    text, imports = file.read_bytes(), []
    for found in _IMPORT.finditer(text):
        start, module, names = (part.decode() for part in found.groups() if part is not None)
        folder = _PACKAGE if start == "pongbox." else file.parents[len(start) - 1]
        target = folder.joinpath(*module.split("."))
        if target.is_dir():  # the names may be modules of that package
            candidates = [
                target / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))
            ]
            imports += filter(Path.is_file, candidates)
        else:
            imports.append(target.with_suffix(".py"))
    return _Source(hashlib.blake2b(text).digest(), imports)


@functools.cache
def sources_digest(file: Path, module_load: object) -> str:
    """Digest a file and all that it imports. `module_load` differs when a module is reloaded."""
    _sources[file] = _read_source(file)
    used = [file]
    for one in used:  # the list grows as imports are found
        if one not in _sources:
            _sources[one] = _read_source(one)
        used += [other for other in dict.fromkeys(_sources[one].imports) if other not in used]
    return _short_digest(b"".join(_sources[one].digest for one in used))


def _short_digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def digest_for(function: Callable[..., Any]) -> str:
    """Digest the sources of a function. Call this as it is defined, before they can be edited."""
    file = Path(function.__code__.co_filename)
    return sources_digest(file, file.stat().st_mtime_ns)


class _KernelFiles:
    """One file for each signature of a kernel.

    numba keeps one index for all signatures, and two processes that compile at the same time lose
    each other's entries in it. Separate files need no index.
    """

    def __init__(self, folder: Path, kernel: str, sources: str) -> None:
        self.folder, self.kernel, self.sources = folder, kernel, sources

    def _path(self, key: object) -> Path:
        signature = _short_digest(repr((key, numba.__version__)).encode())
        return self.folder / f"{self.kernel}-{self.sources}-{signature}.nbc"

    def load(self, key: object) -> Any:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: object, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a compilation, and no more
            for outdated in self.folder.glob(f"{self.kernel}-*"):
                if self.sources not in outdated.name:
                    outdated.unlink()
            with atomic(self._path(key)) as scratch:
                scratch.write_bytes(dumps(data))

    def flush(self) -> None:
        for file in self.folder.glob(f"{self.kernel}-*"):
            file.unlink()


class KernelCache(FunctionCache):
    """numba's cache, in numba's folder, with our files. Raises RuntimeError if none is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        python = self._impl.filename_base.rpartition(".")[2]  # such as py311
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}.{python}"
        self._cache_file = _KernelFiles(Path(self.cache_path), name, digest_for(function))
