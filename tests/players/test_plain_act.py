"""A plain `act(obs)` and its helpers behave in every command as they do for their author."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_run, command
from setups import QUICK
from torch import nn

import pongbox
from pongbox.players import DQN, PPO, Imitate

REMEMBERS = """
before = None
def act(obs):
    global before
    step = 0.0 if before is None or obs[0] == 0 else obs[1] - before
    before = obs[1]
    return 1 if obs[1] + 3 * step < obs[4] else 2
"""
# The same player, with its memory where pongbox can see it.
STACKED = """
def act(obs):
    return 2 - (obs[:, 1, 1] + 3 * (obs[:, 1, 1] - obs[:, 0, 1]) < obs[:, 1, 4])
"""
TRACKER = "def move(obs):\n    return 1 if obs[1] < obs[4] else 2\n"
IDLER = "def move(obs):\n    return 0\n"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.slow
def test_an_act_that_remembers_plays_the_same_in_every_command():
    write({"mine.py": REMEMBERS, "twin.py": STACKED})
    specs = "mine.py", "twin.py:stack=2"
    first, second = (pongbox.match(spec, "tracker", points=30) for spec in specs)
    assert (first, first.win_rate > 0.5) == (second, True)
    first, second = (pongbox.record(spec, "tracker", points=10).actions for spec in specs)
    np.testing.assert_array_equal(first, second)
    first, second = (pongbox.train("ac", spec, epochs=2, **QUICK).left.weights for spec in specs)
    np.testing.assert_array_equal(first, second)


@pytest.mark.slow
def test_training_against_one_that_remembers_resumes_exactly_with_any_workers():
    write({"mine.py": REMEMBERS.replace(" or obs[0] == 0", "")})
    pongbox.train("ac", "mine.py", epochs=4, out="whole", **QUICK)
    pongbox.train("ac", "mine.py", epochs=2, out="parts", **QUICK)
    pongbox.train(resume="parts", epochs=4, code="mine.py", workers=2, quiet=True)
    assert_same_run("whole", "parts", 4)


@pytest.mark.slow
def test_a_function_from_python_may_remember_and_is_left_as_it_was():
    seen = []

    def leads(obs):
        step = obs[1] - seen[-1] if seen and obs[0] else 0
        seen.append(obs[1])
        return 1 if obs[1] + 3 * step < obs[4] else 2

    write({"twin.py": STACKED})
    twin = pongbox.match("twin.py:stack=2", "tracker", points=20)
    assert (pongbox.match(leads, "tracker", points=20), seen) == (twin, [])


CLASS = """
from pongbox.players import Player, Policy
class Moves(Policy):
    def act(self, obs):
        {}
        return [move(row) for row in obs]
class Mine(Player):
    def policy(self, sample=False):
        return Moves(self.settings.frameskip, self.view)
