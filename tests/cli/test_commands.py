import os
import sys
from pathlib import Path

import pytest
from helpers import assert_same_run, command, run_ok
from setups import QUICK, QUICK_FLAGS, ROOT

from pongbox.players.store.registry import PLAYERS
from pongbox.training import train
from pongbox.utils.machine.resources import cores
from pongbox.utils.shell import command_line


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("train --left trakcer", "'tracker'"),
        ("train --left ac:framskip=2", "'frameskip'"),
        ("train --left ac:frameskip=33", "at least 1 and at most 32"),
        ("train --left ac:frameskip=1.5", "integer"),
        ("train --left ac:frameskip", "key=value"),
        ("train --left ac:lr=1,lr=2", "twice"),
        ("train --left ac:lr=nan", "finite"),
        ("train --left ac:obs=pixls", "'pixels'"),
        ("train --left ac:model=cnn", "obs=pixels"),
        ("train --left ac:epoch=3", "saved player"),
        ("train --left ac:hidden=4096x4096x4096x4096x4096", "limit"),
        ("train --left ac:obs=pixels,size=256 --games 4e6", "memory"),
        ("train --left dqn:replay_mb=1e9,replay_size=1e12", "memory"),
        ("train --left dqn:step_budget=100", "one batch"),
        ("train --left es:population=7", "even"),
        ("train --left self", "--right"),
        ("train --left human", "pongbox play"),
        ("train --left tracker --right league", "learner"),
        ("train --right league:sampling=best", "pfsp"),
        ("train --pool tracker", "--right league"),
        ("train --left nowhere.py:class=Mine", "no file"),
        ("train --left saves/nothing", "no run"),
        ("train --games 1e12", "at most"),
        ("train --epochs -1", "at least 0"),
        ("train --burst -1", "at least 0"),
        ("train --burst 2", "two different learners"),
        ("train --rules hit_rewrad=1", "'hit_reward'"),
        ("train --rules paddle_height=0", "at least 2"),
        ("train --frames-per-epoch 5 --episodes-per-epoch 5", "not both"),
        ("train --resume nowhere", "no run folder"),
        ("train --config nowhere.toml", "Cannot read"),
        ("train --device cuda:99", "no 'cuda:99' device"),
        ("train --device gpu", "cuda"),
        ("train --ray local", "HOST:PORT"),
        ("train --epoch 3", "--epochs"),
        ("match tracker random --points 0", "at least 1"),
        ("gif tracker random --out a.avi", ".gif or .mp4"),
        ("tournament tracker", "2 to 200"),
        ("exploit tracker --attacker random", "has to learn"),
        ("sweep --grid lr=1,2", "left.lr"),
        ("sweep --grid left.lr=1e-3,-1", "at least 0"),
        ("report nowhere", "no run folder"),
        ("players ppoo", "'ppo'"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_written(cli, tmp_path, args, message):
    refused = cli(*args.split())
    assert refused.status == 2
    assert message in refused.err
    assert not refused.out
    assert not list(tmp_path.iterdir())


def test_a_saved_players_shape_cannot_be_overridden(cli, trained):
    assert "hidden=64x64" in cli("match", f"{trained}:hidden=8", "tracker").err
    assert "0, 4, 8, 12" in cli("match", f"{trained}:epoch=5", "tracker").err


CLEAN = """epochs = 2
games = 16
frames_per_epoch = 1000
gifs = false
eval_every = 0
left = "ac:frameskip=2,bias=false"  # é
[rules]
hit_reward = 0.5
"""
TYPED = (
    CLEAN.replace("1000", "1e3").replace("gifs = false", "GIFs = False").replace("_per_", "-per-")
    .replace("2,bias=false", "2, bias=False").replace("16", '"1_6"')
)  # fmt: skip


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        TYPED.encode(),
        CLEAN.replace(" = ", " =\u00a0").encode(),
    ],
)
def test_toml_as_people_save_it(data):
    Path("clean.toml").write_text(CLEAN, encoding="utf-8")
    Path("saved.toml").write_bytes(data)
    assert_same_run(train(config="clean.toml").path, train(config="saved.toml").path, 2)


def test_flags_override_the_config(cli):
    Path("a.toml").write_text(CLEAN, encoding="utf-8")
    flags = "--frames", 5000, "--rules", "speed_up=1.3", "--workers", 1, "--json"
    result = cli("train", "--config", "a.toml", *flags).json
    assert result["epochs"] > 2
    written = Path(result["run"], "config.toml").read_text()
    assert "speed_up = 1.3" in written
    assert "left_hit_reward = 0.5" in written


