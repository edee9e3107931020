"""The referee's side of an entry that plays in a process of its own: calls, limits and output."""

import contextlib
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...players.core.function_player import parts_of, points_to_probe, seed_of
from ...players.core.plain_act import MOST_COPIES, Form
from ...players.core.policy import Policy
from ...players.store.specs import Spec
from ...pong_env.court import Court, checked_actions
from ...pong_env.observations.handicaps import Handicaps
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.errors import UserError
from ...utils.machine import containment
from ...utils.machine.processes import read_message, start_python, write_message
from . import entry_process
from .player_server import PlayingPlayer, rules_to_send, warm_up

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
            f"from {containment.__name__} import under_keeper; under_keeper(); "
            f"from {entry_process.__name__} import serve; serve({os.getpid()})",
            [place for place in sys.path if Path(place).resolve() not in own],
            cwd=entry.folder,
            stderr=subprocess.DEVNULL if entry.has_printed else subprocess.PIPE,
        )
        self.container = containment.Container(self.process)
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
            value, reason, seconds = pickle.loads(read_message(self.process.stdout))
        except (EOFError, OSError):
            hung = f"it hung: a call did not return in time (--timeout is {self.timeout:g} s)."
            raise self.failure(hung if self._has_hung else "its process crashed.") from None
        finally:
            self._deadline = math.inf
        if reason:
            raise self.failure(reason)
        return pickle.loads(value), seconds

    def failure(self, reason: object) -> EntryFailed:
        return EntryFailed(self.entry.name, str(reason))

    def close(self) -> list[str]:
        """End the process, and return the first lines that it printed."""
        self._is_closed.set()
        self.container.end()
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

    def _watch(self) -> None:
        """End what is left of an entry that has hung or crashed, which ends the wait for it."""
        while not self._is_closed.wait(0.1):
            self._has_hung |= time.monotonic() > self._deadline
            if self._has_hung or self.process.poll() is not None:
                self.container.end()

    def _listen(self) -> None:
        with self.process.stderr or contextlib.nullcontext() as pipe:
            while pipe and (data := os.read(pipe.fileno(), 2**16)):
                self._printed = (self._printed + data)[:4096]


class HostedPolicy(Policy):
    """An entry's policy, whose every call is timed and checked. Its process starts at once.

    A plain `act` is sent its observations. Any other entry is sent the court, which it sees in its
    own way and in its own process.
    """

    def __init__(self, entry: Hosted, rules: Rules | None, timeout: float, calls: float) -> None:
        """All of its calls in a match may take `calls` times the timeout."""
        super().__init__()
        self.entry, self.rules, self.allowed = entry, rules, calls * timeout
        self.process, self.about = EntryProcess(entry, timeout), None
        self._is_loaded, self._used = False, 0.0
        self._court: Court | None = None

    def _load(self) -> None:
        entry, process = self.entry, self.process
        pid, _ = process.call("prepare", int if entry.as_act else warm_up, timeouts=math.inf)
        process.container.take_in(pid)
        if act := entry.as_act:
            form = entry.form or points_to_probe(act.view)
            how = entry_process.PlayingAct, entry.spec.head, parts_of(act.view), form
        else:
            how = PlayingPlayer, entry.spec, entry.code, entry.seed, rules_to_send(self.rules)
        process.call("load", *how, timeouts=TO_LOAD if entry.form else 3 * TO_LOAD)
        self._is_loaded = True

    def begin(self) -> None:
        """Make it ready for a match."""
        if not self._is_loaded:
            self._load()
        known, self._used = self.process.call("begin", timeouts=TO_LOAD)[0], 0.0
        if act := self.entry.as_act:
            self.entry.form, self.most_games = known, MOST_COPIES if known.remembers else None
            self.frameskip, self.view = act.frameskip, act.view
        else:
            moving = Handicaps(delay=known.handicaps.delay, sticky=known.handicaps.sticky)
            self.about, self.most_games = known, known.most_games
            self.frameskip, self.view = known.frameskip, View(handicaps=moving)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        court, process = turn.court, self.process
        first, self._court = None if court is self._court else court.first, court
        arrays = [obs] if self.entry.as_act else [court.state, court.counts, court.keys, court.past]
        request = first, turn.side, seed_of(turn), *map(entry_process.packed, [turn.rows, *arrays])
        # The first call in a court may have to compile, import or copy something.
        actions, seconds = process.call(
            "decide", *request, timeouts=1 if first is None else TO_LOAD
        )
        self._used += seconds
        if self._used > self.allowed:
            raise process.failure(f"it is too slow: one match took it over {self.allowed:g} s.")
        try:
            return checked_actions(entry_process.unpacked(actions), len(obs), "Its")
        except UserError as error:
            raise process.failure(error) from None
