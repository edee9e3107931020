"""A variant works wherever rules do, and what cannot be right under one is refused or labelled."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import assert_same_run, rows_of
from PIL import Image
from setups import QUICK, QUICK_FLAGS, ROOT, SMALL, SMALL_OTHERS, SMALL_PLAIN, with_options

import pongbox
from pongbox.adapters.pettingzoo_env import parallel_env
from pongbox.pong_env import PongEnv, Rules, Variant

MINE = """
import numpy as np
from pongbox.pong_env import Variant
open("imported", "w").close()

class Gusty(Variant):
    strength: float = 0.1
    values = {"gust": 0.0}

    def serve(self, game):
        game.gust = game.normal()

    def frame(self, game):
        game.ball_vy += self.strength * (game.gust + game.normal()) / 4
        game.paddle_height -= game.returned * (game.paddle_height > 20)
        game.reward += 0.1 * game.returned
        game.end(game.frames > 120, game.gust > 0)

    def inputs(self, game, side):
        return game.gust[:, None]

    def shapes(self, game):
        return np.stack([game.frames - 60, 20 * game.gust, *[8 + 0 * game.gust] * 2], 1)[:, None]
"""
GUSTY = "variant=mine.py,strength=0.2"


@pytest.fixture(autouse=True)
def _mine(_scratch_folder_and_no_display):
    Path("mine.py").write_text(MINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setup",
    [
        {
            "left": "ac:delay=3,stack=2,noise=0.01",
            "right": with_options(SMALL["es"], "frameskip=3"),
        },
        {"left": "ppo:obs=pixels,size=8,delay=2,steps=5", "right": "league:every=1,size=2"},
        {"left": SMALL["two-memory"], "right": "vpg:baseline=best,steps=8,obs=dict"},
        {"left": "ac:model=gru,hidden=8", "right": "self"},
        {"left": SMALL_PLAIN["sarsa"], "right": SMALL_PLAIN["neat"]},
        {"left": with_options(SMALL_OTHERS["imitate"], "teacher=tracker"), "right": SMALL["ga"]},
    ],
)
def test_runs_resume_exactly_with_any_workers(setup):
    whole = pongbox.train(**setup, rules=GUSTY, epochs=4, **QUICK)
    half = pongbox.train(**setup, rules=GUSTY, epochs=2, workers=2, **QUICK)
    pongbox.train(resume=half.path, epochs=4, code="mine.py", quiet=True)
    assert_same_run(whole.path, half.path, 4)
    assert whole.left.updates


def test_one_from_a_notebook_goes_to_workers_and_comes_with_its_run():
    class Drift(Variant):
        drift: float = 0.1

        def frame(self, game):
            game.ball_vy += self.drift

    here, there = (
        pongbox.train(rules=Drift(drift=0.2), epochs=2, workers=n, **QUICK) for n in (1, 2)
    )
    assert_same_run(here.path, there.path, 2)
    assert pongbox.match(here, "tracker", points=4).rules == Drift(drift=0.2)
    assert pongbox.tournament([here, "tracker"], points=4).rules == Drift(drift=0.2)
    with pytest.raises(ValueError, match="needs Drift, which came from Python"):
        pongbox.train(resume=here.path, epochs=3)
    assert pongbox.train(resume=here.path, epochs=3, code=[Drift], quiet=True).epochs == 3


@pytest.mark.slow
def test_a_save_never_imports_its_variant_unasked(cli):
    made = cli("train", "--rules", GUSTY, "--out", "run", "--epochs", 1, *QUICK_FLAGS)
    assert "--code" in made.err
    Path("mine.py").write_text(MINE + "# so that it would be run again\n")
    Path("imported").unlink()
    for words in (
        ["match", "run", "tracker"],
        ["train", "--resume", "run"],
        ["train", "--left", "run"],
        ["train", "--fork", "run"],
        ["share", "run"],
    ):
        refused = cli(*words)
        assert (refused.status, "--code" in refused.err) == (2, True), refused.err
    assert cli("report", "run").status == 0
    assert "--code" in Path("run/report.html").read_text()
    assert "variant=mine.py:Gusty,strength=0.2" in cli("runs", ".").out
    assert (
        "without its variant's inputs" in cli("match", "run", "tracker", "--rules", "default").out
    )
    assert cli("train", "--fork", "run", "--rules", "variant=wall").status == 0
    assert pongbox.load_policy("run").act(np.zeros((2, 9))).shape == (2,)
    config = Path("run/config.toml")
    config.write_text((text := config.read_text()).replace(":Gusty", ":Other"))
    assert "never imports" in cli("train", "--fork", "run").err
    assert not Path("imported").exists()

    config.write_text(text)
    assert (
        cli("match", "run", "tracker", "--code", "mine.py", "--json").json["rules"]["strength"]
        == 0.2
    )
    assert cli("train", "--resume", "run", "--rules", GUSTY, "--epochs", 2).status == 0
    assert (
        "contradicts"
        in cli("train", "--resume", "run", "--rules", "strength=1", "--code", "mine.py").err
    )
    Path("mine.py").write_text(MINE.replace("120", "121"))
    refused = cli("train", "--resume", "run", "--code", "mine.py", "--epochs", 3)
    assert (refused.status, "mine.py has changed" in refused.err) == (2, True)


def test_only_a_player_that_trains_on_a_variant_gets_its_inputs():
    spin, plain = (
        pongbox.train(rules=rules, epochs=2, **QUICK) for rules in ("variant=spin", None)
    )
    env = PongEnv(64, 0, "variant=spin")
    for _ in range(60):
        env.step(
            *(pongbox.load_policy("tracker").act(env.observe(side)) for side in ("left", "right"))
        )
    obs, model = env.observe("left"), pongbox.load_model(spin)
    assert obs.shape == (64, 9) and obs[:, 8].any()
    scores = model(torch.tensor(obs)).detach()
    np.testing.assert_array_equal(scores[:, :3].argmax(1), pongbox.load_policy(spin).act(obs))
    with pytest.raises(ValueError, match=r"shape \(n, 9\)"):
        pongbox.load_policy(spin).act(obs[:, :8])

    result = pongbox.match(spin, plain, points=4, rules="variant=spin")
    assert "without" not in str(result.labels)
    assert (
        "without its variant's inputs"
        in pongbox.match(spin, plain, points=4, rules="variant=wall").labels[0]
    )
    for spec, width in (
        ("ac:variant_inputs=false", 8),
        (f"ppo:init={plain.path}", 8),
        (f"ppo:init={spin.path}", 9),
    ):
        assert pongbox.train(
            spec, rules="variant=spin", epochs=1, **QUICK
        ).left.view.layout().shape == (width,)


@pytest.mark.parametrize(
    "words",
    [
        ["train", "--left", "ppo:foresight=true"],
        ["train", "--left", "master"],
        ["train", "--left", "zero"],
        ["train", "--left", "imitate"],
        ["train", "--right", "solver"],
        ["match", "grandmaster", "tracker"],
        ["analyze", "tracker", "tracker"],
    ],
)
def test_what_needs_a_model_of_the_game_is_refused(cli, words):
    refused = cli(*words, "--rules", "variant=wall")
    assert (refused.status, "does not model the rule variant" in refused.err) == (2, True)


def test_a_fixed_opponent_that_works_from_the_rules_is_labelled():
    class Odd(Variant):
        def frame(self, game):
            game.ball_vx *= np.where(game.frames % 7 == 3, 0, 1)
            game.ball_vx += np.where(game.frames % 7 == 5, 30 * game.uniform() - 15, 0)
            game.ball_vy = 100 * game.uniform() - 50

    for rules in ("variant=wall", Odd):
        labels = pongbox.match("master", "planner", points=40, rules=rules).labels
        assert all(label.endswith("(does not know these rules)") for label in labels)


@pytest.mark.parametrize("obs", ["state", "dict", "pixels"])
def test_the_environments(obs):
    from gymnasium.utils.env_checker import check_env
    from pettingzoo.test import api_test
    from pettingzoo.utils import parallel_to_aec

    env = gymnasium.make("pongbox.adapters.gymnasium_env:Pongbox-v1", rules=GUSTY, obs=obs)
    check_env(env.unwrapped, skip_render_check=True)
    assert gymnasium.spaces.flatdim(env.observation_space) == (2048 if obs == "pixels" else 9)
    if obs != "dict":
        api_test(parallel_to_aec(parallel_env(rules=GUSTY, obs=obs)), 200)
    games, stay = PongEnv(8, 0, GUSTY), np.zeros(8, int)

    def later():
        return str(
            [(games.step(stay, stay), games.final_observation("right", obs)) for _ in range(50)]
        )

    later()
    snapshot, first = games.snapshot(), later()
    games.restore(snapshot)
    assert later() == first


def test_a_gif_shows_its_shapes():
    def grey_in_court(rules):
        pongbox.gif("tracker", "tracker", rules=rules, points=1, out="a.gif")
        court = np.array(Image.open("a.gif").convert("RGB"))[36:]
        Path("a.gif").unlink()
        return (court == (160, 168, 184)).all(axis=2).sum()

    assert (grey_in_court("variant=wall"), grey_in_court("variant=gravity")) == (8 * 64, 0)


@pytest.mark.slow
def test_entries_of_a_class_play_it_as_they_do_alone():
    Path("class").mkdir()
    Path("class/plain.py").write_text("def act(obs):\n    return 1 if obs[1] < obs[4] else 2\n")
    Path("class/own.py").write_text((ROOT / "examples/custom_player.py").read_text())
    run = pongbox.train("class/own.py:class=Mine", rules=GUSTY, epochs=1, out="run", **QUICK)
    players = ["class/plain.py", f"{run.path}:code=class/own.py", "tracker"]
    hosted = pongbox.tournament(players, points=20, rules=GUSTY, quiet=True)
    assert not hosted.failed
    own_rules = pongbox.tournament(players, points=20, code="mine.py", quiet=True)
    assert own_rules.rules == Rules.of(GUSTY)
    np.testing.assert_array_equal(own_rules.wins, hosted.wins)


STUDY = ["--frames", 4000, "--games", 16, "--seeds", 2, "--points", 60, "--workers", 1, "--json"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_a_sweep_over_variants_and_their_settings_is_scored_under_the_test_rules(cli):
    words = [
        "sweep",
        "--grid",
        "rules.strength=0,0.3",
        "--grid",
        "rules.variant=none,mine.py",
        "--out",
        "s",
        "--no-gifs",
        "--eval-every",
        0,
        *STUDY,
    ]
    plain = cli(*words).json["summary"]
    saved = {file: file.stat().st_mtime_ns for file in Path("s").rglob("left.safetensors")}
    tests = "default", "variant=mine.py,strength=0.3", "right_paddle_height=2"
    result = cli(*words, *(word for one in tests for word in ("--test-rules", one))).json
    assert saved == {file: file.stat().st_mtime_ns for file in saved}
    standard, calm, gusty = rows = result["summary"]
    assert [row["score"] for row in rows] == [row["score"] for row in plain]
    assert standard["tests"]["default"]["score"] == standard["score"][0]
    assert (
        gusty["tests"][tests[1]]["score"] == gusty["score"][0] != calm["tests"]["default"]["score"]
    )
    assert all(row["tests"][tests[2]]["score"] > row["tests"]["default"]["score"] for row in rows)
    assert float(rows_of("s/summary.csv")[2][f"under {tests[1]}"]) == pytest.approx(
        gusty["score"][0]
    )
    assert f"under {tests[2]}" in Path("s/summary.md").read_text().replace("\\", "")
    assert f"{tests[2]}, with no more training, all on the left, where" in result["protocol"]
    assert "half on each side, labelled without its variant's inputs" in result["protocol"]
    Path("mine.py").write_text(MINE.replace("120", "121"))
    assert "mine.py has changed" in cli(*words).err


@pytest.mark.slow
@pytest.mark.usefixtures("no_study_figures")
def test_tune_and_compare_take_test_rules_and_refuse_what_cannot_play_there(cli):
    tested = "--test-rules", "variant=gravity"
    compared = cli("compare", "ac", "vpg", "--trials", 0, "--out", "c", *tested, *STUDY).json
    tuned = cli("tune", "--trials", 2, "--tune-seeds", 1, "--out", "t", *tested, *STUDY).json
    assert compared["tests"]["ac"] == tuned["tests"]["default"]
    assert "under variant=gravity" in Path("c/compare.html").read_text()
    assert "Under variant=gravity, " in compared["verdict"]
    for words in (["ac", "zero"], ["ac", "vpg", "--against", "solver"]):
        refused = cli("compare", *words, "--trials", 0, *tested, *STUDY)
        assert (refused.status, "does not model" in refused.err) == (2, True)
    assert not Path("saves").exists()


@pytest.mark.slow
def test_a_player_learns_gravity_and_tells_it_from_its_opposite():
    run = pongbox.train(
        rules="variant=gravity,gravity=0.3",
        frames=1e7,
        **QUICK | {"games": None, "frames_per_epoch": None},
    )
    down, up = (
        pongbox.match(run, "tracker", rules=f"variant=gravity,gravity={pull}").win_rate
        for pull in (0.3, -0.3)
    )
    assert down > 0.6 and down > up + 0.2


def test_the_mixture_example_leaves_one_out():
    def walls(without):
        env = PongEnv(600, 0, f"variant={ROOT}/examples/mixture.py,without={without}")
        return np.mean(env.observe("left", "pixels")[:, 0, :, 15:17].sum(axis=(1, 2)) > 1000)

    assert (walls("wall"), round(10 * walls("spin"))) == (0, 2)
