"""A shortcut is used by default only where it holds, and every aid is named."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, QUICK_FLAGS, SMALL, SMALL_OTHERS, with_options

import pongbox
from pongbox.players import ActorCritic, Evolver
from pongbox.pong_env import Rules, simulate

HINTS = ("shaping", "steepness", "variety")


def config_of(run):
    return tomllib.loads((run.path / "config.toml").read_text())


def untrained(*players, **settings):
    return pongbox.train(*players, epochs=0, **QUICK | settings)


@pytest.mark.parametrize("wish", ["symmetry=true", "scale_inputs=yes"])
def test_the_encoding_is_refused_beside_a_users_model(cli, wish):
    Path("net.py").write_text("from torch import nn\nclass Net(nn.Linear):\n    pass\n")
    refused = cli("train", "--left", f"ac:model=net.py:Net,{wish}")
    assert (refused.status, "your own model" in refused.err) == (2, True)
    assert not Path("saves").exists()


@pytest.mark.parametrize(
    ("rules", "has_hints"),
    [(None, True), ("win_reward=2", True), ("hit_reward=0.1", False), ("paddle_height=24", False)],
)
@pytest.mark.parametrize("right", ["tracker", "ac"])
def test_hints_are_on_only_for_winning_the_standard_game(rules, has_hints, right):
    run = untrained(SMALL["es"].replace(",trials=2", ""), right, rules=rules)
    assert any(config_of(run)["left"][name] for name in HINTS) is has_hints
    assert ("+hints" in pongbox.runs(run.path)[0]["players"][0]) is has_hints


def test_a_hint_that_is_asked_for_takes_effect_or_is_refused():
    asked = with_options(SMALL["ga"], "steepness=2")
    left = config_of(untrained(asked, rules="paddle_height=24"))["left"]
    assert [left[name] for name in HINTS] == [0, 2, 0]
    with pytest.raises(ValueError, match="steepness is a hint toward winning"):
        untrained(asked, rules="hit_reward=1")


def test_a_fork_to_another_game_drops_the_hints_and_remembers_them():
    run = pongbox.train(SMALL["es"], epochs=1, **QUICK)
    fork = pongbox.train(fork=run.path, rules="hit_reward=0.5", epochs=2, quiet=True)
    assert [config_of(fork)["left"][name] for name in HINTS] == [0, 0, 0]
    assert pongbox.train(resume=fork.path, epochs=3, quiet=True).left.aids().keys() == {"hints"}


@pytest.mark.parametrize("name", HINTS)
def test_an_evolvers_own_setting_is_no_hint(name):
    def told(value):
        fields = {"__annotations__": {name: float}, name: value, "__module__": __name__}

        class Mine(Evolver):
            Settings = type("Settings", (Evolver.Settings,), fields)

            def ask(self, rng):
                return self.weights + rng.standard_normal((8, len(self.weights)))

            def tell(self, population, fitness):
                seen.append(fitness.tolist())

        seen = []
        assert not pongbox.train(Mine(trials=2), epochs=1, **QUICK).left.aids()
        return seen

    assert told(0.9) == told(0.0) != []


@pytest.mark.slow
@pytest.mark.usefixtures("no_pictures")
def test_every_aid_is_in_labels_results_and_pages(cli):
    copy = pongbox.train(SMALL_OTHERS["imitate"], epochs=1, out="copy", **QUICK)
    heir = untrained("ppo:init=copy", out="heir")
    specs = {"copy": "teacher", "heir": "init", "es": "hints", "master": "foresight"}
    specs[SMALL_OTHERS["zero"]] = "search"
    for spec, aid in specs.items():
        result = cli("match", spec, "tracker", "--points", 2, "--json").json
        assert result["labels"][0].endswith(f"+{aid}")
        assert [*result["aids"]] == ["first"]
        assert [*result["aids"]["first"]] == [aid]
    table = pongbox.tournament(["copy", "heir", "tracker"], points=2)
    assert "copy has a teacher to copy (planner). heir has a head start" in repr(table)
    assert "a teacher to copy" in pongbox.report([copy, heir]).read_text()


def test_a_users_player_names_its_own_aids():
    class Told(ActorCritic):
        def aids(self):
            return super().aids() | {"oracle": "an oracle"}

    run = untrained(Told())
    assert pongbox.runs(run.path)[0]["players"][0] == "Told+oracle"


def test_what_works_from_the_rules_is_refused_or_labelled_under_others(cli):
    rules = "--rules", "paddle_inertia=0.5"
    for words in (
        ("train", "--left", "ppo:foresight=true"),
        ("train", "--left", "imitate:teacher=master"),
        ("train", "--left", "master"),
        ("match", "ppo:foresight=true", "tracker"),
    ):
        refused = cli(*words, *rules)
        assert (refused.status, "does not model the rule" in refused.err) == (2, True)
    for command, player in (("match", "planner"), ("tournament", "planner"), ("match", "master")):
        shown = cli(command, player, "tracker", "--points", 2, *rules).out
        assert "does not know these rules" in shown
    assert "does not know" not in cli("match", "planner", "tracker", "--points", 2).out


def test_a_run_stands_for_its_learner_on_either_side(cli):
    run = untrained("predictor", "ac", out="run")
    for spec in ("run", "run/epoch_000000", "run:epoch=0"):
        assert pongbox.match(spec, "tracker", points=50) == pongbox.match(
            run.right, "tracker", points=50
        )
    assert pongbox.match("run:side=left", "tracker", points=50).labels[0] == "predictor"
    assert [seat["spec"] for seat in pongbox.runs("run")[0]["seats"]] == ["run:side=left", "run"]
    assert pongbox.gif("run", points=1).path.name == "predictor_vs_ac.gif"


def test_a_saved_player_trains_on_by_its_own_rules(cli):
    rules = "left_paddle_height=24,left_hit_reward=0.5"
    untrained(rules=rules, out="short")

    def rules_of(*players, **settings):
        return Rules.of(config_of(untrained(*players, **settings))["rules"])

    assert rules_of("short", "predictor") == rules_of("ppo:init=short") == Rules.of(rules)
    assert rules_of("tracker", "short") == Rules.of(rules.replace("left", "right"))
    assert rules_of("ac", "short:frozen=true") == Rules(right_paddle_height=24)
    assert rules_of("short", rules="default") == Rules()
    refused = cli("train", "--left", "short", "--right", "champion")
    assert (refused.status, "different rules" in refused.err) == (2, True)


@pytest.mark.slow
def test_a_run_is_attacked_and_judged_on_its_own_side():
    untrained("tracker", "tracker", rules="left_paddle_height=200,right_paddle_height=8", out="run")
    found = pongbox.exploit("run", attacker=["ac:games=16"], frames=2000, points=100)
    assert found.result.win_rate < 0.1
    assert {
        one.trace.serve.side for one in pongbox.analyze("run", "random", points=4, depth=0).points
    } == {0}


def test_a_recording_has_its_runs_rules_and_the_moves_that_were_made():
    untrained("tracker:sticky=0.5", rules="left_hit_reward=0.123456789", out="run")
    pongbox.record("run", "predictor:sticky=0.3", points=10, out="points.npz")
    points = np.load("points.npz")
    given = (points[name] for name in ("observations", "moves", "opponent_moves"))
    after, rewards, ended = simulate(*given, str(points["rules"]))
    np.testing.assert_array_equal(after[~ended], points["observations"][1:][~ended[:-1]])
    np.testing.assert_array_equal(rewards, points["rewards"])
    assert np.float32(0.123456789) in rewards
    assert (points["moves"] != points["actions"]).any()


def test_a_run_saves_early_unless_it_is_told_how_often(cli):
    def saved(**settings):
        run = pongbox.train(epochs=12, **QUICK | settings)
        return [save["epoch"] for save in pongbox.runs(run.path)[0]["saves"]]

    assert (saved(), saved(save_every=50)) == ([0, 2, 5, 10, 12], [0, 12])


def test_a_run_that_has_won_is_told_how_to_get_stronger(cli):
    words = "train", "--epochs", 1, *QUICK_FLAGS, "--json"
    assert "Resume:" in cli(*words).err
    done = cli(*words, "--left", "random", "--right", "champion:lr=0")
    advice = f"Improve: pongbox train --left {json.loads(done.out)['run']}:weights_only=true"
    assert (advice in done.err, "Resume:" in done.err) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "advice"), [("default", "ac "), ("speed_up=1.1", "saves/")])
def test_a_plain_winner_is_told_to_start_anew_with_the_defaults_for_self_play(cli, rules, advice):
    done = cli("train", "--right", "random", "--rules", rules, "--epochs", 4, "--no-gifs")
    assert f"Improve: pongbox train --left {advice}" in done.err