def test_training_ends_with_what_to_do_next(cli):
    done = cli("train", "--out", "[red]x", "--epochs", 2, "--json", *QUICK_FLAGS, "--gifs")
    assert done.json["frames"] >= 4000
    assert done.json["seconds"] > 0
    for text in (
        "ETA",
        "frames/s",
        str(Path("[red]x/gifs/epoch_000002.gif")),
        command_line("--resume", "[red]x"),
        "pongbox report",
    ):
        assert text in done.err
    assert "\x1b" not in done.err


def test_a_match_uses_recorded_physics_and_asks_when_they_differ(cli, trained):
    run = train(rules="speed_up=1.3,hit_reward=1", epochs=0, **QUICK).path
    assert (
        "Rules: speed_up=1.3,left_hit_reward=1,right_hit_reward=1\n"
        in cli("match", run, "tracker").err
    )
    assert "--rules" in cli("match", run, trained).err
    result = cli("match", run, trained, "--rules", "default", "--points", 101, "--json").json
    assert result["wins"] + result["draws"] < 20 < result["losses"]
    assert result["points"] == 101


def test_players_lists_everyone_with_defaults(cli):
    listing = cli("players").out
    assert all(name in listing for name in (*PLAYERS, "league", "frameskip=4"))
    assert "share of decisions" in cli("players", ROOT / "examples/custom_player.py").out


def test_help_imports_nothing_heavy():
    script = (
        "import sys, pongbox.cli; print({'numba', 'torch', 'numpy', 'scipy'} & set(sys.modules))"
    )
    assert run_ok([sys.executable, "-c", script]).strip() == "set()"
    assert "--save-every" in run_ok([sys.executable, ROOT / "train.py", "--help"])


@pytest.mark.parametrize(
    "command", ["train", "sweep", "tune", "compare", "exploit", "atari", "runs"]
)
def test_help_begins_with_a_few_main_options(cli, command):
    sections = cli(command, "--help").out.split("\n\n")
    main, *others = [section for section in sections if "\n  --" in section]
    assert main.startswith("Main options:") and main.count("\n  --") <= 12
    assert others and "--tight-epochs" not in "".join(others)


def test_a_missing_extra_names_the_install_command(cli, monkeypatch, tmp_path):
    for module, args in {
        "tensorboardX": ["train", "--tensorboard"],
        "ray": ["train", "--ray", "127.0.0.1:1"],
        "imageio_ffmpeg": ["gif", "tracker", "--out", "a.mp4"],
    }.items():
        monkeypatch.setitem(sys.modules, module, None)
        refused = cli(*args)
        assert (refused.status, "pip install" in refused.err) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_terminal_with_few_characters_still_gets_the_table():
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "gae_lambda" in run_ok(command("players", "ac"), env=env)


def test_an_interrupt_while_importing_is_no_traceback(cli, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("pongbox.cli.app.run", interrupt)
    assert cli("train") == (130, "", "Interrupted.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("command", ["train --watch", "watch tracker random", "play tracker"])
def test_without_a_display_a_window_is_refused_and_a_gif_is_suggested(cli, command):
    refused = cli(*command.split())
    assert (refused.status, "pongbox gif" in refused.err) == (2, True)
    assert not any(Path().iterdir())


def test_commands_are_quoted_for_the_systems_shell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert command_line("--resume", "my run") == "--resume 'my run'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line("--resume", r"C:\my run") == r'--resume "C:\my run"'


def test_a_containers_quota_is_respected(cli, monkeypatch):
    Path("memory.max").write_text("100000000\n")
    monkeypatch.setattr("pongbox.utils.machine.resources._RAM_QUOTAS", ["memory.max"])
    assert "has 0.1 GB" in cli("train", "--games", "1e6").err
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # loky reads this beside the cgroup's
    assert cores() == 1


def test_files_in_utf_8_are_read_as_that():
    Path("amy.py").write_text("def act(obs):\n    Δy = obs[1]\n    return 1 + (Δy > 0)\n", "utf-8")
    Path("a.toml").write_text('left = "amy.py:label=Δy"\n', "utf-8")
    assert train(config="a.toml", epochs=0, **QUICK).spec["left"]["label"] == "Δy"
