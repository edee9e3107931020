"""Importing the Python files that a user names, here and on workers."""

import contextlib
import contextvars
import hashlib
import inspect
import linecache
import re
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .errors import RunFailed, UserError, one_line, unknown
from .text_file import read_text

_PREFIX = "pongbox_user_"
_imported: dict["Source", types.ModuleType] = {}
_latest: dict[str, "Source"] = {}  # by path
_added_paths: set[str] = set()  # the users' folders that have been added to sys.path
_permitted = contextvars.ContextVar[frozenset[Path] | None]("permitted files", default=None)


class Source(NamedTuple):
    path: str
    text: str


@contextlib.contextmanager
def only_importing(files: Iterable[str | Path] | None) -> Iterator[None]:
    """Have `import_file` refuse all other files. Whatever reads a save does so in here."""
    paths = None if files is None else frozenset(Path(f).expanduser().resolve() for f in files)
    token = _permitted.set(paths)
    try:
        yield
    finally:
        _permitted.reset(token)


def import_file(path: str | Path) -> types.ModuleType:
    """Import a user's file. This is the one place where a path becomes running code."""
    file, permitted = Path(path).expanduser().absolute(), _permitted.get()
    if permitted is not None and file.resolve() not in permitted:
        raise UserError(
            f"A checkpoint never imports code by itself, and this one asks for '{path}'. If you "
            f"trust that file, name it: code={path} in the spec, or --code {path}"
        )
    if not file.is_file():
        raise UserError(f"There is no file '{path}'.")
    try:
        with only_importing(None):  # what a named file imports is its own affair
            return import_source(Source(str(file), read_text(file)))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise UserError(f"'{path}' failed{''.join(lines[-1:])}: {one_line(error)}") from error


def import_source(source: Source) -> types.ModuleType:
    """Run a source as a module.

    The module is named after its source, so it has the same name in every process.
    """
    if source not in _imported:
        name = _PREFIX + hashlib.blake2b(repr(source).encode(), digest_size=8).hexdigest()
        module = types.ModuleType(name)
        module.__file__ = source.path
        linecache.cache[source.path] = (0, None, source.text.splitlines(True), source.path)
        _offer_neighbours(Path(source.path).parent)
        sys.modules[name] = module  # where pickle and dataclasses look for it
        exec(compile(source.text, source.path, "exec"), vars(module))
        _imported[source] = module
    _latest[source.path] = source
    return _imported[source]


def _offer_neighbours(folder: Path) -> None:
    """Let a file import its neighbours, even if another user's file had some of those names."""
    others = [place for place in _added_paths if place != str(folder) and place in sys.path]
    for name, module in list(sys.modules.items()) if others else ():
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        if str(Path(file).parent) in others and (folder / f"{name}.py").exists():
            del sys.modules[name]
    if str(folder) not in sys.path or str(folder) in _added_paths:
        _added_paths.add(str(folder))
        sys.path[:] = [*(one for one in sys.path if one not in _added_paths), str(folder), *others]


def imported_sources() -> list[Source]:
    return list(_imported)


def source_as_imported(path: str) -> Source | None:
    """Return the text of a named file as it was last imported."""
    file = str(Path(path).expanduser().absolute())
    return _latest.get(file)


def _is_library(file: str) -> bool:
    homes = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return file.startswith((*homes, "<"))


def _files() -> set[str]:
    return {source.path for source in _imported}


def file_of(cls: type) -> str | None:
    """Return the file in which a user wrote a class."""
    file = getattr(inspect.getmodule(cls), "__file__", None)
    is_ours = cls.__module__.startswith("pongbox.")
    return None if file is None or is_ours or _is_library(file) else file


def place_in_user_code(error: BaseException) -> str | None:
    """Return the last line of a named file that `error` passed through, here or in a worker."""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename in _files()]
    places = (f"'{one.filename}', line {one.lineno}, in {one.name}" for one in reversed(frames))
    return getattr(error, "place_in_worker", None) or next(places, None)


@contextlib.contextmanager
def blaming_user_files() -> Iterator[None]:
    """Turn an error that arose in a named file into one message that says where."""
    try:
        yield
    except (UserError, RunFailed):
        raise
    except Exception as error:
        if place := place_in_user_code(error):
            raise UserError(f"Your code failed at {place}: {one_line(error)}") from error
        raise


def class_of(thing: Any) -> type:
    return thing if isinstance(thing, type) else type(thing)


def names_code(value: object) -> bool:
    """Return whether a setting's value points to a user's code."""
    return isinstance(value, str) and split_reference(value)[0].endswith((".py", "<python>"))


def file_in_spec(value: object) -> str | None:
    """Return the user's file that a reference, or a spec with settings, starts with."""
    found = re.match(r"(.+?\.py)(:|$)", value) if isinstance(value, str) else None
    return found[1] if found else None


def find_class(path: str, name: str | None, fits: Callable[[type], bool], what: str) -> Any:
    """Return the class `name` in a user's file or, without a name, its only class that `fits`."""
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
    """Return `file.py:Name` for a class or its instance, or `<python>:Name` if it has no file."""
    cls = class_of(thing)
    files = (
        source.path for source, module in _imported.items() if module.__name__ == cls.__module__
    )
    return f"{next(files, '<python>')}:{cls.__name__}"


def is_from_named_file(thing: Any) -> bool:
    return not reference(thing).startswith("<python>")


def split_reference(text: str) -> tuple[str, str | None]:
    """Split `file.py:Name`, or `file.py`, into the file and the class."""
    path, _, name = text.rpartition(":")
    return (path, name.strip()) if path and name.strip().isidentifier() else (text, None)
