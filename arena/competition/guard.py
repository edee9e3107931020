"""Running entries' code in other processes, so that one that crashes or hangs harms no other.

A worker notes in a small shared file whose code it is in, and since when. If the worker dies, that
note says whom to blame. A call that takes too long is ended by Python's own watchdog, which works
even while the entry holds the interpreter.
"""

import contextlib
import faulthandler
import os
import queue
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.matches import MatchResult, play_match
from ...engine.parallel.calls import RETRIES, WorkerLost, request, result
from ...engine.parallel.processes import LocalWorker
from ...players.core.policy import Policy
from ...players.store.loading import load_entrant
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.court import checked_actions
from ...pong_env.memory import Memory
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.errors import RunFailed, UserError, one_line
from ...utils.jit import compile_clock
from ...utils.user_code import blaming_user_files

TRIAL_POINTS = 16
# As multiples of the time for one call: loading a file, and all of an entry's calls in its trial
# and in 1,000 points.
TO_LOAD, FOR_TRIAL, FOR_1000_POINTS = 3, 3, 30


class EntryFailed(Exception):
    """An entry's code has failed. The arguments are the entry's number and the reason."""


class _Watch:
    """The worker's side of the shared note: an entry's number or -1, and its deadline."""

    def __init__(self, file: Path) -> None:
        self.note = np.memmap(file, np.float64, "r+", shape=2)
        self.note[0] = -1
        self._sink = Path(os.devnull).open("w")  # noqa: SIM115 (the watchdog writes to it)

    @contextlib.contextmanager
    def inside(self, entry: int, seconds: float) -> Iterator[None]:
        self.note[:] = entry, time.time() + seconds
        faulthandler.dump_traceback_later(seconds, exit=True, file=self._sink)
        try:
            with blaming_user_files():
                yield
        except BaseException as error:
            reason = str(error) if isinstance(error, UserError) else f"it raised {one_line(error)}"
            raise EntryFailed(entry, reason) from None
        finally:
            faulthandler.cancel_dump_traceback_later()
            self.note[0] = -1


class _Watched(Policy):
    """An entry's policy, whose every decision is timed and checked."""

    def __init__(
        self, policy: Policy, entry: int, watch: _Watch, timeout: float, calls: float
    ) -> None:
        super().__init__(policy.frameskip, policy.view)
        self.policy, self.entry, self.watch, self.timeout = policy, entry, watch, timeout
        self.allowed, self.used = calls * timeout, 0.0

    def initial_memory(self) -> Memory:
        return self.policy.initial_memory()

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        # The first call may have to compile or import something.
        with self.watch.inside(self.entry, self.timeout * (1 if self.used else TO_LOAD)):
            started = time.perf_counter()
            with compile_clock() as compiling:
                actions = checked_actions(self.policy.decide(obs, turn), len(obs), "Its")
            self.used += time.perf_counter() - started - compiling.seconds
            if self.used > self.allowed:
                raise UserError(f"it is too slow: one match took it over {self.allowed:g} s.")
        return actions


def _watch_in(held: dict[str, Any], file: Path) -> _Watch:
    return held.get("watch") or held.setdefault("watch", _Watch(file))


def trial(
    held: dict[str, Any], file: Path, timeout: float, entry: int, spec: Spec, code: Code
) -> None:
    """Load an entry, and have it play a few points."""
    watch, tracker = _watch_in(held, file), load_entrant("tracker").policy()
    play_match(tracker, tracker, 2, 0, Rules())  # so that compiling the game is nobody's fault
    with watch.inside(entry, TO_LOAD * timeout):
        entrant = load_entrant(spec, code=code)
        policy = entrant.policy()
    watched = _Watched(policy, entry, watch, timeout, FOR_TRIAL)
    _play(watched, tracker, TRIAL_POINTS, 0, entrant.rules or Rules(), [entry])


def watched_match(
    held: dict[str, Any], file: Path, timeout: float, entries: Sequence[int], *match: Any
) -> MatchResult:
    """Do as `play_match` does. `entries` has each policy's number, or -1 if it is not watched."""
    *policies, points, seed, rules = match
    calls, watch = FOR_1000_POINTS * max(points / 1000, 1), _watch_in(held, file)
    first, second = (
        policy if entry < 0 else _Watched(policy, entry, watch, timeout, calls)
        for policy, entry in zip(policies, entries, strict=True)
    )
    return _play(first, second, points, seed, rules, entries)


def _play(
    first: Policy, second: Policy, points: int, seed: int, rules: Rules, entries: Sequence[int]
) -> MatchResult:
    """Play a match. The game itself calls an entry's transform, so that may fail here too."""
    try:
        with blaming_user_files():
            return play_match(first, second, points, seed, rules)
    except UserError as error:
        for policy, entry in zip((first, second), entries, strict=False):
            if entry >= 0 and policy.view.transform:
                raise EntryFailed(entry, str(error)) from None
        raise


class Guard:
    """Workers that run `trial` and `watched_match`, and the entries that have failed so far."""

    def __init__(self, workers: int, timeout: float) -> None:
        self.workers, self.timeout = workers, timeout
        self.failed: dict[int, str] = {}

    def run(self, function: Callable[..., Any], jobs: Sequence[tuple]) -> list[Any]:
        """Return each job's result, or None if one of its entries has failed.

        A job starts with an entry's number or a list of them."""
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            threads = stack.enter_context(ThreadPoolExecutor(self.workers))
            stack.callback(threads.shutdown, wait=False, cancel_futures=True)
            self._idle = queue.SimpleQueue[tuple[LocalWorker, Path]]()
            for number in range(min(self.workers, len(jobs))):
                (file := folder / str(number)).write_bytes(np.array([-1.0, 0.0]).tobytes())
                self._idle.put((stack.enter_context(contextlib.closing(LocalWorker())), file))
            self._is_over = False
            stack.callback(setattr, self, "_is_over", True)
            return list(threads.map(lambda job: self._run_one(function, job), jobs))

    def _run_one(self, function: Callable[..., Any], job: tuple) -> Any:
        worker, file = self._idle.get()
        try:
            for _ in range(RETRIES + 1):
                if self._is_over or self.failed.keys() & set(np.ravel(job[0]).tolist()):
                    return None
                try:
                    worker.send(request(function, file, self.timeout, *job))
                    return result(worker.receive())[0]
                except EntryFailed as error:
                    self.failed.setdefault(*error.args)
                except WorkerLost:
                    self._blame(file)
                    if not self._is_over:
                        worker.restart()
            raise RunFailed(f"A worker was lost {RETRIES + 1} times. Is memory running out?")
        finally:
            self._idle.put((worker, file))

    def _blame(self, file: Path) -> None:
        entry, deadline = np.frombuffer(file.read_bytes()).tolist()
        if entry >= 0:
            hung = f"it hung: a call did not return in time (--timeout is {self.timeout:g} s)."
            crashed = "it crashed, and took its process with it."
            self.failed.setdefault(int(entry), hung if time.time() >= deadline else crashed)
