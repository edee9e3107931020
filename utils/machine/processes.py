"""Starting a fresh interpreter, and exchanging messages with it. Nothing heavy is imported here."""

import contextlib
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from typing import IO, Any

import psutil

SPIN_SECONDS = 0.003
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def start_python(program: str, path: Iterable[str], **options: Any) -> subprocess.Popen[Any]:
    """Start an interpreter that never re-runs the user's script. It should call `take_pipes`."""
    places = [os.path.abspath(place) for place in path]  # noqa: PTH100
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", f"import sys; sys.path[:] = {places!a}; {program}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | ONE_THREAD | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
        # Ctrl-C is for the parent, which finishes its epoch: on POSIX, and on Windows.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    )


def take_pipes(parent: int) -> tuple[IO[bytes], IO[bytes]]:
    """Return the pipes from and to the parent, out of reach of `print`, `input` and `exit`."""
    exit_with(parent)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, replies


def write_message(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "little"))
    pipe.write(message)
    pipe.flush()


def read_message(pipe: IO[bytes], spin: bool = False) -> bytes:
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


def exit_with(parent: int) -> None:
    """Have this process end when that one does, however it ends."""
    threading.Thread(target=_follow, args=[parent], daemon=True).start()


def _follow(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)
