import gc
import json
import os
from pathlib import Path
from typing import NamedTuple

import forked_workers
import pytest
from hypothesis import settings
from setups import QUICK

from pongbox.cli import main
from pongbox.training import train
from pongbox.utils.machine.resources import one_thread

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # compiling and tracing make many objects, and few of them are garbage

LONGEST_FILES = ("test_workers.py", "test_same_game.py", "test_submissions.py", "test_screens.py")


def pytest_collection_modifyitems(items):
    """Start with the longest files, so that neither core is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


@pytest.fixture(autouse=True)
def _scratch_folder_and_no_display(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True, scope="session")
def _forked_workers():
    with forked_workers.in_place_of_new_interpreters():
        yield


@pytest.fixture(autouse=True, scope="session")
def _one_thread_and_no_wait_for_the_disk():
    """Tests run side by side, and none of them cuts the power."""
    with one_thread(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture
def no_study_figures(monkeypatch):
    """Leave out a study's PDF files and results.png, which are slow to draw."""
    for module in ("result_files", "sweep"):
        monkeypatch.setattr(f"pongbox.arena.studies.{module}.save_figure", lambda *args: None)


@pytest.fixture
def no_pictures(monkeypatch):
    """Leave out a report's pictures of what a player has learnt, which are most of its time."""
    monkeypatch.setattr("pongbox.arena.reports.page.pictures_of", lambda *args: [])


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command in this process."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory) -> Path:
    """A run in which ac has learnt to beat tracker, saved at epochs 0, 4, 8 and 12. Read only."""
    out = tmp_path_factory.mktemp("shared") / "trained"
    return train(out=out, epochs=12, save_every=4, eval_every=2, quiet=True).path


@pytest.fixture
def small_run():
    """ac against es, with saves at epochs 0, 2 and 4."""
    return train("ac", "es:population=8,trials=2", out="run", epochs=4, save_every=2, **QUICK).path
