"""All that an entry starts ends with it, however it or the tournament ends."""

import contextlib
import os
from pathlib import Path

import psutil
import pytest
from forked_workers import in_background
from helpers import wait_until

import pongbox

STARTS_HELPERS = """
import os, subprocess, sys, time
SLEEP = [sys.executable, "-c", "import time; time.sleep(100)"]
ORPHANS = f"import subprocess as s; print(s.Popen({{SLEEP!r}}, start_new_session=True).pid)"
def note(*pids):
    with open({note!r}, "a") as file:
        print(*pids, file=file)
def act(obs):
    if not os.path.exists(f"{{os.getpid()}}.started"):
        open(f"{{os.getpid()}}.started", "w").close()
        parent = subprocess.Popen([sys.executable, "-c", ORPHANS], stdout=subprocess.PIPE)
        note(os.getpid(), int(parent.stdout.readline()))
        parent.wait()
        if hasattr(os, "fork") and not (pid := os.fork()):
            note(os.getpid())
            time.sleep(100)
        {then}
    return 0
"""


def hand_in(then):
    Path("class").mkdir()
    note = Path("pids.txt").absolute()
    note.touch()
    Path("class/amy.py").write_text(STARTS_HELPERS.format(note=str(note), then=then))
    return lambda: [int(pid) for pid in note.read_text().split()]


def have_ended(pids):
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        ("pass", None),
        ("os._exit(1)", "crashed"),
        pytest.param("time.sleep(100)", "hung", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_nothing_outlives_an_entry(then, reason):
    started = hand_in(then)
    timeout = 0.3 if reason == "hung" and os.name == "posix" else 3
    result = pongbox.tournament(["class", "tracker", "random"], points=2, timeout=timeout)
    assert all(reason in text for text in result.failed.values())
    assert len(result.failed) == bool(reason)
    assert len(started()) >= 2
    wait_until(lambda: have_ended(started()), seconds=5)


@pytest.mark.slow
def test_nothing_outlives_a_tournament_that_is_killed_while_an_entry_is_busy():
    started = hand_in("sum(range(10**12))")
    with in_background("tournament", "class", "tracker", "--workers", 1, "--timeout", 60):
        wait_until(lambda: len(started()) >= 2)
    wait_until(lambda: have_ended(started()), seconds=10)
