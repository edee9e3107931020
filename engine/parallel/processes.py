"""Worker processes on this machine that keep their state from one call to the next."""

import contextlib
import os
import pickle
import select
import subprocess
import sys
import threading
import time
from typing import IO

import psutil

from ...utils.user_code import imported_sources
from .calls import Responder, WorkerLost, compile_ahead, import_players

SPIN_SECONDS = 0.003
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little"))
    pipe.write(message)
    pipe.flush()


def _read(pipe: IO[bytes], spin: bool) -> bytes:
    """Read a message.

    Waking a sleeping process can cost a tenth of a round, so first poll briefly.
    """
    if spin and hasattr(select, "poll"):
        deadline = time.perf_counter() + SPIN_SECONDS
        poller = select.poll()  # `select.select` fails once over 1,024 files are open
        poller.register(pipe, select.POLLIN)
        while not poller.poll(0) and time.perf_counter() < deadline:
            os.sched_yield()
    header = pipe.read(8)
    message = pipe.read(size := int.from_bytes(header, "little"))
    if len(header) < 8 or len(message) < size:
        raise EOFError
    return message


class LocalWorker:
    """A fresh interpreter, which never re-runs the user's script and never outlives its parent."""

    def __init__(self, spin: bool = False, trains: bool = False) -> None:
        """A worker that `trains` loads what training needs while its parent is getting ready."""
        self.spin, self.trains = spin, trains
        self._start()

    def _start(self) -> None:
        program = f"from {__name__} import serve; serve({os.getpid()}, {self.trains})"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | ONE_THREAD
            | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)},
            # Ctrl-C is for the parent, which finishes its epoch: on POSIX, and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, self.process.stdout
        self._greeted = False
        if sys.platform == "linux":
            import fcntl

            for pipe in (self._requests, self._replies):
                with contextlib.suppress(OSError):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)

    def send(self, message: bytes) -> None:
        with contextlib.suppress(OSError):  # `receive` reports the loss
            if not self._greeted:
                self._greeted = True
                _write(self._requests, pickle.dumps((imported_sources(), self.spin)))
            _write(self._requests, message)

    def receive(self) -> bytes:
        try:
            return _read(self._replies, self.spin)
        except (EOFError, OSError):
            raise WorkerLost from None

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()


def exit_with(parent: int) -> None:
    """Have this process end when that one does, however it ends."""
    threading.Thread(target=_follow, args=[parent], daemon=True).start()


def _follow(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def serve(parent: int, trains: bool) -> None:
    """Answer the parent's calls until it closes the pipe. This is all that a local worker does."""
    exit_with(parent)
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a player that prints must not write into the replies
    with contextlib.suppress(EOFError, BrokenPipeError):
        if trains:
            import_players()
            compile_ahead()
        sources, spin = pickle.loads(_read(requests, False))
        responder = Responder(sources)
        while True:
            _write(replies, responder.handle(_read(requests, spin)))
    os._exit(0)
