"""A class as students really hand one in. Each entry plays as it does for its author."""

import contextlib
import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import command
from setups import QUICK, ROOT

import pongbox
from pongbox.players.store.specs import Spec
from pongbox.utils.seeds import derive

POINTS = 6
CHASES = "def choose(obs):\n    return 1 if obs[1] + {} < obs[4] else 2\n"
ACT = CHASES.replace("choose", "act")
REMEMBERS = """
before = None
def act(obs):
    global before
    step = 0.0 if before is None else obs[1] - before
    before = obs[1]
    return 1 if obs[1] + 3 * step < obs[4] else 2
"""
# No short probe finds this memory, which is used only once the ball is fast.
REMEMBERS_LATE = """
import helper
def act(obs):
    lead = 6 * (obs[1] - helper.last) if abs(obs[2]) > 0.3 else 0
    helper.last = obs[1]
    return 1 if obs[1] + lead < obs[4] else 2
"""
NETWORK = """
import pickle, torch
torch.set_default_dtype(torch.float64)
brain = pickle.load(open("brain.pkl", "rb"))
def act(obs):
    return brain(torch.as_tensor(obs).double()).argmax(-1).numpy()
"""
BRAIN = """
import torch
class Brain:
    def __call__(self, obs):
        gap = obs[..., 1] - obs[..., 4]
        return torch.stack([0 * gap, -gap, gap], -1)
"""
CLASS = """
import numpy as np
from pongbox.players import Player, Policy
class Moves(Policy):
    def decide(self, obs, turn):
        import helper
        return np.where(turn.noise < 0.1, 0, [helper.choose(row) for row in obs])
class Mine(Player):
    def policy(self, sample=False):
        return Moves(self.settings.frameskip, self.view)
"""
FILES = {
    "amy.py": ACT.format(0),
    "test_amy.py": "import amy\nassert amy.act([0] * 8) == 1\n",
    "_bob.py": '"""I took the idea\nfrom amy."""\nprint("hello")\n' + REMEMBERS,
    "random.py": "import random\ndef act(obs):\n    print('thinking')\n"
    "    return random.randrange(3)\n",
    "cy/main.py": "def act(obs):\n    import helper\n    return helper.choose(obs)\n",
    "cy/helper.py": CHASES.format(0.05),
    "cy/try_it.py": "from main import act\nwhile True:\n    act([0] * 8)\n",
    "cy/training.ipynb": "{}",
    "dee/main.py": REMEMBERS_LATE,
    "dee/helper.py": "last = 0.0\n",
    "eve/agent.py": "import os\nimport numpy as np\nos.chdir('data')\n"
    "from parts.brain import pick\n"
    "def act(obs):\n    return pick(obs @ np.load('w.npy'))\n",
    "eve/parts/__init__.py": "",
    "eve/parts/brain.py": "def pick(scores):\n    return scores.argmax(-1)\n",
    "fay/main.py": NETWORK,
    "fay/helper.py": BRAIN,
    "gus/mine.py": CLASS,
    "gus/helper.py": CHASES.format(-0.05),
    "monday/hal.py": ACT.format(0.02),
    "monday/ivy_net.py": (ROOT / "examples/custom_loss.py").read_text(),
}
BROKEN = {
    "jo.py": (ACT.format(0) + "exit()\n", "SystemExit"),
    "kim.py": ("name = input()\n" + ACT.format(0), "EOFError"),
    "lee.py": ("def action(obs):\n    return 0\n", "no function act(obs)"),
    "max.py.txt": (ACT.format(0), "should end in .py"),
    "ned.ipynb": ("{}", "into a .py file"),
    "oli/weights.pt": ("", "Hand in a .py file"),
    "pat.zip": ("junk", "cannot be unpacked"),
    "monday/quin.py": ("def act(obs)\n", "SyntaxError"),
}
# Each entry, with its folder and the spec by which its author tries it there.
ENTRIES = {
    "amy.py": (".", "amy.py"),
    "_bob.py": (".", "_bob.py"),
    "random.py": (".", "random.py"),
    "cy/main.py": ("cy", "main.py"),
    "dee/main.py": ("dee", "main.py"),
    "eve/agent.py": ("eve", "agent.py"),
    "fay/main.py": ("fay", "main.py"),
    "gus/mine.py": ("gus", "mine.py"),
    "monday/hal.py": ("monday", "hal.py"),
    "monday/ivy.safetensors": ("monday", "ivy.safetensors:code=ivy_net.py"),
    "rae.zip/rae/main.py": ("cy", "main.py"),
}


def write(folder, files):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    top = tmp_path_factory.mktemp("teacher") / "class"
    write(top, FILES | {name: text for name, (text, _) in BROKEN.items()})
    (top / "eve/data").mkdir()
    np.save(top / "eve/data/w.npy", np.outer([0, 1, 0, 0, -1, 0, 0, 0], [0, -1, 1]))
    (top / "fay/brain.pkl").write_bytes(b"chelper\nBrain\n)R.")
    run = pongbox.train(f"{top}/monday/ivy_net.py", epochs=1, out=top.parent / "run", **QUICK)
    shutil.copy(run.path / "epoch_000001/left.safetensors", top / "monday/ivy.safetensors")
    with zipfile.ZipFile(top / "rae.zip", "w") as archive:
        for name in ("main.py", "helper.py"):
            archive.write(top / "cy" / name, f"rae/{name}")
        archive.writestr("__MACOSX/rae/._main.py", "junk")
    return top


