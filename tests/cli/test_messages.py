"""What a student meets on leaving the tutorial's path."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import run_ok
from PIL import Image
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL

import pongbox
from pongbox.engine.matches import contestants
from pongbox.players import PPO
from pongbox.training.curves.curves import find_runs, series_of
from pongbox.utils.supported import problem

pytestmark = pytest.mark.slow

EVALUATED = QUICK | {"eval_every": 1, "eval_points": 8}


def labels(*specs):
    return [entrant.label for entrant in contestants(specs, None, 0)[0]]


def test_a_learner_on_the_right_is_what_its_run_stands_for(cli):
    trained = cli("train", "hardcoded", "ac", "--out", "run", "--epochs", 2, *QUICK_FLAGS)
    assert "ac wins" in trained.err
    assert "pongbox play run\n" in trained.err
    assert cli("match", "run", "random", "--json").json["labels"][0] == "ac"
    assert cli("match", "run:side=left", "random", "--json").json["labels"][0] == "tracker"


def test_a_run_object_stands_for_its_learner_with_its_code():
    class Mine(PPO):
        pass

    run = pongbox.train("tracker", Mine(model=torch.nn.Linear(8, 3)), epochs=2, **QUICK)
    assert pongbox.match(run, "random", points=50) == pongbox.match(run.right, "random", points=50)
    assert pongbox.report(run).exists()


def test_the_progress_line_has_one_win_rate_and_slow_evolution_gets_a_reason(cli):
    flags = "--games", 64, "--frames-per-epoch", 20000, "--no-gifs", "--eval-points", 4
    err = cli("train", SMALL["ppo"], "es", "--epochs", 3, *flags).err
    assert re.search(r"epoch 1  ppo wins \d+% against es\+hints  [\d.]+M frames/s\n", err)
    assert "ppo won: random" in err
    assert "pongbox train --left ppo:steps=8 --right league --rival es" in err


def test_slips_in_specs_and_paths_get_the_fix(cli):
    pongbox.train(out="saves/first", epochs=2, save_every=1, **QUICK)
    Path("net.pt2").touch()
    for command, advice in (
        ("train --left ac:pixels", "ac:obs=pixels"),
        ("train --resum saves/first", "--resume"),
        ("train --resume first", "saves/first"),
        ("match first tracker", "saves/first"),
        ("match saves/first:right tracker", "Expected key=value"),
        ("match saves/first:name=Alice tracker", "label="),
        ("match net.pt2 tracker", "exported network"),
        ("match champion:transform=hide_opponent tracker", "hide=opponent"),
    ):
        outcome = cli(*command.split())
        assert (outcome.status, advice in outcome.err) == (2, True), outcome.err
    again = cli("train", "--resume", "saves/first:epoch=1", "--epochs", 2, "--json").json
    assert [run["epoch"] for run in pongbox.runs(again["run"])[0]["saves"]] == [1, 2]


def test_labels_are_the_users_own_or_else_what_differs():
    for name in ("alice", "bob"):
        pongbox.train(out=f"{name}/run", epochs=1, **QUICK)
    named = pongbox.train("ac:name=Alice", "ac:label=Bob's <b>", out="named", epochs=1, **QUICK)
    assert labels("alice/run", "bob/run") == ["ac (alice)", "ac (bob)"]
    assert labels("bob/run:epoch=0", "bob/run") == ["ac (epoch 0)", "ac (epoch 1)"]
    assert labels("ac", "ac:obs=pixels") == ["ac (obs=state)", "ac (obs=pixels)"]
    assert labels("tracker", "tracker") == ["tracker (left)", "tracker (right)"]
    assert labels("bob/run:label=B", "tracker") == ["B", "tracker"]
    pongbox.train(resume=named.path, epochs=2)
    assert labels("named", "named:side=right") == ["Alice", "Bob's <b>"]
    assert "Bob&#x27;s &lt;b&gt;" in pongbox.runs("named")._repr_html_()


def test_runs_are_listed_best_first_whatever_else_is_in_the_folder(cli, trained):
    shutil.copytree(trained, "saves/good")
    shutil.copytree(ROOT / "tests/fixtures/format_1/user_learner", "saves/sweep/old")
    pongbox.train("tracker", "ac", out="saves/new", epochs=1, **EVALUATED)
    for name, epochs in (("hurt", "epoch_000012"), ("ruined", "epoch_*")):
        shutil.copytree(trained, f"saves/{name}")
        for file in Path("saves", name).glob(f"{epochs}/left.safetensors"):
            file.write_bytes(b"junk")
    Path("saves/photos").mkdir()
    listed = cli("runs", "--json")
    rows = {Path(row["run"]).name: row for row in listed.json}
    assert rows.keys() == {"good", "hurt", "new", "old"}
    assert "ruined" in listed.err
    assert (rows["good"]["epoch"], rows["hurt"]["epoch"]) == (12, 8)
    assert (rows["new"]["players"], rows["new"]["spec"]) == (["tracker", "ac"], "saves/new")
    strengths = [row["strength"] or 0 for row in listed.json]
    assert strengths == sorted(strengths, reverse=True)
    assert strengths[0] > 0.4
    (one,) = cli("runs", "saves/good", "--json").json
    assert [save["epoch"] for save in one["saves"]] == [0, 4, 8, 12]
    players = cli("players", "saves/new", "--json").json
    assert players["saves/new"]["settings"]["frameskip"]["value"] == "4"


def test_ladder_curves_start_with_the_untrained_player(trained):
    frames, rates = series_of(find_runs([trained])[0], "frames", "left_vs_tracker")
    assert (frames[0], rates[0] < 0.2, rates[-1] > 0.8) == (0, True, True)


def test_a_recording_can_be_scaled():
    recording = pongbox.gif("tracker", "random", points=1, scale=3)
    assert Image.open(recording.path).width == 768


def test_check_player_says_what_it_checked(capsys):
    pongbox.check_player("tracker", frames=500)
    assert "resumes exactly" in capsys.readouterr().out


def test_a_match_and_a_list_do_not_wait_for_torch():
    program = (
        "import sys, pongbox; assert 'numpy' not in sys.modules; pongbox.runs(); "
        "assert 'numba' not in sys.modules; pongbox.match('master', 'tracker', points=2); "
        "print('torch' in sys.modules)"
    )
    assert run_ok([sys.executable, "-c", program]) == "False\n"


def test_torch_keeps_to_one_thread_if_it_is_imported_during_a_match():
    program = (
        "import pongbox\n"
        "def act(obs):\n"
        "    if len(obs) == 1:\n"
        "        import torch; print(torch.get_num_threads())\n"
        "    return (0 * obs[:, 0]).astype(int)\n"
        "pongbox.match(act, 'tracker', points=1)"
    )
    assert set(run_ok([sys.executable, "-c", program]).split()) == {"1"}


def test_systems_without_wheels_are_named_before_installing():
    assert "3.11 to 3.14" in problem((3, 15), "Linux", "x86_64")
    assert "Intel" in problem((3, 12), "Darwin", "x86_64")
    assert not problem((3, 12), "Darwin", "arm64")


def test_a_run_that_has_a_players_name_is_still_the_run():
    run = pongbox.train("ppo", epochs=1, out="tracker", **QUICK)
    expected = pongbox.match(run.left, "predictor", points=100)
    for given in (run, run.path, pongbox.runs(".")[0]["spec"]):
        assert pongbox.match(given, "predictor", points=100) == expected
    assert pongbox.match("tracker", "predictor", points=100) != expected
