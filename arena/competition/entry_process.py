"""All that one entry's process does. It imports little, so that it starts fast and stays small.

The referee calls methods of an `EntryServer`, and gets back each call's outcome and its seconds.
"""

import contextlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...players.core.plain_act import Act, Form, Function
from ...utils.errors import UserError, one_line
from ...utils.machine.processes import read_message, take_pipes, write_message
from ...utils.seeds import seed_globals
from ...utils.user_code.files import import_file, place_in_user_code, source_of
from ...utils.user_code.neighbours import RESERVED


def packed(array: np.ndarray) -> tuple[Any, ...]:
    """Turn an array into plain values, which pickle takes ten times as fast."""
    return array.shape, array.dtype.str, array.tobytes()


def unpacked(value: tuple[Any, ...]) -> np.ndarray:
    shape, dtype, data = value
    return np.ndarray(shape, dtype, bytearray(data))


class Request(NamedTuple):
    """One turn of an entry. The first turn in a court has that court's `first` game."""

    first: int | None
    side: int
    rows: np.ndarray
    arrays: list[np.ndarray]  # the observations, or the court if the entry looks for itself


class Playing(Protocol):
    """An entry that has been loaded."""

    def begin(self) -> Any:
        """Start a match as if the entry's files had just been run. Return what is known of it."""

    def decide(self, request: Request) -> Any: ...


class PlayingAct:
    """A file's plain `act`, which needs nothing of the game."""

    def __init__(
        self, file: str, parts: Mapping[str, slice] | None, form: Form | np.ndarray
    ) -> None:
        """`form` is the function's, or else the observations by which to find it."""
        sys.argv = [file]
        module = import_file(file)
        if not callable(getattr(module, "act", None)) or not (source := source_of(module.__name__)):
            raise UserError(f"'{file}' defines no Player class, and no function act(obs).")
        self.act = Act(source, parts, form if isinstance(form, Form) else None)
        self.copies: dict[int, Function] = {}  # by row of the court
        if not isinstance(form, Form):
            self.act.examine(form)

    def begin(self) -> Form:
        return self.act.form

    def decide(self, request: Request) -> np.ndarray:
        rows = request.rows.tolist() if self.act.form.remembers else []
        if request.first is not None:
            self.copies = {}
        self.copies |= {row: self.act.fresh() for row in rows if row not in self.copies}
        return self.act.moves(request.arrays[0], [self.copies[row] for row in rows])


class _LibrariesFirst(MetaPathFinder):
    """Keeps a classmate's `random.py`, in a shared folder, from standing in for Python's own."""

    def __init__(self) -> None:
        self.path = list(sys.path)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(fullname, self.path) if fullname in RESERVED else None


class EntryServer:
    def __init__(self) -> None:
        self.folder = Path.cwd()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _LibrariesFirst())
        sys.path.insert(0, str(self.folder))

    def prepare(self, warm_up: Callable[[], object]) -> int:
        """Run what is no code of the entry's, and so is not timed. Return the process's id."""
        warm_up()
        return os.getpid()

    def load(self, kind: Callable[..., Playing], *args: Any) -> None:
        self.playing = kind(*args)

    def begin(self) -> Any:
        os.chdir(self.folder)
        for name, module in sys.modules.copy().items():  # helpers that were imported by name
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            top = name.partition(".")[0]
            if top not in RESERVED and file.startswith(f"{self.folder}{os.sep}{top}"):
                del sys.modules[name]
        return self.playing.begin()

    def decide(self, first: int | None, side: int, seed: int, *arrays: tuple[Any, ...]) -> Any:
        rows, *others = map(unpacked, arrays)
        seed_globals(seed)
        actions = np.asarray(self.playing.decide(Request(first, side, rows, others)))
        if actions.dtype.kind not in "iu":  # the referee must never unpickle the entry's objects
            raise UserError(f"Its actions should be integers, not {actions.dtype}.")
        return packed(actions)


def _reason_for(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    place = place_in_user_code(error)
    return f"it failed{f' at {place}' if place else ''}: {one_line(error)}"


def serve(parent: int) -> None:
    (requests, replies), server, own = take_pipes(parent), EntryServer(), os.getpid()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, args = pickle.loads(read_message(requests))
            started, value, reason = time.perf_counter(), b"", None
            try:
                value = pickle.dumps(getattr(server, method)(*args))
            except BaseException as error:
                reason = _reason_for(error)
            if os.getpid() != own:  # the entry has forked, and its child has come back here
                break
            write_message(replies, pickle.dumps((value, reason, time.perf_counter() - started)))
    os._exit(0)
