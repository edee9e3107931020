import contextlib
import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from pongbox.players import Experience, Statistics
from pongbox.utils.storage.metrics_log import read_metrics
from pongbox.utils.storage.tensor_file import sealed


def timeless(run):
    rows = read_metrics(Path(run) / "metrics.csv")
    return [{k: v for k, v in row.items() if k not in ("seconds", "frames_per_s")} for row in rows]


def tensors(run, epoch):
    files = sorted((Path(run) / f"epoch_{epoch:06d}").glob("*.safetensors"))
    assert len(files) >= 3
    return {f"{file.name}/{k}": v for file in files for k, v in load_file(file).items()}


def assert_same_run(first, second, epoch):
    ours, theirs = tensors(first, epoch), tensors(second, epoch)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name], name)
    assert timeless(first) == timeless(second)
    assert len(timeless(first)) == epoch


def command(*args):
    return [sys.executable, "-m", "pongbox.cli", *map(str, args)]


@contextlib.contextmanager
def spawn(*args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(*args), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def run_ok(args, **options):
    done = subprocess.run(args, capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def experience(obs, actions, rewards, terminated, **others):
    """Experience from its main arrays, [time, games]."""
    shape, obs = np.shape(rewards), np.asarray(obs, np.float32)
    fields = {
        "truncated": np.zeros(shape, bool),
        "won": np.asarray(rewards) > 0,
        "live": np.ones(shape, bool),
        "chances": np.zeros(shape, np.float32),
        "owners": np.zeros(shape, np.int32),
        "opponents": np.zeros(shape, np.int32),
        "tickets": np.zeros(shape, np.uint64),
        "last_obs": np.zeros_like(obs[0]),
        "final_obs": obs[0, :0],
    }
    arrays = np.asarray(actions), np.asarray(rewards, np.float32), np.asarray(terminated, bool)
    return Experience(obs, *arrays, **(fields | others))


class Given:
    """Stands for the shards, with one rollout that the test has made."""

    def __init__(self, experience=None, scores=None):
        self.experience, self.index, self.notes = experience, 0, {}
        if scores is not None:
            self.statistics = Statistics.of_nothing(scores.shape[1])
            self.statistics.sums[:2] = scores

    def map(self, function, *args):
        return [function(self, *args)]

    def groups(self, most):
        return [self]


def edit_header(file, change, reseal=True):
    """Change a save's header and, with `reseal`, its checksum, as somebody crafting one would."""
    with safe_open(file, "numpy") as opened:
        header = json.loads(opened.metadata()["pongbox"])
    change(header)
    header = sealed(header) if reseal and "header_checksum" in header else header
    save_file(load_file(file), file, {"pongbox": json.dumps(header)})


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))
