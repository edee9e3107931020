"""TensorBoard, Jupyter, and an installed wheel."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import nbclient
import nbformat
import pytest
from helpers import run_ok
from setups import QUICK, QUICK_FLAGS, ROOT
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pongbox.training import train

pytestmark = pytest.mark.slow


def test_tensorboard_curves_have_no_doubled_steps():
    run = train(epochs=5, save_every=2, tensorboard=True, **QUICK)
    shutil.rmtree(run.path / "epoch_000005")  # as if it had been killed after logging epoch 5
    run = train(resume=run.path, epochs=7)
    events = EventAccumulator(str(run.path / "tensorboard")).Reload()
    logged = events.Scalars("left/entropy")
    assert [event.step for event in logged] == [1, 2, 3, 4, 5, 6, 7]
    assert [e.value for e in logged] == pytest.approx([row["left_entropy"] for row in run.metrics])
    assert b"frameskip = 4" in events.Tensors("settings/text_summary")[0].tensor_proto.string_val[0]


CELLS = [
    """
import os, signal, torch
from pongbox.players import ActorCritic
from pongbox.training import train

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 4)
    def forward(self, obs):
        return self.layer(obs)

def interrupt(row):
    if row["epoch"] == 2:
        os.kill(os.getpid(), signal.SIGINT)

run = train(ActorCritic(model=Net()), games=16, frames_per_epoch=1000, on_epoch=interrupt)
assert run.interrupted and (run.path / f"epoch_{run.epochs:06d}").is_dir()
""",
    "train(ActorCritic(model=Net()), resume=run.path, epochs=5, gifs=False, workers=2)",
]


def test_training_in_a_real_jupyter_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=200)
    page = notebook.cells[1].outputs[-1]["data"]["text/html"]
    assert "epoch 5" in page
    assert "data:image/gif;base64,R0lGOD" in page


def test_the_example_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=200)
    shown = [cell.outputs[-1]["data"] for cell in notebook.cells if cell.cell_type == "code"]
    run, curve, match, table, heat_map, gif, runs = shown
    assert all("image/gif" in one["text/html"] for one in (run, gif))
    assert all("image/png" in one for one in (curve, heat_map))
    assert all("<table>" in one["text/html"] for one in (match, table, runs))
    assert "ac won" in match["text/plain"]


READ_ONLY_RUN = """
import sys
# Leave out the editable install, so that only the installed copy can be found.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder)]
sys.path[:] = [entry for entry in sys.path if "editable" not in entry]
import models, utils
from pongbox import cli
assert cli.__file__.startswith(sys.argv[1]), cli.__file__
cli.main(sys.argv[2:])
"""


def test_a_wheel_from_a_git_url_runs_anywhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(
            ".*", "saves", "node_modules", "build", "*.egg-info", "__pycache__"
        ),
    )
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for args in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run_ok(["git", *args], cwd=source)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    run_ok([*pip, "wheel", *offline, "-w", tmp_path, f"git+{source.as_uri()}"])
    (wheel,) = tmp_path.glob("pongbox-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert all(name.startswith("pongbox") for name in names)
    assert {
        "pongbox/players/champion.safetensors",
        "pongbox/players/master.safetensors",
        "pongbox/players/grandmaster.safetensors",
        "pongbox/arena/reports/page.html",
        "pongbox/viewer/web/source/style.css",
        "pongbox/viewer/web/source/engine/game.js",
        "pongbox/training/py.typed",
    } <= set(names)
    run_ok([*pip, "install", *offline, "--no-compile", "--target", site, wheel])

    # Nowhere to cache, even for root: a file stands where each cache folder would go.
    for package in filter(Path.is_dir, (site / "pongbox").iterdir()):
        (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    Path("utils.py").touch()
    Path("models").mkdir()
    env = os.environ | {
        "PYTHONPATH": str(site),
        "HOME": str(tmp_path / "home"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
    }
    env.pop("NUMBA_CACHE_DIR", None)
    installed = [sys.executable, "-c", READ_ONLY_RUN, site]
    assert run_ok([site / "bin/pongbox", "--version"], env=env).startswith("pongbox 0.")
    run_ok([*installed, "train", "--epochs", "1", *map(str, QUICK_FLAGS)], env=env)
    assert Path("saves/ac_vs_tracker-0/epoch_000001/left.safetensors").exists()
