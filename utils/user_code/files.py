"""Importing the Python files that a user names, here and on workers."""

import contextlib
import contextvars
import inspect
import itertools
import linecache
import re
import sys
import sysconfig
import traceback
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import RunFailed, UserError, one_line, unknown
from ..files.text_file import read_source
from .neighbours import PREFIX, Neighbours, compiled, name_for

_imported: dict["Source", types.ModuleType] = {}
_working_folders: dict[str, Path] = {}  # by module, for those that changed folder as they ran
_first_folders: dict["Source", Path] = {}  # the working folder in which each was first run
_paths: set[str] = set()  # of every file that has been run
_copies = itertools.count(1)
_permitted = contextvars.ContextVar[frozenset[Path] | None]("permitted files", default=None)


class Source(NamedTuple):
    path: str
    text: str


Sources = dict[Source, Path]  # each with the working folder in which it was first run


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
            return import_source(Source(str(file), read_source(file)))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise UserError(f"'{path}' failed{''.join(lines[-1:])}: {one_line(error)}") from error


def import_source(source: Source) -> types.ModuleType:
    """Run a source as a module.

    The module is named after its source, so it has the same name in every process.
    """
    if source not in _imported:
        neighbours = Neighbours.of(Path(source.path).parent)
        _imported[source] = _run(source, name_for(*source), neighbours)
    return _imported[source]


def _run(source: Source, name: str, neighbours: Neighbours) -> types.ModuleType:
    module, start = types.ModuleType(name), _first_folders.setdefault(source, Path.cwd())
    module.__file__ = source.path
    linecache.cache[source.path] = (0, None, source.text.splitlines(True), source.path)
    _paths.add(source.path)
    with contextlib.chdir(start):
        neighbours.run(module, compiled(source.text, source.path))
        if Path.cwd() != start:
            _working_folders[name] = Path.cwd()
    return module


def working_folder_of(module: str) -> contextlib.AbstractContextManager[None]:
    """Go to the folder that a file changed to as it was run, which holds for that file alone."""
    folder = _working_folders.get(module)
    return contextlib.chdir(folder) if folder else contextlib.nullcontext()


class FreshCopy:
    """A function from a file that has been run again, along with its helpers."""

    def __init__(self, source: Source, name: str) -> None:
        self._neighbours = neighbours = Neighbours(
            Path(source.path).parent, number := next(_copies)
        )
        weakref.finalize(self, neighbours.forget)
        self._module = _run(source, name_for(*source, number), neighbours)
        self.thing = getattr(self._module, name)

    def modules(self) -> list[types.ModuleType]:
        """Return its folder's package, its file's module, and then the helpers imported so far."""
        return [sys.modules[name] for name in self._neighbours.names if name in sys.modules]

    def at_home(self) -> contextlib.AbstractContextManager[None]:
        return working_folder_of(self._module.__name__)

    def __call__(self, *args: Any) -> Any:
        return self.thing(*args)


def forget_user_code() -> None:
    """Have the next import of any file run it, and its helpers, anew."""
    for source in _imported:
        Neighbours.of(Path(source.path).parent).forget()
    _imported.clear()


def source_of(module: str) -> Source | None:
    return next((source for source, one in _imported.items() if one.__name__ == module), None)


def imported_sources() -> Sources:
    return {source: _first_folders[source] for source in _imported}


def import_for(message: bytes, sources: Sources) -> None:
    """On a worker, run those of its parent's files that a pickled message needs.

    The rest are left alone, since a file that a notebook ran long ago may no longer run.
    """
    for source, folder in sources.items():
        if source not in _first_folders and folder.is_dir():
            _first_folders[source] = folder
    if sources and PREFIX.encode() in message:
        for source in [one for one in sources if one not in _imported]:
            names = name_for(*source), name_for(str(Path(source.path).parent), 0)
            if any(name.encode() in message for name in names):
                import_source(source)


def is_library(file: str) -> bool:
    homes = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return file.startswith((*homes, "<"))


def is_ours(thing: Any) -> bool:
    """Return whether a class or a function is part of pongbox, and no user's."""
    return thing.__module__.startswith("pongbox.")


def travels_to_workers(cls: type) -> bool:
    """Return whether every worker can have a class: one of ours, of a named file or of a script."""
    modules = (base.__module__ for base in cls.__mro__[:-1])
    return all(module.startswith(("pongbox.", PREFIX, "__main__")) for module in modules)


def file_of(cls: Any) -> str | None:
    """Return the file in which a user wrote a class or a function."""
    file = getattr(inspect.getmodule(cls), "__file__", None)
    return None if file is None or is_ours(cls) or is_library(file) else file


def place_in_user_code(error: BaseException) -> str | None:
    """Return the last line of a named file that `error` passed through, here or in a worker."""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename in _paths]
    places = (f"'{one.filename}', line {one.lineno}, in {one.name}" for one in reversed(frames))
    return getattr(error, "place_in_worker", None) or next(places, None)


@contextlib.contextmanager
def blaming_user_files() -> Iterator[None]:
    """Turn an error that arose in a named file into one message that says where."""
    try:
        yield
    except (UserError, RunFailed):
        raise
    except (Exception, SystemExit) as error:
        if place := place_in_user_code(error):
            raise UserError(f"Your code failed at {place}: {one_line(error)}") from error
        raise


def class_of(thing: Any) -> type:
    return thing if isinstance(thing, type) else type(thing)


def name_of(thing: Any) -> str:
    """Return the name of a function, or of a class or its instance."""
    return (thing if inspect.isfunction(thing) else class_of(thing)).__name__.strip("<>")


def file_name(text: str) -> str:
    """Return a path or a reference without its folders, whichever system wrote it."""
    return re.split(r"[/\\]", text)[-1]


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
    """Return `file.py:Name` for a function, class or instance. With no file, that is `<python>`."""
    source = source_of((thing if inspect.isfunction(thing) else class_of(thing)).__module__)
    return f"{source.path if source else '<python>'}:{name_of(thing)}"


def not_named(wanted: str, source: object) -> UserError:
    """Return the error for a save that refers to code which the user has not named."""
    path, name = split_reference(wanted)
    if path == "<python>":
        return UserError(
            f"{source} needs {name}, which came from Python. Name a file that defines it, with "
            "code=FILE.py in the spec or --code FILE.py, or pass the object in code=[...]."
        )
    return UserError(
        f"{source} needs {name} from '{path}', and a checkpoint never imports code by "
        f"itself. If you trust that file, name it: code={path} in the spec, or --code {path}"
    )


def split_reference(text: str) -> tuple[str, str | None]:
    """Split `file.py:Name`, or `file.py`, into the file and the class."""
    path, _, name = text.rpartition(":")
    return (path, name.strip()) if path and name.strip().isidentifier() else (text, None)
