"""The referee's side of an entry that plays in a process of its own: calls, limits and output."""

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ...players.core.function_player import ActPolicy, parts_of, points_to_probe
from ...players.core.plain_act import Form, OutOfOrder
from ...players.core.policy import MatchPolicy, OrderedPolicy, Policy
from ...players.store.specs import Spec
from ...pong_env.court import Court, checked_actions
from ...pong_env.observations.handicaps import Handicaps
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.errors import UserError
from ...utils.machine.processes import read_message, start_python, write_message
from . import entry_process
from .player_server import About, rules_to_send

TO_LOAD = 3  # as a multiple of the time for one call
MOST_LINES, MOST_COLUMNS = 5, 160  # of what an entry prints


class EntryFailed(Exception):
    """An entry's code has failed. The arguments are the entry's name and the reason."""


@dataclass
class Hosted:
    """An entry whose code the referee never imports. Its paths are absolute."""

    name: str
    spec: Spec
    folder: Path  # its working folder
    code: list[str]
    seed: int
    as_act: Policy | None  # for a plain `act`, a policy with its frameskip and view
    form: Form | None = None  # a plain `act`'s, once it is known
    has_printed: bool = False  # if it has, whatever else it prints is dropped


class EntryProcess:
    def __init__(self, entry: Hosted, timeout: float) -> None:
        self.entry, self.timeout = entry, timeout
        # The teacher's own folder is left off the import path, unless pongbox is imported from it.
        own = {Path.cwd(), Path(getattr(sys.modules["__main__"], "__file__", "x")).resolve().parent}
        own -= {Path(__file__).parents[3]} if Path(__file__).parents[2].name == "pongbox" else set()
        self.process = start_python(
            f"from {entry_process.__name__} import serve; serve({os.getpid()})",
            [place for place in sys.path if Path(place).resolve() not in own],
            cwd=entry.folder,
            stderr=subprocess.DEVNULL if entry.has_printed else subprocess.PIPE,
        )
        self._printed, self._deadline, self._has_hung = b"", math.inf, False
        self._is_closed = threading.Event()
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._watch, self._listen)
        ]
        for thread in self._threads:
            thread.start()

    def call(self, method: str, *args: Any, timeouts: float = 1) -> tuple[Any, float]:
        """Return what a method of the EntryServer gives, and its seconds."""
        assert self.process.stdin and self.process.stdout
        self._deadline = time.monotonic() + timeouts * self.timeout
        try:
            write_message(self.process.stdin, pickle.dumps((method, args)))
            outcome, value, seconds = pickle.loads(read_message(self.process.stdout))
        except (EOFError, OSError):
            hung = f"it hung: a call did not return in time (--timeout is {self.timeout:g} s)."
            raise self.failure(hung if self._has_hung else "its process crashed.") from None
        finally:
            self._deadline = math.inf
        if outcome == entry_process.OUT_OF_ORDER:
            raise OutOfOrder
        if outcome == entry_process.FAILED:
            raise self.failure(value)
        return pickle.loads(value), seconds

    def failure(self, reason: object) -> EntryFailed:
        return EntryFailed(self.entry.name, str(reason))

    def close(self) -> list[str]:
        """End the process, and return the first lines that it printed."""
        self._is_closed.set()
        self._kill()
        self.process.wait()
        for thread in self._threads:
            thread.join(1)
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        lines = self._printed.decode(errors="replace").splitlines()
        plain = ["".join(filter(str.isprintable, line))[:MOST_COLUMNS] for line in lines if line]
        return plain[:MOST_LINES] + ["…"] * (len(plain) > MOST_LINES)

    def _kill(self) -> None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()

    def _watch(self) -> None:
        while not self._is_closed.wait(0.1):
            if time.monotonic() > self._deadline:
                self._has_hung = True
                self._kill()

    def _listen(self) -> None:
        with self.process.stderr or contextlib.nullcontext() as pipe:
            while pipe and (data := os.read(pipe.fileno(), 2**16)):
                self._printed = (self._printed + data)[:4096]


class HostedPolicy(OrderedPolicy):
    """An entry's policy, whose every call is timed and checked. Its process starts at once."""

    def __init__(self, entry: Hosted, rules: Rules | None, timeout: float, calls: float) -> None:
        """All of its calls in a match may take `calls` times the timeout."""
        super().__init__()
        self.entry, self.rules, self.calls = entry, rules, calls
        self.process, self.about = EntryProcess(entry, timeout), None
        self._is_loaded = False

    def load(self) -> About | None:
        """Run the entry's files. Return what is known of it, unless it is a plain `act`."""
        entry, call = self.entry, self.process.call
        if not self._is_loaded and entry.as_act:
            view = entry.as_act.view
            call("ping", timeouts=math.inf)
            call("load_act", entry.spec.head, parts_of(view), entry.form, timeouts=TO_LOAD)
            if entry.form is None:
                entry.form = call("examine", points_to_probe(view), timeouts=3 * TO_LOAD)[0]
            self.needs_order = bool(entry.form and entry.form.needs_order)
        elif not self._is_loaded:
            call("prepare_player", timeouts=math.inf)
            self.needs_order = self._begin_player(False).needs_order
        self._is_loaded = True
        return self.about

    def _begin_player(self, in_order: bool) -> About:
        entry = self.entry
        how = entry.spec, entry.code, entry.seed, rules_to_send(self.rules), in_order
        self.about = self.process.call("begin_player", *how, timeouts=TO_LOAD)[0]
        return self.about

    @contextlib.contextmanager
    def in_match(self, in_order: bool) -> Iterator[MatchPolicy]:
        if self.entry.as_act:
            self.process.call("begin_act", in_order, timeouts=2 * TO_LOAD)
            yield ActPolicy(_Calls(self), self.entry.as_act)
        else:
            yield _MirroredPolicy(_Calls(self), self._begin_player(in_order))


class _Calls:
    """One match's calls to an entry's process."""

    def __init__(self, owner: HostedPolicy) -> None:
        self.owner, self.process, self.used = owner, owner.process, 0.0

    def play(self, *args: Any) -> np.ndarray:
        # The first call may have to compile or import something.
        actions, seconds = self._call(
            "play", *map(entry_process.packed, args), timeouts=1 if self.used else TO_LOAD
        )
        self.used += seconds if self.used else 1e-9
        if self.used > (allowed := self.owner.calls * self.process.timeout):
            raise self.process.failure(f"it is too slow: one match took it over {allowed:g} s.")
        try:
            return checked_actions(entry_process.unpacked(actions), len(args[0]), "Its")
        except UserError as error:
            raise self.process.failure(error) from None

    def confirm(self) -> None:
        self._call("confirm", timeouts=2 * self.owner.calls)

    def _call(self, method: str, *args: Any, timeouts: float) -> tuple[Any, float]:
        try:
            return self.process.call(method, *args, timeouts=timeouts)
        except OutOfOrder:
            self.owner.needs_order = True
            raise


class _MirroredPolicy(MatchPolicy):
    """Sends the court itself, so that a player sees it in its own way and in its own process."""

    def __init__(self, calls: _Calls, about: About) -> None:
        moving = Handicaps(delay=about.handicaps.delay, sticky=about.handicaps.sticky)
        super().__init__(about.frameskip, View(handicaps=moving))
        self.calls, self.most_points = calls, 2**26 // about.obs_bytes
        self._court: Court | None = None

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        court = turn.court
        first, self._court = None if court is self._court else court.first, court
        arrays = court.state, court.counts, court.keys, court.past
        return self.calls.play(turn.rows, first, turn.side, *arrays)

    def confirm(self) -> None:
        self.calls.confirm()
