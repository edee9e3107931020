"""Workers that are forked from one interpreter, which has done their slow start once.

Each is still a new process with nothing of any other test in it. A command that a test starts in a
process of its own, forked or not, starts its workers in the real way.
"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
from multiprocessing import connection, forkserver, reduction
from pathlib import Path

import loky
import pytest

from pongbox.cli import main


@contextlib.contextmanager
def in_place_of_new_interpreters():
    from pongbox.arena.competition import hosting
    from pongbox.engine.parallel import jobs, local_workers

    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            forkserver.set_forkserver_preload(["warm_interpreter"])
            with pytest.MonkeyPatch.context() as briefly:
                briefly.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
                forkserver.ensure_running()
            patch.setattr(local_workers, "start_python", ForkedPython)
            patch.setattr(hosting, "start_python", ForkedPython)
            patch.setattr(jobs, "ProcessPoolExecutor", _forked_executor)
        yield


@contextlib.contextmanager
def in_background(*args):
    """Run a command in a process of its own, which is killed at the end."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    process = context.Process(target=main, args=[[*map(str, args)]])
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _forked_executor(count, initializer, initargs, env):
    return loky.ProcessPoolExecutor(
        count,
        context=loky.backend.get_context("forkserver"),
        initializer=initializer,
        initargs=initargs,
    )


class ForkedPython:
    """Stands for `start_python`, and for as much of its `Popen` as pongbox uses."""

    def __init__(self, program, path, cwd=".", stderr=None):
        with contextlib.ExitStack() as theirs:
            self.stdin, their_in = _pipe(theirs, ours="wb")
            self.stdout, their_out = _pipe(theirs, ours="rb")
            self.stderr, their_err = _pipe(theirs, "rb") if stderr == subprocess.PIPE else (None, 2)
            if stderr == subprocess.DEVNULL:
                their_err = theirs.enter_context(open(os.devnull, "wb")).fileno()  # noqa: PTH123
            streams = [_Passed(one) for one in (their_in, their_out, their_err)]
            places = [os.path.abspath(place) for place in (cwd, *path)]  # noqa: PTH100
            self._process = multiprocessing.get_context("forkserver").Process(
                target=_run, args=(program, streams, *places)
            )
            self._process.start()
        self.pid, self.kill, self.wait = self._process.pid, self._process.kill, self._process.join
        self.terminate = self._process.terminate

    def poll(self):
        return 0 if connection.wait([self._process.sentinel], 0) else None


class _Passed:
    """A file descriptor that goes to the process which is being started."""

    def __init__(self, descriptor):
        self.descriptor = descriptor

    def __reduce__(self):
        return _received, (reduction.DupFd(self.descriptor),)


def _received(duplicate):
    return duplicate.detach()


def _pipe(theirs, ours):
    read, write = os.pipe()
    kept, given = (read, write) if ours == "rb" else (write, read)
    theirs.callback(os.close, given)
    return os.fdopen(kept, ours), given


def _run(program, streams, cwd, *path):
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(write_through=True, line_buffering=True)
    os.chdir(cwd)
    sys.path[:] = path
    exec(program, {})