@pytest.fixture(scope="module")
def done(folder):
    words = "tournament", "class", "tracker", "--points", POINTS, "--json", "--csv", "out.csv"
    words += "--workers", 1
    return subprocess.run(command(*words), cwd=folder.parent, capture_output=True, text=True)


@pytest.mark.slow
def test_everything_is_ranked_or_a_part_or_left_out_with_a_reason(folder, done):
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    result = json.loads(done.stdout)
    assert {*result["players"]} == {"tracker", *(f"class/{name}" for name in ENTRIES)}
    reasons = {
        f"class/{name}".removesuffix("/weights.pt"): why for name, (_, why) in BROKEN.items()
    }
    assert result["failed"].keys() == reasons.keys()
    assert all(why in result["failed"][name] for name, why in reasons.items()), result["failed"]
    told = [Path(name) for name in (*result["players"], *result["parts"], *result["failed"])]
    for file in (*FILES, "eve/data/w.npy", "fay/brain.pkl", "rae.zip/rae/helper.py"):
        assert any(Path("class", file).is_relative_to(name) for name in told), file
    assert result["parts"]["class/test_amy.py"] == "class/amy.py"
    assert result["parts"]["class/monday/ivy_net.py"] == "class/monday/ivy.safetensors"
    assert result["printed"] == {
        "class/_bob.py": ["hello"],
        "class/random.py": ["thinking"] * 5 + ["…"],
    }
    assert "thinking" not in done.stderr
    assert [*folder.parent.rglob("out.csv")] == [folder.parent / "out.csv"]


@pytest.fixture
def _same_dtype_afterwards():
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.slow
@pytest.mark.usefixtures("_same_dtype_afterwards")
@pytest.mark.parametrize("name", ENTRIES)
def test_each_entry_has_the_result_that_it_has_for_its_author(folder, done, name):
    (pair,) = (
        row
        for row in json.loads(done.stdout)["pairs"]
        if (row["player"], row["opponent"]) == (f"class/{name}", "tracker")
    )
    home, spec = ENTRIES[name]
    seed = derive(0, f"class/{name}", "tracker")
    with contextlib.chdir(folder / home):
        alone = pongbox.match(spec, "tracker", points=POINTS, seed=seed)
    assert (pair["wins"], pair["losses"]) == (alone.wins, alone.losses)


LATE_TWIN = """
import numpy as np
def act(obs):
    now, before = obs[:, 1], obs[:, 0]
    lead = np.where(abs(now[:, 2]) > 0.3, 6 * (now[:, 1] - before[:, 1]), 0)
    return 2 - (now[:, 1] + lead < now[:, 4])
"""


@pytest.mark.slow
def test_a_memory_that_is_used_only_late_in_a_point_is_each_games_own():
    write(".", {"main.py": REMEMBERS_LATE, "helper.py": "last = 0.0\n", "twin.py": LATE_TWIN})
    own, twin = (
        pongbox.match(one, "tracker", points=150) for one in ("main.py", "twin.py:stack=2")
    )
    assert own == twin


PICKLES_ITS_CLASS = """
import pickle
class Brain:
    move = 1
brain = pickle.loads(b"c__main__\\nBrain\\n)R.")
print("loaded \\u2713")
def act(obs):
    return brain.move
"""


@pytest.mark.slow
def test_files_as_any_system_writes_them_enter_and_a_bad_one_is_listed(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    long_sum = "W = " + " + ".join(["0.1"] * 1200) + "\n" + ACT.format(0)
    in_teachers = f"import os\nassert os.getpid() != {os.getpid()}\n" + ACT.format(0)
    write("class", {"a.py": PICKLES_ITS_CLASS, "b.py": long_sum, "Cy; Di/main.py": in_teachers})
    with zipfile.ZipFile("class/windows.zip", "w") as archive:
        archive.writestr("eve\\main.py", "from helper import choose as act\n")
        archive.writestr("eve\\helper.py", CHASES.format(0))
    with zipfile.ZipFile("class/mac.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zoXX.py", ACT.format(0) + "#" + "".join(map(str, range(3000))))
    data = Path("class/mac.zip").read_bytes()
    Path("class/mac.zip").write_bytes(data.replace(b"zoXX", "zoë".encode()))
    Path("class/damaged.zip").write_bytes(data[:40] + b"\xff" * 20 + data[60:])
    result = pongbox.tournament(["class", "tracker"], points=2)
    entered = "a.py", "b.py", "Cy; Di/main.py", "windows.zip/eve/main.py", "mac.zip/zoë.py"
    assert {*result.names} == {"tracker", *(str(Path("class", name)) for name in entered)}
    assert [*result.failed] == [str(Path("class/damaged.zip"))]
    assert [*result.printed.values()] == [["loaded ✓"]]


def test_a_path_with_a_drive_or_a_semicolon_is_one_path():
    assert Spec.within_spec(r"C:\runs\a;epoch=10;side=left") == Spec(
        r"C:\runs\a", {"epoch": "10", "side": "left"}
    )
    assert Spec.within_spec("a;b/run:epoch=10") == Spec("a;b/run", {"epoch": "10"})
