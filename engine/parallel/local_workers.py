"""Worker processes on this machine that keep their state from one call to the next."""

import contextlib
import os
import pickle
import sys

from ...utils.machine.processes import read_message, start_python, take_pipes, write_message
from ...utils.user_code.files import imported_sources
from .calls import Responder, WorkerLost, compile_ahead, import_players


class LocalWorker:
    """A fresh interpreter, which never re-runs the user's script and never outlives its parent."""

    def __init__(self, spin: bool = False, trains: bool = False) -> None:
        """A worker that `trains` loads what training needs while its parent is getting ready."""
        self.spin, self.trains = spin, trains
        self._start()

    def _start(self) -> None:
        program = f"from {__name__} import serve; serve({os.getpid()}, {self.trains})"
        self.process = start_python(program, sys.path)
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
                write_message(self._requests, pickle.dumps((imported_sources(), self.spin)))
            write_message(self._requests, message)

    def receive(self) -> bytes:
        try:
            return read_message(self._replies, self.spin)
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


def serve(parent: int, trains: bool) -> None:
    """Answer the parent's calls until it closes the pipe. This is all that a local worker does."""
    requests, replies = take_pipes(parent)
    with contextlib.suppress(EOFError, BrokenPipeError):
        if trains:
            import_players()
            compile_ahead()
        sources, spin = pickle.loads(read_message(requests))
        responder = Responder(sources)
        while True:
            write_message(replies, responder.handle(read_message(requests, spin)))
    os._exit(0)
