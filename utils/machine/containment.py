"""Ending all that a process has started, however it or its owner ends.

On POSIX a keeper does that: a small process between the two, which runs none of the contained
code and so is never stuck in it. On Windows a job object does, which the owner holds.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from typing import Any, NoReturn

import psutil

PR_SET_CHILD_SUBREAPER = 36
PROCESS_ALL_ACCESS, EXTENDED_LIMITS, KILL_ON_JOB_CLOSE = 0x1FFFFF, 9, 0x2000


def under_keeper() -> None:
    """Go on in a child process, and leave this one as its keeper. No thread may be running."""
    if sys.platform == "win32":
        return
    if sys.platform == "linux":  # orphans then become the keeper's children, and can be found
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    owner = os.getppid()
    signal.signal(signal.SIGTERM, _end_everything)
    if not (child := os.fork()):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        return
    while os.getppid() == owner and not os.waitpid(child, os.WNOHANG)[0]:
        time.sleep(0.1)
    _end_everything()


def _end_everything(*_: object) -> NoReturn:
    for _round in range(100):  # a process may start another while it is being ended
        alive = False
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.status() != psutil.STATUS_ZOMBIE:
                    process.kill()
                    alive = True
        if not alive:
            break
        time.sleep(0.005)
    os.killpg(0, signal.SIGKILL)
    raise SystemExit


class Container:
    """The owner's hold on a process that has called `under_keeper`, and on all that it starts."""

    def __init__(self, process: subprocess.Popen[Any]) -> None:
        self.process, self._job = process, None

    def take_in(self, pid: int) -> None:
        """Put the interpreter in a job. In a Windows venv, the process started only launches it."""
        if sys.platform == "win32":
            windows, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
            windows.CreateJobObjectW.restype = windows.OpenProcess.restype = handle
            limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
            limits[4] = KILL_ON_JOB_CLOSE
            self._job = job = handle(windows.CreateJobObjectW(None, None))
            process = handle(windows.OpenProcess(PROCESS_ALL_ACCESS, False, pid))
            windows.SetInformationJobObject(job, EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            windows.AssignProcessToJobObject(job, process)
            windows.CloseHandle(process)

    def end(self) -> None:
        """End everything. It is safe to call this again."""
        if sys.platform == "win32" and (job := vars(self).pop("_job", None)):
            ctypes.WinDLL("kernel32").CloseHandle(job)
        self.process.terminate()
