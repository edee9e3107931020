"""metrics.csv while a spreadsheet has it open, and after one has saved it."""

import csv
from pathlib import Path

import pytest
from helpers import timeless
from setups import QUICK

from pongbox.training import train
from pongbox.utils.storage.metrics_log import read_metrics

ROWS = [{"epoch": 1, "frames": 1_234_000, "lr": 0.008, "loss": -1.25, "rate": None, "time": 2.125}]


@pytest.mark.parametrize(
    "text",
    [
        'epoch,frames,lr,loss,rate,time\n1,1234000,"0,008","-1,25",,"2,125"\n',
        'epoch,frames,lr,loss,rate,time\n1,"1,234,000",0.008,-1.25,,2.125\n',
        "epoch;frames;lr;loss;rate;time\n1;1.234.000;0,008;-1,25;;2,125\n",
        "epoch;frames;lr;loss;rate;time\n1,0;1\u202f234\u202f000;8,00E-03;−1,25;#N/A;2,125\n",
        "epoch\tframes\tlr\tloss\trate\ttime\n1\t1,234,000\t0.8%\t-1.25\tNA\t2.125\n",
        ",epoch,frames,lr,loss,rate,time\n0,1.0,1234000.0,0.008,-1.25,NaN,2.125\n",
    ],
)
def test_every_way_of_writing_numbers_reads_the_same(text):
    Path("m.csv").write_text(text, encoding="utf-8")
    assert read_metrics(Path("m.csv")) == ROWS


def test_an_unclear_number_is_named():
    Path("m.csv").write_text('epoch,a,b,c\n1,0.5,"0,5","1,234"\n')
    with pytest.raises(ValueError, match="1,234 in row 1, under c"):
        read_metrics(Path("m.csv"))


@pytest.fixture
def locks(monkeypatch):
    """While this list has an entry, metrics.csv cannot be written, as on Windows."""
    held, plain_open, plain_replace = [], Path.open, Path.replace

    def check(path):
        if held and path.name == "metrics.csv":
            raise PermissionError(13, "Permission denied", str(path))

    def opened(path, mode="r", *args, **options):
        return ("r" in mode or not check(path)) and plain_open(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", opened)
    monkeypatch.setattr(Path, "replace", lambda path, to: check(to) or plain_replace(path, to))
    return held


@pytest.mark.parametrize("locked", [{2, 3}, {3, 4, 5}])
def test_training_goes_on_while_the_file_is_locked(locks, locked):
    def on_epoch(row):
        locks[:] = [True] * (row["epoch"] in locked)

    whole = train(epochs=7, **QUICK)
    run = train(epochs=5, on_epoch=on_epoch, **QUICK)
    assert timeless(run.path) == timeless(whole.path)[:5]
    train(resume=run.path, epochs=6, quiet=True)
    locks.clear()
    train(resume=run.path, epochs=7, quiet=True)
    assert timeless(run.path) == timeless(whole.path)
    assert [file.name for file in run.path.glob("*.csv")] == ["metrics.csv"]


def test_saving_an_old_copy_during_training_loses_nothing():
    copies = {}

    def on_epoch(row):
        copies[row["epoch"]] = list(csv.reader(Path("run/metrics.csv").read_text().splitlines()))
        if row["epoch"] == 4:
            lines = [";".join([*line, "mine"]).replace(".", ",") for line in copies[2]]
            Path("run/metrics.csv").write_text("\n".join(lines))

    rows = timeless(train(epochs=5, out="run", on_epoch=on_epoch, **QUICK).path)
    assert [row.pop("mine") for row in rows] == ["mine", None, None, None, None]
    assert rows == timeless(train(epochs=5, **QUICK).path)
