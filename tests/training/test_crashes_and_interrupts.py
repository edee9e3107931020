"""Crashes, interrupts and damaged files."""

import errno
import itertools
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, edit_header, spawn, timeless, wait_until
from safetensors.numpy import load_file, save_file
from setups import QUICK, QUICK_FLAGS, SMALL

from pongbox.training import train
from pongbox.utils.errors import RunFailed
from pongbox.utils.storage.run_folder import RunFolder
from pongbox.utils.storage.tensor_file import read_tree, write_tree

SETUP = {"left": SMALL["dqn"], "right": "ac", "save_every": 1, **QUICK}


def at_each_write(monkeypatch, act):
    """Call `act` before every sync and rename."""
    for owner, name in ((os, "fsync"), (Path, "replace")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, real=real: act() or real(*args))


@pytest.mark.slow
def test_a_kill_at_each_write_leaves_a_whole_epoch(monkeypatch):
    whole, run, copies = train(epochs=3, **SETUP).path, train(epochs=1, **SETUP).path, []
    with monkeypatch.context() as patch:  # a copy of the folder is what a kill would leave
        at_each_write(patch, lambda: copies.append(shutil.copytree(run, f"killed-{len(copies)}")))
        train(resume=run, epochs=2)
    assert len(copies) >= 8
    for copy in copies:
        train(resume=copy, epochs=3, quiet=True)
        assert_same_run(whole, copy, 3)
        assert not list(Path(copy).glob(".partial*"))


@pytest.mark.slow
def test_a_full_disk_at_each_write_loses_nothing(monkeypatch):
    whole, start = train(epochs=3, **SETUP).path, train(epochs=1, **SETUP).path
    for failing in range(8):
        run, calls = shutil.copytree(start, f"full-{failing}"), itertools.count()

        def fail(calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(RunFailed, match=r"No space.*--resume"):
            at_each_write(patch, fail)
            train(resume=run, epochs=2, quiet=True)
        train(resume=run, epochs=3, quiet=True)
        assert_same_run(whole, run, 3)


def test_a_metrics_line_cut_short_is_dropped(small_run):
    with (small_run / "metrics.csv").open("a") as file:
        file.write("5,1234,5")
    train(resume=small_run, epochs=6)
    assert [row["epoch"] for row in timeless(small_run)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_checkpoint_and_the_command_that_resumes(cli, number):
    with spawn(
        "train", "--out", "my run", "--epochs", "1e9", "--save-every", "1e9", *QUICK_FLAGS
    ) as process:
        wait_until(lambda: timeless("my run"))
        second = cli("train", "--resume", "my run", "--workers", 1)
        process.send_signal(number)
        err = process.communicate(timeout=60)[1]
    assert (second.status, "another process" in second.err) == (2, True)
    assert "pongbox train --resume 'my run'" in err
    assert "Traceback" not in err
    assert RunFolder(Path("my run")).epochs() == [0, len(timeless("my run"))]


@pytest.mark.slow
def test_a_second_interrupt_exits_at_once():
    with spawn("train", "--out", "run", *QUICK_FLAGS, "--frames-per-epoch", "1e12") as process:
        wait_until(Path("run/epoch_000000").exists)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: "Ctrl-C again" in process.stderr.readline())
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=20)[1]
    assert process.returncode == -signal.SIGINT
    assert "Traceback" not in err


@pytest.mark.slow
def test_runs_started_together_get_their_own_folders():
    args = "train", "--epochs", 1, "--json", *QUICK_FLAGS
    with spawn(*args) as first, spawn(*args) as second:
        runs = {json.loads(one.communicate(timeout=120)[0])["run"] for one in (first, second)}
    assert runs == {"saves/ac_vs_tracker-0", "saves/ac_vs_tracker-1"}


def test_a_run_is_never_overwritten(cli, small_run):
    before = timeless(small_run)
    assert cli("train", "--out", small_run, *QUICK_FLAGS).status == 2
    assert timeless(small_run) == before


@pytest.mark.parametrize("spec", ["ac:lr=1e30", "es:population=4,trials=1,lr=1e38,weight_decay=1"])
def test_nan_stops_the_run_and_nothing_bad_is_saved(cli, spec):
    failed = cli(
        "train",
        "--left",
        "tracker",
        "--right",
        spec,
        "--out",
        "run",
        "--save-every",
        1,
        *QUICK_FLAGS,
    )
    assert failed.status == 1
    assert "right player" in failed.err
    assert f"last good epoch that was saved is {RunFolder(Path('run')).epochs()[-1]}" in failed.err
    for file in Path("run").glob("epoch_*/right.safetensors"):
        assert all(np.isfinite(array).all() for array in load_file(file).values())


DAMAGE = {
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-40]),
    "empty": lambda file: file.write_bytes(b""),
    "missing": Path.unlink,
    "foreign": lambda file: save_file({"x": np.zeros(3)}, file),
    "pickle": lambda file: file.write_bytes(b"\x80\x04K\x01."),
    "absurd": lambda file: file.write_bytes((2**60).to_bytes(8, "little") + b"{}"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_is_a_clear_error_and_resume_falls_back(cli, small_run, kind):
    whole = shutil.copytree(small_run, "whole")
    DAMAGE[kind](small_run / "epoch_000004/left.safetensors")
    refused = cli("match", small_run, "tracker")
    assert (refused.status, "left.safetensors" in refused.err) == (2, True)
    assert "Falling back to epoch 2" in cli("train", "--resume", small_run, "--workers", 1).err
    assert_same_run(whole, small_run, 4)
    assert (small_run / "damaged_epoch_000004/right.safetensors").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format=4), "Upgrade pongbox"),
        (lambda header: header.update(rules_version=2), "Upgrade pongbox"),
        (lambda header: header["settings"].update(hidden=[10**9]), "hidden"),
        (lambda header: header["settings"].update(hidden=[512, 512]), "does not fit"),
        (lambda header: header["state"].update(network=1), "does not fit"),
        (lambda header: header.pop("state"), "damaged"),
    ],
)
def test_a_header_that_cannot_be_trusted(cli, small_run, change, message):
    edit_header(small_run / "epoch_000004/left.safetensors", change)
    refused = cli("match", small_run, "tracker")
    assert (refused.status, message in refused.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
def test_files_keep_transposed_arrays_and_respect_the_umask(tmp_path):
    matrix, file = np.arange(6).reshape(2, 3).T, tmp_path / "tree.safetensors"
    previous = os.umask(0o022)
    write_tree(file, "test", {"deep": [{"matrix": matrix}]})
    os.umask(previous)
    np.testing.assert_array_equal(read_tree(file, "test")["deep"][0]["matrix"], matrix)
    assert stat.S_IMODE(file.stat().st_mode) == 0o644


TOLD_TO_END = """
import os, signal, pongbox
def stop(row):
    if row["epoch"] == 2:
        os.kill(os.getpid(), signal.SIGTERM)
pongbox.train("sarsa", epochs=50, games=8, frames_per_epoch=99, gifs=False, eval_every=0,
              save_every=99, on_epoch=stop, out="run")
"""


@pytest.mark.slow
def test_sigterm_ends_a_script_once_its_run_is_saved():
    done = subprocess.run([sys.executable, "-c", TOLD_TO_END], capture_output=True)
    assert done.returncode == -signal.SIGTERM
    assert RunFolder(Path("run")).epochs() == [0, 2]
