"""Leagues of several live learners, as a user meets them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run, timeless
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL, with_options

from pongbox.arena import tournament
from pongbox.players import VPG, load_policy
from pongbox.training import match, train

ES, DQN = (with_options(SMALL[name], "games=8") for name in ("es", "dqn"))
RIVALS = [with_options(ES, "frameskip=3"), "vpg:obs=pixels,size=8,games=6,steps=4", DQN]
NAMES = ["left", "es", "vpg", "dqn"]
SHORT = QUICK | {"frames_per_epoch": 8000}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = SHORT | {"eval_every": 2, "eval_points": 4, "save_every": 2, "keep_replay": 1}
    out = tmp_path_factory.mktemp("league") / "run"
    return train("ppo", "league:every=2", rival=RIVALS, epochs=4, out=out, **settings)


@pytest.mark.slow
def test_each_learner_is_logged_evaluated_and_saved_under_its_name(run):
    last = run.metrics[-1]
    assert list(run.learners) == NAMES
    assert last["frames"] == sum(last[f"{name}_frames"] for name in NAMES)
    for name, learner in run.learners.items():
        assert last[f"{name}_updates"] == learner.updates > 0
        assert 0 <= last[f"{name}_strength"] <= 1
        assert last[f"{name}_frames"] == pytest.approx(8000, rel=0.4)
        per_decision = last[f"{name}_frames"] / last[f"{name}_decisions"]
        assert per_decision == pytest.approx(learner.settings.frameskip, rel=0.1)
        np.testing.assert_array_equal(
            load_policy(f"{run.path}:name={name}").weights, learner.weights
        )
    np.testing.assert_array_equal(load_policy(f"{run.path}:name=PPO").weights, run.left.weights)
    assert match(f"{run.path}:name=es,epoch=best", "tracker", points=4).points == 4
    assert [file.parent.name for file in run.path.glob("*/dqn.replay.*")] == ["epoch_000004"]


@pytest.mark.slow
def test_a_tournament_of_the_run_takes_them_all(run):
    every_save = [f"{run.path}:name={name},epoch={e}" for name in NAMES for e in (0, 2, 4)]
    assert set(tournament([run.path], points=2).names) == set(every_save)
    assert len(tournament([run.path, "tracker"], points=2).names) == 5
    assert len(tournament([f"{run.path}:epoch=2"], points=2).names) == 4
    assert len(tournament([f"{run.path}:name=es"], points=2).names) == 3


@pytest.mark.slow
def test_its_config_repeats_it_and_resumes_it(run):
    half = train(config=run.path / "config.toml", epochs=2, quiet=True).path
    train(resume=half, config=run.path / "config.toml", quiet=True)
    assert_same_run(run.path, half, 4)


@pytest.mark.slow
def test_a_fork_changes_a_rival_by_name_and_adds_others(run):
    rivals = ["es:lr=0.5", with_options(ES, "name=late")]
    with pytest.raises(ValueError, match=r"es.lr=0.5 contradicts"):
        train(resume=run.path, rival=rivals, epochs=5)
    fork = train(fork=run.path, rival=rivals, epochs=6, quiet=True)
    assert list(fork.learners) == [*NAMES, "late"]
    assert fork.learners["es"].settings.lr == 0.5
    assert (fork.learners["es"].epochs, fork.learners["late"].epochs) == (6, 2)
    assert train(resume=fork.path, epochs=7, quiet=True).epochs == 7
    assert len(tournament([fork.path], points=2).names) == 5 * 3
    assert list(train(fork=run.path, right="self", epochs=5, quiet=True).learners) == ["left"]


def test_edits_to_a_rival_in_the_config_count(run):
    copied = Path(shutil.copytree(run.path, "copy"))
    text = (config := copied / "config.toml").read_text()
    config.write_text(text.replace("sigma = 0.1\n", "sigma = 0.25\n"))
    with pytest.raises(ValueError, match=r"es.sigma=0.25, in its config.toml"):
        train(resume=copied, epochs=5)
    assert train(fork=copied, epochs=5, quiet=True).learners["es"].settings.sigma == 0.25
    config.write_text(text.replace('name = "es"', 'name = "other"'))
    with pytest.raises(ValueError, match="has lost the rival es"):
        train(resume=copied, epochs=5)


def test_a_missing_rival_makes_the_epoch_damaged(run):
    copied = Path(shutil.copytree(run.path, "copy"))
    (copied / "epoch_000004/es.safetensors").unlink()
    with pytest.raises(ValueError, match="lacks the file of its rival es"):
        train(resume=copied / "epoch_000004", epochs=5)


def test_names(run):
    own, saved = f"{ROOT}/examples/custom_player.py:games=4", f"{run.path}:name=vpg"
    rivals = [ES, ES, saved, VPG(games=4), own, with_options(ES, "name=Big-One")]
    made = train("ac:name=main", "league", rival=rivals, epochs=1, **SHORT)
    assert list(made.learners) == ["left", "es", "es2", "vpg", "vpg2", "mine", "big_one"]
    assert made.metrics[0]["main_updates"] == made.metrics[0]["left_updates"]
    np.testing.assert_array_equal(load_policy(f"{made.path}:name=main").weights, made.left.weights)
    assert train(resume=made.path, epochs=2, code=made.code, quiet=True).epochs == 2


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--rival", "es"], "--right league"),
        (["--right", "league", "--rival", "tracker"], "--pool"),
        (["--right", "league", "--rival", "es:frozen=true"], "--pool"),
        (["--right", "league", *["--rival", "es"] * 16], "at most 16"),
        (["--right", "league", *["--rival", "es:name=a"] * 2], "Two players are named a"),
        (["--right", "league", "--rival", "es:name=../x"], "one word"),
        (["--right", "league", "--rival", "es:name=trainer"], "taken"),
        (["--right", "league", "--rival", "es", "--rival", "ac:name=es_value"], "share columns"),
        (["--right", "league", "--rival", "es", "--burst", 2], "Bursts"),
        (["--right", "league", "--left", "ppo:exploiter=true"], "--rival"),
        (["--right", "league", "--pool", "ppo:exploiter=true"], "--rival"),
    ],
)
def test_mistakes(cli, flags, named):
    outcome = cli("train", *flags, *QUICK_FLAGS)
    assert (outcome.status, named in outcome.err, Path("saves").exists()) == (2, True, False)


def test_an_unknown_name_lists_the_known(cli, run):
    outcome = cli("match", f"{run.path}:name=ga", "tracker")
    assert outcome.status == 2 and "dqn" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["es:population=8,trials=2", "vpg:steps=4"])
def test_an_exploiter_restarts_and_that_resumes_exactly(kind):
    """A frozen left learner whose paddle sticks for ever is soon exploited."""
    setup = SHORT | {"left": "ac:frozen=true,sticky=1", "right": "league:memory=20,size=2,every=25"}
    setup |= {"rules": "left_paddle_height=200", "rival": f"{kind},games=8,exploiter=true,name=x"}
    whole, half = train(**setup, epochs=6), train(**setup, epochs=3)
    train(resume=half.path, epochs=6, quiet=True)
    assert_same_run(whole.path, half.path, 6)
    restarts = [row["x_restarts"] for row in timeless(whole.path)]
    assert restarts[-1] > restarts[2] > 0
    assert whole.metrics[-1]["pool_size"] == 3


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_the_report_rates_every_learner_and_shows_the_league(cli, run):
    assert cli("report", run.path, "--out", "page.html").status == 0
    page = Path("page.html").read_text()
    assert "Cross table of the league" in page and page.count("Cycling is") == 2
    assert all(f"<tr><th>{name}</th>" in page for name in ("ppo", "es+hints", "vpg", "dqn"))