"""
BY_NAME = "import importlib; move = importlib.import_module('{}').move"
WAYS = {
    "helper.py": "from helper import move\nact = move\n",
    "late.py": "def act(obs):\n    import late\n    return late.move(obs)\n",
    "pack/brain.py": "import pack.brain\ndef act(obs):\n    return pack.brain.move(obs)\n",
    "lib/model.py": "import sys, os\nsys.path.append(os.path.dirname(__file__) + '/lib')\n"
    "from model import move as act\n",
    "own.py": CLASS.format("from own import move"),
    "named.py": CLASS.format(BY_NAME.format("named")),
    "deep/named.py": CLASS.format(BY_NAME.format("deep.named")),
}


@pytest.mark.parametrize("helper", WAYS)
@pytest.mark.slow
def test_two_players_keep_their_own_helpers(helper):
    write({"good/main.py": WAYS[helper], f"good/{helper}": TRACKER})
    write({"idle/main.py": WAYS[helper], f"idle/{helper}": IDLER})
    path, results = list(sys.path), []
    for pair in (("good/main.py", "idle/main.py"), ("idle/main.py", "good/main.py")):
        results.append(pongbox.match(*pair, points=40).win_rate)
    assert (results[0] > 0.8, results[1] < 0.2, sys.path) == (True, True, path)
    if helper == "own.py":
        run = pongbox.train("good/main.py", "idle/main.py", epochs=1, **QUICK | {"workers": 2})
        assert run.metrics[-1]["left_win_rate"] > 0.8


def test_a_missing_helper_is_not_taken_from_another_player():
    write({"good/main.py": WAYS["helper.py"], "good/helper.py": TRACKER})
    write({"lazy/main.py": WAYS["helper.py"]})
    with pytest.raises(ValueError, match="No module named 'helper'"):
        pongbox.match("good/main.py", "lazy/main.py")


def test_each_player_keeps_the_folder_that_it_changed_to():
    main = "import os\nos.chdir(os.path.dirname(__file__))\n"
    main += "def act(obs):\n    return int(open('move').read())\n"
    write({"a/main.py": main, "a/move": "1", "b/main.py": main, "b/move": "2"})
    before, points = Path.cwd(), pongbox.record("a/main.py", "b/main.py", points=2)
    assert ({*points.actions}, {*points.opponent_actions}, Path.cwd()) == ({1}, {2}, before)


@pytest.mark.slow
def test_json_is_alone_on_standard_output():
    write({"mine.py": "import os\nprint('ready')\nos.system('echo set')\nact = lambda obs: 0\n"})
    words = command("match", "mine.py", "tracker", "--points", 2, "--json")
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.stdout.count("\n"), done.stdout[0], done.stderr.count("ready")) == (1, "{", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLASS.format("pass").replace("self.settings.frameskip, self.view", "self"),
            "line 9.*takes a",
        ),
        (CLASS.format("exit()"), "line 5.*SystemExit"),
    ],
)
def test_a_slip_is_one_message_with_the_users_line(text, message):
    write({"mine.py": text.replace("exit()", "raise SystemExit")})
    with pytest.raises(ValueError, match=message):
        pongbox.match("mine.py", "tracker")


@pytest.mark.slow
def test_a_function_or_a_player_teaches_and_a_recording_does_not():
    def always_stays(obs):
        return 0

    trained = pongbox.train(epochs=1, **QUICK).left
    for teacher in (trained, always_stays):
        run = pongbox.train(Imitate(teacher=teacher, hidden=8, batch=64), epochs=2, **QUICK)
    assert run.metrics[-1]["left_agreement"] > 0.8
    assert pongbox.train(resume=run.path, code=[always_stays], epochs=3, quiet=True).epochs == 3
    heir = pongbox.train(PPO(init=trained), epochs=0, **QUICK).left
    np.testing.assert_array_equal(heir.weights, trained.weights)
    pongbox.record("tracker", "tracker", points=2, out="points.npz")
    with pytest.raises(ValueError, match=r"such as a recording.*a teacher is"):
        pongbox.train("imitate:teacher=points.npz")


class Centred(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.gain = nn.Linear(8, 3), 1.0
        self.register_buffer("centre", torch.zeros(8), persistent=False)

    def forward(self, obs):
        return self.layer(self.gain * (obs - self.centre)).squeeze()


def test_init_carries_all_of_a_modules_state_and_a_squeeze_exports(cli):
    first, heir = Centred(), Centred()
    first.centre, first.gain = torch.full((8,), 0.25), 3.0
    run = pongbox.train(PPO(model=first), epochs=0, **QUICK)
    pongbox.train(PPO(model=heir, init=run), code=[Centred], epochs=0, out="heir", **QUICK)
    assert (heir.centre.tolist(), heir.gain) == ([0.25] * 8, 3.0)
    assert cli("export", "heir", "--code", __file__, "--out", "net.pt2").status == 0
    exported = torch.export.load("net.pt2").module()
    for rows in (1, 7):
        obs = torch.linspace(-1, 1, 8 * rows).reshape(rows, 8)
        torch.testing.assert_close(exported(obs)[:, :3], heir(obs).reshape(rows, 3))


@pytest.mark.slow
def test_a_gradient_that_is_still_to_be_stepped_on_survives_a_resume():
    class Tempered(PPO):
        def build(self):
            super().build()
            self.heat, self.head = nn.Parameter(torch.zeros(())), nn.Linear(1, 1)
            self.tuner = torch.optim.Adam([self.heat, *self.head.parameters()], 0.05)

        def loss(self, outputs, batch):
            self.tuner.step()
            self.tuner.zero_grad()
            loss, metrics = super().loss(outputs, batch)
            return loss + self.head(self.heat[None] + outputs.entropy().mean()).sum(), metrics

    pongbox.train(Tempered(steps=8), epochs=4, out="whole", **QUICK)
    pongbox.train(Tempered(steps=8), epochs=2, out="parts", **QUICK)
    pongbox.train(resume="parts", code=[Tempered], epochs=4, quiet=True)
    assert_same_run("whole", "parts", 4)


def test_parameters_that_only_training_mode_uses_are_refused_by_name():
    class Noisy(nn.Linear):
        def __init__(self):
            super().__init__(8, 3)
            self.spread = nn.Parameter(torch.ones(3))

        def forward(self, obs):
            return super().forward(obs) + (self.spread * torch.randn(3) if self.training else 0)

    with pytest.raises(ValueError, match="uses spread only in training mode"):
        pongbox.train(DQN(model=Noisy))


def test_an_endless_search_is_refused_and_a_killed_writers_file_is_cleared(cli):
    refused = cli("train", "--left", "zero:rallies=1000,rally_length=100,games=4096")
    assert (refused.status, "flights for each update" in refused.err) == (2, True)
    dead = subprocess.Popen([sys.executable, "-c", ""])
    dead.wait()
    left, in_use = (Path(f".partial-{pid}-old.npz") for pid in (dead.pid, os.getppid()))
    write({left: "", in_use: ""})
    assert cli("record", "tracker", "tracker", "--points", 2).status == 0
    assert (left.exists(), in_use.exists()) == (False, True)


@pytest.mark.slow
def test_workers_run_only_the_files_that_they_need_and_where_those_were_first_run(monkeypatch):
    Path("gone.txt").touch()
    Path("stale.py").write_text("open('gone.txt').close()\ndef act(obs):\n    return 0\n")
    pongbox.match("stale.py", "tracker", points=2)
    Path("gone.txt").unlink()
    Path("move.txt").write_text("1")
    Path("mine.py").write_text(
        "from pathlib import Path\nMOVE = int(Path('move.txt').read_text())\n"
        "def act(obs):\n    return MOVE\n"
    )
    mine = str(Path("mine.py").absolute())
    here = pongbox.train("ac", mine, epochs=1, **QUICK).path.absolute()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert_same_run(here, pongbox.train("ac", mine, epochs=1, workers=2, **QUICK).path, 1)
