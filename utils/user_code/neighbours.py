"""Giving each user's file its own helper modules, though two folders may use the same names.

A folder's modules are imported as parts of a package that is named after the folder. The file's
`import` statements are sent there by an `__import__` of its own, so they find the right helper
whenever they run. An import by name, as `pickle` and `importlib` do it, gets a stand-in that asks
who is calling.
"""

import builtins
import functools
import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from ..files.text_file import read_source

PREFIX = "pongbox_user_"
# A neighbour with one of these names would break the libraries, so it is passed over.
RESERVED = sys.stdlib_module_names | {"pongbox", "numpy", "numba", "scipy", "torch"}
_OWNER = "__pongbox_neighbours__"  # the key, in a module's builtins, of its Neighbours
_by_package: dict[str, "Neighbours"] = {}


@functools.lru_cache(maxsize=256)
def compiled(text: str, path: str) -> CodeType:
    return compile(text, path, "exec", dont_inherit=True)


def name_for(*parts: object) -> str:
    """Return a module's name, which is the same in every process."""
    return PREFIX + hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


class Neighbours:
    """The modules that a folder's files import. A `copy` has instances of its own."""

    def __init__(self, folder: Path, copy: int = 0) -> None:
        self.folder, self.copy, self.package = folder, copy, name_for(str(folder), copy)
        self.builtins = vars(builtins) | {"__import__": self._import, _OWNER: self}
        self.path, self.names = [str(folder)], [self.package]
        self._path_before: list[str] | None = None  # sys.path, while one of the files is being run
        sys.modules[self.package] = package = ModuleType(self.package)
        package.__path__ = self.path
        _by_package[self.package] = self
        if _FIRST not in sys.meta_path:
            sys.meta_path[:] = [_FIRST, *sys.meta_path, _LAST]
            vars(sys.modules["__main__"]).setdefault("__getattr__", _as_when_a_script)

    @classmethod
    def of(cls, folder: Path) -> "Neighbours":
        return _by_package.get(name_for(str(folder), 0)) or cls(folder)

    def forget(self) -> None:
        _by_package.pop(self.package, None)
        for name in self.names:
            sys.modules.pop(name, None)

    def run(self, module: ModuleType, code: CodeType) -> None:
        """Run a file's code. Folders that it adds to sys.path are for it and its helpers alone."""
        vars(module)["__builtins__"] = self.builtins
        sys.modules[module.__name__] = module  # where pickle and dataclasses look for it
        self.names.append(module.__name__)
        self._path_before = before = list(sys.path)
        try:
            exec(code, vars(module))
        finally:
            self._take_up_added_folders()
            self._path_before = None
            sys.path[:] = [one for one in sys.path if one in before or is_installed(one)]
            for name in _stand_ins():
                del sys.modules[name]

    def _take_up_added_folders(self) -> None:
        for entry in sys.path:
            place = Path(entry).absolute()
            is_new = self._path_before is not None and entry not in self._path_before
            is_own = is_new or place.is_relative_to(self.folder)
            if is_own and str(place) not in self.path and not is_installed(str(place)):
                self.path.insert(0 if entry == sys.path[0] else len(self.path), str(place))

    def has(self, name: str, importer: str | None = None) -> bool:
        """Return whether a top-level name is one of these modules."""
        if name in RESERVED or f"{self.package}.{name}" in sys.modules:
            return name not in RESERVED
        self._take_up_added_folders()
        if not (spec := PathFinder.find_spec(name, self.path)) or (
            importer and spec.origin == importer
        ):
            return False
        if spec.origin is None:  # a plain folder, which gives way to an installed library
            return not getattr(PathFinder.find_spec(name), "origin", None)
        # If the user's own program has imported that very file, the two share it.
        return bool(self.copy) or getattr(sys.modules.get(name), "__file__", None) != spec.origin

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top, is_from_c = name.partition(".")[0], fromlist == []  # C then reads sys.modules[name]
        if level or is_from_c or not self.has(top, (globals or {}).get("__file__")):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


def is_installed(path: str) -> bool:
    return path.startswith((sys.base_prefix + "/lib", sys.prefix + "/lib")) or "-packages" in path


def _user_frames() -> Iterator[FrameType]:
    """Yield the calls in users' files that led here, the latest first."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return (frame for frame in frames if _OWNER in frame.f_builtins)


def _caller() -> Neighbours | None:
    return next((frame.f_builtins[_OWNER] for frame in _user_frames()), None)


def _as_when_a_script(name: str) -> Any:
    """Find `__main__.name` in the file that asks, which may have pickled it as a script."""
    for frame in _user_frames():
        if name in frame.f_globals and not name.startswith("__"):
            return frame.f_globals[name]
    raise AttributeError(f"module '__main__' has no attribute '{name}'")


def _stand_ins() -> list[str]:
    return [name for name, module in sys.modules.copy().items() if type(module) is _StandIn]


class _StandIn(ModuleType):
    """A helper that was imported by name. Its attributes are those of the caller's own helper."""

    def __getattr__(self, attribute: str) -> Any:
        is_probe = attribute.startswith("__") and attribute != "__path__"
        if is_probe or not (own := _caller()) or not own.has(self.__name__.partition(".")[0]):
            raise AttributeError(f"There is no {self.__name__}.{attribute} beside this file.")
        return getattr(importlib.import_module(f"{own.package}.{self.__name__}"), attribute)


class _StandInLoader(Loader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _HelperLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        own = _by_package[module.__name__.partition(".")[0]]
        own.names.append(module.__name__)
        vars(module)["__builtins__"] = own.builtins
        exec(compiled(read_source(Path(self.path)), self.path), vars(module))


class _FirstFinder(MetaPathFinder):
    """Finds the parts of a folder's package, and of a stand-in."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        top = fullname.partition(".")[0]
        if path and type(sys.modules.get(top)) is _StandIn:
            return ModuleSpec(fullname, _StandInLoader())
        spec = PathFinder.find_spec(fullname, path) if path and top in _by_package else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _HelperLoader(fullname, spec.origin)
        return spec


class _LastFinder(MetaPathFinder):
    """Gives a stand-in for a name that only the caller's neighbours have."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        is_helper = path is None and (own := _caller()) and own.has(fullname)
        return ModuleSpec(fullname, _StandInLoader()) if is_helper else None


_FIRST, _LAST = _FirstFinder(), _LastFinder()
