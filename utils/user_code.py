"""Importing the Python files that a user names, here and on workers."""

import hashlib
import linecache
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .errors import UserError, unknown
from .toml_file import decode

_PREFIX = "pongbox_user_"


class Source(NamedTuple):
    path: str
    text: str


def import_source(source: Source) -> types.ModuleType:
    """The module is named after its source, so it has the same name in every process."""
    name = _PREFIX + hashlib.blake2b(repr(source).encode(), digest_size=8).hexdigest()
    if name not in sys.modules:
        module = types.ModuleType(name)
        vars(module).update(__file__=source.path, __source__=source)
        linecache.cache[source.path] = (0, None, source.text.splitlines(True), source.path)
        if (folder := str(Path(source.path).parent)) not in sys.path:
            sys.path.append(folder)  # for the file's neighbours
        sys.modules[name] = module
        try:
            exec(compile(source.text, source.path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def imported_sources() -> list[Source]:
    return [module.__source__ for name, module in sys.modules.items() if name.startswith(_PREFIX)]


def import_file(path: str | Path) -> types.ModuleType:
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise UserError(f"There is no file '{path}'.")
    try:
        return import_source(Source(str(file), decode(file.read_bytes())))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        where = lines[-1] if lines else ""
        raise UserError(f"'{path}' failed{where}: {type(error).__name__}: {error}") from error


def find_class(path: str, name: str | None, fits: Callable[[type], bool], what: str) -> Any:
    """The class `name` in a user's file or, without a name, the file's only class that `fits`."""
    module = import_file(path)
    found = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and fits(value)
    }
    if not found:
        raise UserError(f"'{path}' defines no {what} class.")
    if name is None and len(found) > 1:
        raise UserError(f"'{path}' defines several {what} classes. Name one: {', '.join(found)}.")
    if name is not None and name not in found:
        raise unknown(f"{what} class", name, found)
    return found[name or next(iter(found))]


def reference(thing: Any) -> str:
    """`file.py:Name` for a class or its instance. Without a file of the user's, `<python>:Name`."""
    cls = thing if isinstance(thing, type) else type(thing)
    source = getattr(sys.modules.get(cls.__module__), "__source__", None)
    return f"{source.path if source else '<python>'}:{cls.__name__}"


def split_reference(text: str) -> tuple[str, str | None]:
    """The file and the class in `file.py:Name` or `file.py`."""
    path, _, name = text.rpartition(":")
    return (path, name.strip()) if path and name.strip().isidentifier() else (text, None)
