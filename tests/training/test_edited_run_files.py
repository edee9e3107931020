"""A run's metrics.csv and config.toml, after a user has been in them."""

from pathlib import Path

import pytest
from helpers import timeless
from setups import QUICK, QUICK_FLAGS

from pongbox.training import train


def trimmed(lines):
    return [line.rstrip(",") for line in lines]


def with_semicolons(lines):
    return [line.replace(",", ";").replace(".", ",") for line in lines]


EDITS = {
    "a column name": lambda lines: [lines[0] + ",notes", *lines[1:]],
    "a note": lambda lines: [lines[0] + ",notes", lines[1] + ",mine", *lines[2:]],
    "averages": lambda lines: [*lines, "", "mine,=AVERAGE(B2:B5)"],
    "a sum": lambda lines: [*lines, "10,mine"],
    "a mean": lambda lines: [*lines, "2.5,mine"],
    "a title": lambda lines: ["mine", *lines],
    "sorted": lambda lines: [lines[0], *lines[:0:-1]],
    "trimmed": trimmed,
    "semicolons": with_semicolons,
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.slow
def test_no_row_is_lost(cli, edit):
    whole, run = (train(epochs=epochs, **QUICK) for epochs in (11, 4))
    file = run.path / "metrics.csv"
    file.write_text(text := "\r\n".join(EDITS[edit](file.read_text().splitlines())), "utf-8-sig")
    assert cli("report", run.path, "--out", "figure.svg").status == 0
    train(resume=run.path, epochs=11, quiet=True)
    rows = [{k: v for k, v in row.items() if k != "notes"} for row in timeless(run.path)]
    assert rows == timeless(whole.path)
    assert file.read_text().count("mine") == text.count("mine")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("lr = 0.008", "lr = 0.001"),
        ("seed = 0", "seed = 7"),
        ("speed_up = 1.15", "speed_up = 1.3"),
        ("every = 5\nuniform", "every = 3\nuniform"),
        ('player = "ac"', 'player = "ac"\nfrozen = true'),
    ],
)
def test_a_resume_refuses_an_edited_config_and_a_fork_takes_it(cli, old, new):
    file = train("ac:preset=plain", "league", epochs=1, out="run", **QUICK).path / "config.toml"
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))
    refused = cli("train", "--resume", "run", "--epochs", 2, "--workers", 1)
    assert (refused.status, "config.toml" in refused.err, "--fork run" in refused.err) == (
        2,
        True,
        True,
    )
    assert new in (train(fork="run", epochs=2).path / "config.toml").read_text()


@pytest.mark.parametrize(
    "edit",
    [
        ('"ac"', '"imitate:teacher=m.py"'),
        ('"ac"', '"ac"\nreward = "m.py"'),
        ("pool = []", 'pool = ["m.py"]'),
    ],
)
def test_an_edit_that_names_code_needs_the_file_to_be_named(cli, edit):
    file = train("ac", "league", epochs=1, out="run", **QUICK).path / "config.toml"
    Path("m.py").write_text("open('ran', 'w')")
    file.write_text(file.read_text().replace(*edit))
    for way in ("--resume", "--fork"):
        assert "--code m.py" in cli("train", way, "run", "--workers", 1).err
    assert not Path("ran").exists()


def test_a_full_disk_before_the_first_save_leaves_the_name_free(cli, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    words = "train", "--out", "run", "--epochs", 1, *QUICK_FLAGS
    with monkeypatch.context() as patch:
        patch.setattr("pongbox.utils.storage.tensor_file.save_file", lambda *a, **k: full())
        failed = cli(*words)
    assert (failed.status, "Nothing was saved" in failed.err, "--resume" in failed.err) == (
        1,
        True,
        False,
    )
    assert cli(*words).status == 0


def test_quiet_still_tells_of_a_damaged_epoch(cli, small_run):
    (small_run / "epoch_000004/left.safetensors").write_bytes(b"")
    assert "Falling back" in cli("train", "--resume", small_run, "--quiet", "--workers", 1).err
