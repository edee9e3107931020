"""A preset is chosen by the opponent unless it is given, and is printed and recorded."""

import pytest
from helpers import assert_same_run
from setups import QUICK, QUICK_FLAGS

import pongbox
from pongbox.players import PPO


def spec_of(*players, **settings):
    return pongbox.train(*players, epochs=0, **QUICK | settings).spec


@pytest.mark.parametrize("learner", ["ac", "ppo", "vpg", "es", "ga", "neat", "dqn", "sarsa"])
def test_self_and_league_choose_the_same(learner):
    assert spec_of(learner, "self")["left"] == spec_of(learner, "league")["left"]


@pytest.mark.parametrize(
    ("left", "right", "rules", "preset"),
    [
        ("ppo", "self", None, "self-play"),
        ("ppo", "league", "variant=gravity", "self-play"),
        ("ppo", "tracker", None, "plain"),
        ("ppo:obs=pixels,size=8", "self", None, "plain"),
        ("ppo", "self", "win_reward=-0.5", "cooperation"),
        ("ppo", "self", "win_reward=0", "plain"),
        ("ppo", "self", "hit_reward=1", "plain"),
        ("ppo:preset=Self_Play", "tracker", None, "self-play"),
        ("ppo:preset=plain", "self", None, "plain"),
        ("es:population=8", "ac", None, "race"),
        ("es:population=8,trials=2", "ac", None, "plain"),
        ("es:population=8", "ga", None, "plain"),
    ],
)
def test_the_preset_that_is_recorded_is_the_one_in_force(left, right, rules, preset):
    table = spec_of(left, right, rules=rules)["left"]
    in_force = "self-play" if table["optimizer"] == "soap" else "plain"
    in_force = "cooperation" if table.get("entropy") == 0.002 else in_force
    assert table["preset"] == ("race" if table.get("trials") == 0 else in_force) == preset


def test_it_is_printed_with_what_it_set_and_yields_to_a_given_setting(cli):
    err = cli("train", "ppo:frameskip=3", "self", "--epochs", 0, *QUICK_FLAGS).err
    who, _, preset = err.splitlines()[1].partition(" It has ")
    assert who == "  left: ppo learns. It sees the state, and decides every 3 frames."
    assert preset.startswith("preset=self-play: optimizer=soap") and "frameskip" not in preset


def test_a_runs_config_repeats_it_against_any_opponent():
    run = pongbox.train(PPO(hidden=8), "self", epochs=2, **QUICK)
    assert_same_run(run.path, pongbox.train(config=run.path / "config.toml", quiet=True).path, 2)
    again = pongbox.train(config=run.path / "config.toml", right="tracker", quiet=True)
    assert again.left.settings == run.left.settings


def test_a_preset_that_cannot_act_is_refused(small_run):
    with pytest.raises(ValueError, match="has no preset=race"):
        spec_of("ppo:preset=race")
    with pytest.raises(ValueError, match="was built with preset=plain"):
        pongbox.train("ac:preset=self-play", fork=small_run)


def test_a_subclass_keeps_the_defaults_and_the_names_that_it_declares():
    class Narrow(PPO):
        class Settings(PPO.Settings):
            frameskip: int = 3

    class Named(PPO):
        class Settings(PPO.Settings):
            preset: str = "mine"

    narrow, named = (spec_of(cls(), "self")["left"] for cls in (Narrow, Named))
    assert (narrow["frameskip"], narrow["optimizer"]) == (3, "soap")
    assert (named["preset"], named["optimizer"]) == ("mine", "adam")
