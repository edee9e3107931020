"""Whatever is asked of a fork, in a flag or in config.toml, takes effect or is refused."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from setups import QUICK, ROOT, SMALL, SMALL_PLAIN

from pongbox.players import load_policy
from pongbox.training import train


@pytest.mark.parametrize(
    ("first", "edited"),
    [("tracker", "champion"), ("tracker", "predictor"), ("champion", "other"), ("tracker", "self")],
)
def test_a_fork_takes_another_player_from_config_toml_and_a_resume_refuses(first, edited):
    train("ac:frameskip=8", out="other", epochs=0, **QUICK)
    run = train("ac", first + ":frozen=true" * (first == "champion"), epochs=1, **QUICK)
    lines = (config := run.path / "config.toml").read_text().splitlines()
    at = next(i for i in range(lines.index("[right]"), len(lines)) if lines[i].startswith("player"))
    config.write_text("\n".join([*lines[:at], f'player = "{edited}"', *lines[at + 1 :]]))
    with pytest.raises(ValueError, match=f"right=.*{edited}.*, in its config.toml"):
        train(resume=run.path, epochs=2)
    fork = train(fork=run.path, epochs=2, quiet=True)
    played = fork.left.policy() if edited == "self" else load_policy(edited)
    assert (type(fork.right.policy()), fork.right.settings.frameskip) == (
        type(played),
        played.frameskip,
    )


@pytest.mark.parametrize(
    ("edited", "message"), [("trakcer", "Did you mean"), ("m.py", "never imports")]
)
def test_an_edited_config_is_checked_and_runs_no_code(edited, message):
    Path("m.py").write_text("open('ran', 'w')")
    config = train(epochs=1, out="run", **QUICK).path / "config.toml"
    config.write_text(config.read_text().replace('"tracker"', f'"{edited}"'))
    with pytest.raises(ValueError, match=message):
        train(fork="run", epochs=2)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"left": "ac:epoch=2"}, "name its folder"),
        ({"left": "ac:side=right"}, "name its run"),
        ({"left": "ac:weight=2"}, "--pool"),
        ({"epochs": 3}, "give --epochs 7"),
        ({"frames": 10}, "is a total"),
    ],
)
def test_what_a_fork_cannot_do_is_refused(small_run, asked, message):
    with pytest.raises(ValueError, match=message):
        train(fork=small_run, **asked)


def test_a_fork_can_start_its_optimizer_anew(small_run):
    fork = train("ac:weights_only=true", fork=small_run, epochs=5, quiet=True)
    assert 0 < fork.left.optimizer.steps < fork.metrics[3]["left_updates"]


def test_forking_an_older_epoch_of_a_resumed_old_run_finds_no_edits(capsys):
    shutil.copytree(ROOT / "tests/fixtures/format_1/bursts", "run")
    train(resume="run", epochs=3, quiet=True)
    train(fork="run/epoch_000002", epochs=3, quiet=True)
    train(resume="run/epoch_000002", epochs=3, quiet=True)
    assert "edits" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("answer", "epochs"),
    [(np.False_, 1), (np.array([False]), 1), (torch.tensor(False), 1), (0, 3), (None, 3), ([], 3)],
)
def test_any_kind_of_false_stops_a_run(answer, epochs):
    assert train(epochs=3, on_epoch=lambda row: answer, **QUICK).epochs == epochs


@pytest.mark.parametrize(
    ("spec", "change", "message"),
    [
        (SMALL_PLAIN["neat"], "start_nodes=32", "was built with start_nodes=2"),
        (SMALL_PLAIN["neat"], "past_elites=3", "has no effect without opponents=members"),
        ("ac", "magnet_every=7", "has no effect without magnet"),
        ("ac:update=epoch", "steps=3", "has no effect with update=epoch"),
    ],
)
def test_a_setting_that_can_no_longer_act_is_refused(spec, change, message):
    run = train(spec, epochs=0, **QUICK)
    with pytest.raises(ValueError, match=message):
        train(f"{spec.partition(':')[0]}:{change}", fork=run.path)


def test_a_player_that_comes_to_prefer_other_games_gets_them():
    run = train(f"{SMALL['es']},games=8", epochs=1, **QUICK | {"games": None})
    assert train("es:games=32", fork=run.path, quiet=True).spec["games"] == 32


def test_a_fork_says_what_it_empties_and_a_q_table_is_kept(capsys):
    run = train(SMALL_PLAIN["q-learning"], SMALL["mfec"], epochs=2, **QUICK)
    fork = train(fork=run.path, rules="win_reward=-1", epochs=2, quiet=True)
    assert "any replay or episodic memory starts empty" in capsys.readouterr().err
    np.testing.assert_array_equal(fork.left.q, run.left.q)
    assert not any(map(len, fork.right.values))


def test_a_fork_takes_a_pool_and_a_rival_that_were_added_to_config_toml():
    config = train("ac", "league", epochs=1, out="run", **QUICK).path / "config.toml"
    added = 'pool = ["tracker"]\nrival = ["vpg:games=8"]'
    config.write_text(config.read_text().replace("pool = []", added))
    with pytest.raises(ValueError, match=r"in its config\.toml"):
        train(resume="run")
    fork = train(fork="run", frames_per_epoch=2000, quiet=True)
    assert ([*fork.learners], fork.spec["pool"][0]["player"]) == (["left", "vpg"], "tracker")
