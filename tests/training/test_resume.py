import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import assert_same_run, run_ok, tensors, timeless
from setups import QUICK, SETUPS, SMALL

from pongbox.training import match, train

RESUME_ALL = """
import sys
from pongbox.training import train
for run in sys.argv[1:]:
    train(resume=run, epochs=6, quiet=True)
"""


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """Each set-up for three epochs here, and three more in a new process."""
    home = tmp_path_factory.mktemp("halves")
    runs = [
        train(**QUICK | setup, epochs=3, out=home / str(i)).path for i, setup in enumerate(SETUPS)
    ]
    run_ok([sys.executable, "-c", RESUME_ALL, *runs])
    return runs


@pytest.mark.slow
@pytest.mark.parametrize("index", range(len(SETUPS)), ids=lambda i: str([*SETUPS[i].values()])[:70])
def test_resume_is_exact(index, halves):
    whole = train(**QUICK | SETUPS[index], epochs=6)
    assert_same_run(whole.path, halves[index], 6)
    assert whole.metrics[-1]["left_updates"] > 0


def test_another_seed_gives_another_run():
    first, second = (timeless(train(epochs=2, seed=seed, **QUICK).path) for seed in (0, 1))
    assert first != second


@pytest.mark.slow
def test_saves_gifs_and_evaluation_do_not_change_training():
    plain = train("ppo", "league:every=1", epochs=4, **QUICK)
    busy = train(
        "ppo",
        "league:every=1",
        epochs=4,
        **QUICK | {"gifs": True, "eval_every": 1, "save_every": 2},
    )
    assert (plain.left.weights == busy.left.weights).all()
    assert all(0 <= row["left_strength"] <= 1 for row in busy.metrics)


def test_a_runs_config_repeats_it(small_run):
    assert_same_run(small_run, train(config=small_run / "config.toml", quiet=True).path, 4)


def test_resuming_an_older_epoch_makes_a_new_run(small_run):
    before = timeless(small_run)
    run = train(resume=small_run / "epoch_000002", quiet=True)
    assert run.path != small_run
    assert timeless(small_run) == before
    assert_same_run(small_run, run.path, 4)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--seed", 5], "seed"),
        (["--games", 32], "games"),
        (["--rules", "hit_reward=1"], "hit_reward"),
        (["--left", "ac:lr=0.5"], "left.lr"),
        (["--right", "tracker"], "right"),
        (["--right", "self"], "right"),
        (["--left", "ac:frozen=true"], "frozen"),
        (["--episodes-per-epoch", 3], "episodes_per_epoch"),
        (["--burst", 3], "burst"),
    ],
)
def test_a_contradiction_is_named_and_fork_is_offered(cli, small_run, flags, named):
    refused = cli("train", "--resume", small_run, "--epochs", 6, "--workers", 1, *flags)
    assert refused.status == 2
    assert named in refused.err
    assert "--fork" in refused.err
    forked = cli("train", "--fork", small_run, "--epochs", 6, "--workers", 1, "--json", *flags).json
    parent = tomllib.loads(Path(forked["run"], "config.toml").read_text())["parent"]
    assert parent["epoch"].endswith("epoch_000004")
    assert any(named in key for key in parent["changed"])
    assert (len(timeless(small_run)), len(timeless(forked["run"]))) == (4, 6)


def test_restating_a_setting_is_no_contradiction(small_run):
    assert train("actor-critic", resume=small_run, seed=0, epochs=5, save_every=1).epochs == 5
    assert train(resume=small_run, config=small_run / "config.toml", epochs=6).epochs == 6


def test_a_fork_goes_on_as_far_again_and_its_config_repeats_it(small_run):
    fork = train(fork=small_run, rules="hit_reward=0.5", quiet=True)
    assert fork.epochs == 8
    assert_same_run(fork.path, train(config=fork.path / "config.toml", quiet=True).path, 8)


def test_limits(small_run):
    total = timeless(small_run)[-1]["frames"]
    assert train(resume=small_run).frames == 0
    run = train(resume=small_run, frames=total + 1)
    assert (run.epochs, run.frames) == (5, timeless(small_run)[-1]["frames"] - total)
    assert train(resume=small_run, seconds=1e-9).epochs == 6
    assert train(resume=small_run, seconds=1e6, epochs=7).epochs == 7
    assert train(resume=small_run, epochs=99, on_epoch=lambda row: row["epoch"] < 9).epochs == 9


def test_replay_is_kept_for_the_newest_epochs_only(cli):
    run = train(SMALL["two-memory"], out="run", epochs=4, save_every=1, keep_replay=2, **QUICK).path
    assert [file.parent.name for file in sorted(run.glob("*/*replay*"))] == [
        "epoch_000003",
        "epoch_000004",
    ]
    assert tensors(run, 1)["left.safetensors/state.mfec.values.0"].size
    assert match("run:epoch=1", "random", points=4).points == 4
    refused = cli("train", "--resume", "run/epoch_000002")
    assert refused.status == 2
    offered = refused.err.partition("pongbox ")[2].split()
    assert "starts empty" in cli(*offered, "--epochs", 3, "--workers", 1).err


@pytest.mark.parametrize(("rules", "kept"), [("hit_reward=1", False), ("speed_up=1.2", True)])
def test_a_fork_empties_memories_only_when_rewards_change(rules, kept):
    run = train(SMALL["two-memory"], epochs=2, **QUICK)
    player = train(fork=run.path, rules=rules, epochs=2).left
    assert (len(player.dqn.replay) > 0, len(player.mfec.values[0]) > 0) == (kept, kept)


def test_a_moved_run_resumes_without_its_sources(small_run):
    setup = {"left": small_run, "right": "league:every=1", "pool": f"{small_run}:side=right"}
    whole, half = (train(**setup, epochs=epochs, **QUICK).path for epochs in (4, 2))
    shutil.rmtree(small_run)
    moved = half.rename("déplacé ici")
    config = moved / "config.toml"
    config.write_text(config.read_text().replace('device = "cpu"', 'device = "cuda"'))
    train(resume=moved, epochs=4)
    assert_same_run(whole, moved, 4)


def test_a_resumed_run_ends_by_giving_its_total_of_frames(cli, small_run):
    err = cli("train", "--resume", small_run, "--epochs", 5, "--workers", 1).err
    assert f"Finished at epoch 5: {timeless(small_run)[-1]['frames']:,} frames" in err
