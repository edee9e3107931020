"""Worker processes on this machine, and the host that runs inside any worker."""

import contextlib
import os
import pickle
import select
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import IO, Any, Protocol

import cloudpickle

from ..utils.errors import RunFailed, UserError
from ..utils.user_code import Source, import_source, imported_sources

RETRIES = 3
SPIN_SECONDS = 0.003


class WorkerLost(Exception):
    """A worker died, or was restarted and has lost what it held."""


class Worker(Protocol):
    def send(self, message: bytes) -> None: ...

    def receive(self) -> bytes:
        """The reply to the last message. Raises WorkerLost."""
        ...

    def restart(self) -> None: ...

    def close(self) -> None: ...


def _dumps(value: Any) -> bytes:
    """Plain pickle is several times faster, but cannot send a lambda or a notebook's classes."""
    with contextlib.suppress(AttributeError, TypeError, pickle.PicklingError):
        if b"__main__" not in (data := pickle.dumps(value, pickle.HIGHEST_PROTOCOL)):
            return data
    return cloudpickle.dumps(value)


def request(function: Callable[..., Any], *args: Any) -> bytes:
    """A message that has a worker call `function(held, *args)`; `held` is a dict that it keeps."""
    try:
        return _dumps((function, args))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(f"A player cannot be sent to workers: {error}. Use --workers 1.") from error


def result(reply: bytes) -> tuple[Any, float]:
    """What the call returned, and its seconds of compiling and importing. Raises what it raised."""
    failed, value, compiling = pickle.loads(reply)
    if failed:
        raise value
    return value, compiling


class Host:
    """Runs the calls that a worker is sent, each on one thread."""

    def __init__(self, sources: list[Source]) -> None:
        from ..utils.jit import compile_clock
        from ..utils.machine import one_thread, reuse_freed_memory

        reuse_freed_memory()
        for source in sources:
            import_source(source)
        self.held: dict[str, Any] = {}
        self._stack = contextlib.ExitStack()
        self._clock = self._stack.enter_context(compile_clock())
        self._stack.enter_context(one_thread())

    def handle(self, message: bytes) -> bytes:
        before = self._clock.seconds
        try:
            started, modules = time.perf_counter(), len(sys.modules)
            function, args = pickle.loads(message)
            if len(sys.modules) > modules:
                before = self._clock.seconds - (time.perf_counter() - started)  # start-up too
                if torch := sys.modules.get("torch"):
                    torch.set_num_threads(1)
            outcome = False, function(self.held, *args)
        except Exception as error:
            outcome = True, _portable(error)
        return _dumps((*outcome, self._clock.seconds - before))


def _portable(error: Exception) -> Exception:
    error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)))
    try:
        return pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RunFailed(f"{type(error).__name__} in a worker: {error}")


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little"))
    pipe.write(message)
    pipe.flush()


def _read(pipe: IO[bytes], spin: bool) -> bytes:
    """Waking a sleeping process can cost as much as a tenth of a round, so first poll briefly."""
    if spin and os.name == "posix":
        deadline = time.perf_counter() + SPIN_SECONDS
        while not select.select([pipe], [], [], 0)[0] and time.perf_counter() < deadline:
            os.sched_yield()
    header = pipe.read(8)
    message = pipe.read(size := int.from_bytes(header, "little"))
    if len(header) < 8 or len(message) < size:
        raise EOFError
    return message


class LocalWorker:
    """A fresh interpreter, which never re-runs the user's script and never outlives its parent."""

    def __init__(self, spin: bool = False) -> None:
        self.spin = spin
        self._start()

    def _start(self) -> None:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({os.getpid()})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent, which finishes its epoch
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


def _follow(parent: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def serve(parent: int) -> None:
    """A local worker's whole life."""
    threading.Thread(target=_follow, args=[parent], daemon=True).start()
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a player that prints must not write into the replies
    with contextlib.suppress(EOFError, BrokenPipeError):
        sources, spin = pickle.loads(_read(requests, False))
        host = Host(sources)
        while True:
            _write(replies, host.handle(_read(requests, spin)))
    os._exit(0)
