"""All that one entry's process does. It imports little, so that it starts fast and stays small.

The referee calls methods of an `EntryServer`, and gets back each call's outcome and its seconds.
"""

import contextlib
import os
import pickle
import sys
import time
from collections.abc import Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import numpy as np

from ...players.core.plain_act import Act, ActInMatch, Form, OutOfOrder
from ...utils.errors import UserError, one_line
from ...utils.machine.processes import read_message, take_pipes, write_message
from ...utils.user_code.files import import_file, place_in_user_code, source_of
from ...utils.user_code.neighbours import RESERVED

DONE, FAILED, OUT_OF_ORDER = range(3)


def packed(value: Any) -> Any:
    """Turn an array into plain values, which pickle takes ten times as fast."""
    is_array = isinstance(value, np.ndarray)
    return (value.shape, value.dtype.str, value.tobytes()) if is_array else value


def unpacked(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    shape, dtype, data = value
    return np.ndarray(shape, dtype, bytearray(data))


class _LibrariesFirst(MetaPathFinder):
    """Keeps a classmate's `random.py`, in a shared folder, from standing in for Python's own."""

    def __init__(self) -> None:
        self.path = list(sys.path)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(fullname, self.path) if fullname in RESERVED else None


class EntryServer:
    """Serves a file's plain `act`, or else any player through `PlayerServer`."""

    def __init__(self) -> None:
        self.folder, self.match = Path.cwd(), None
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _LibrariesFirst())
        sys.path.insert(0, str(self.folder))

    def ping(self) -> None:
        """Answer once Python has started. That time is not counted against the entry."""

    def load_act(self, file: str, parts: Mapping[str, slice] | None, form: Form | None) -> None:
        sys.argv = [file]
        module = import_file(file)
        if not callable(getattr(module, "act", None)) or not (source := source_of(module.__name__)):
            raise UserError(f"'{file}' defines no Player class, and no function act(obs).")
        self.act = Act(source, parts, form)

    def examine(self, obs: np.ndarray) -> Form:
        self.act.examine(obs)
        return self.act.form

    def begin_act(self, in_order: bool) -> None:
        self._start_afresh()
        self.match = ActInMatch(self.act, in_order)

    def prepare_player(self) -> None:
        """Import pongbox itself, which is not timed either."""
        from .player_server import PlayerInMatch, warm_up

        warm_up()
        self._make_player = PlayerInMatch

    def begin_player(self, *args: Any) -> Any:
        self._start_afresh()
        self.match = self._make_player(*args)
        return self.match.about

    def play(self, *args: Any) -> Any:
        assert self.match
        actions = np.asarray(self.match.play(*map(unpacked, args)))
        if (
            actions.dtype.kind not in "iu"
        ):  # or the referee would have to unpickle the entry's object
            raise UserError(f"Its actions should be integers, not {actions.dtype}.")
        return packed(actions)

    def confirm(self) -> None:
        assert self.match
        self.match.confirm()

    def _start_afresh(self) -> None:
        if self.match:
            self.match.close()
        os.chdir(self.folder)
        for name, module in sys.modules.copy().items():  # helpers that were imported by name
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            top = name.partition(".")[0]
            if top not in RESERVED and file.startswith(f"{self.folder}{os.sep}{top}"):
                del sys.modules[name]


def _reason_for(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    place = place_in_user_code(error)
    return f"it failed{f' at {place}' if place else ''}: {one_line(error)}"


def serve(parent: int) -> None:
    (requests, replies), server = take_pipes(parent), EntryServer()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, args = pickle.loads(read_message(requests))
            started = time.perf_counter()
            try:
                outcome, value = DONE, pickle.dumps(getattr(server, method)(*args))
            except OutOfOrder:
                outcome, value = OUT_OF_ORDER, b""
            except BaseException as error:
                outcome, value = FAILED, _reason_for(error)
            write_message(replies, pickle.dumps((outcome, value, time.perf_counter() - started)))
    os._exit(0)
