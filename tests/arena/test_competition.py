"""A folder of students' entries makes one tournament."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, ROOT

import pongbox

TRACKS = """
def act(obs):
    gap = 128 * (obs[1] - obs[4])
    return 1 if gap < -2 else 2 * int(gap > 2)
"""
GOOD = {
    "one_row.py": TRACKS,
    "batch.py": "print('hello')\ndef act(obs):\n    return 1 + (obs[:, 1] > obs[:, 4])\n",
    "dice.py": "import random\ndef act(obs):\n    return random.randrange(3)\n",
}
LATE = """import os
os.calls = getattr(os, "calls", 0)
def act(obs):
    os.calls += 1  # all the copies in its process share this
    if os.calls > 8000:
        {}
    return 0
"""
BAD = {
    "hangs.py": ("def act(obs):\n    while True: pass\n", "hung"),
    "word.py": ("def act(obs):\n    return 'up'\n", "returned 'up'"),
    "seven.py": ("def act(obs):\n    return 7\n", "not 7"),
    "syntax.py": ("def act(obs)\n", "SyntaxError"),
    "late_crash.py": (LATE.format("os._exit(1)"), "crashed"),
    "late_error.py": (LATE.format("1 / 0"), "line 6"),
    "junk.safetensors": ("junk", "damaged"),
}


def write(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


@pytest.mark.slow
def test_failing_entries_are_named_and_the_others_finish(cli, trained):
    write("class", GOOD | {name: text for name, (text, _) in BAD.items()})
    write("class/cat", {})
    shutil.copy(trained / "epoch_000012/left.safetensors", "class/cat/right.safetensors")
    result = cli("tournament", "class", "--points", 60, "--timeout", 0.7, "--json").json
    assert result["failed"].keys() == {f"class/{name}" for name in BAD}
    for name, (_, reason) in BAD.items():
        assert reason in result["failed"][f"class/{name}"]
    assert max(result["ratings"], key=result["ratings"].get) == "class/cat"
    for name in BAD:
        Path("class", name).unlink()
    assert pongbox.tournament("class", points=60).pairs() == result["pairs"]


@pytest.mark.slow
def test_a_plain_function_plays_as_the_same_script_does_and_can_be_trained_against():
    write(".", {"mine.py": TRACKS})
    assert pongbox.match("mine.py", "predictor", points=40) == pongbox.match(
        "tracker", "predictor", points=40
    )
    run = pongbox.train("ac", "mine.py", epochs=1, **QUICK)
    assert pongbox.train(resume=run.path, epochs=2, code="mine.py").epochs == 2


@pytest.mark.slow
def test_students_keep_their_own_helpers_and_classes():
    for name, action in (("ann", 1), ("ben", 2)):
        files = {
            "moves.py": f"ACTION = {action}",
            "mine.py": "import moves\nact = lambda obs: moves.ACTION",
        }
        write(f"class/{name}", files)
    acts = [pongbox.load_policy(f"class/{n}/mine.py").act(np.zeros((1, 8))) for n in ("ann", "ben")]
    assert np.ravel(acts).tolist() == [1, 2]
    write("class/cy", {"learner.py": (ROOT / "examples/custom_loss.py").read_text()})
    run = pongbox.train("class/cy/learner.py", epochs=1, **QUICK)
    shutil.copy(run.path / "epoch_000001/left.safetensors", "class/cy")
    table = pongbox.tournament("class", points=10)
    assert sorted(table.names) == ["class/ann/mine.py", "class/ben/mine.py", "class/cy"]
    ticks = [label.get_text() for label in table.plot().axes[0].get_yticklabels()]
    assert ticks == table.ranking
