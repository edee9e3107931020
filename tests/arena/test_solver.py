"""The solver as a player, as an attacker and as a judge."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_run
from PIL import Image
from setups import QUICK

from pongbox.arena import analyze, exploit
from pongbox.arena.analysis.blunders import judge_point
from pongbox.engine.traces import Serve, Trace
from pongbox.players import Player, Policy, load_policy
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.physics import Physics
from pongbox.pong_env.solving.judge import AT_ONCE, Judge
from pongbox.training import match, train

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("opponent", "share"), [("planner", 0.9), ("champion", 0.95), ("solver:depth=3", 0.6)]
)
def test_it_beats_the_others(opponent, share):
    assert match("solver", opponent, points=120).win_rate >= share


@pytest.mark.parametrize(
    "rules", ["paddle_speed=5", "right_paddle_speed=2", "paddle_height=41", "paddle_height=24..56"]
)
def test_rules_that_it_cannot_solve_exactly_are_refused(cli, rules, tmp_path):
    for words in (
        "match solver tracker",
        "train --right league --pool solver",
        "analyze tracker tracker",
    ):
        refused = cli(*words.split(), "--rules", rules)
        assert (refused.status, "solver is exact only" in refused.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_it_plays_in_a_pool_on_workers_and_resumes():
    setup = {"left": "ppo", "right": "league", "pool": "solver:depth=2", **QUICK}
    half = train(**setup, epochs=2, workers=2)
    train(resume=half.path, epochs=4, quiet=True)
    assert_same_run(train(**setup, epochs=4).path, half.path, 4)


def test_it_plays_outside_the_loop():
    env, results = PongEnv(32), []
    solver, planner = load_policy("solver:depth=4"), load_policy("planner")
    for _ in range(700):
        rewards, ended, _ = env.step(
            solver.act(env.observe("left")), planner.act(env.observe("right"))
        )
        results += list(rewards[0, ended])
    assert np.mean(np.array(results) > 0) > 0.8


def replayed(win, victim):
    """The attacker's reward for a saved win, by the public interface alone."""
    env, side = PongEnv(1, seed=win["serve"]["seed"]), win["side"] == "right"
    assert env.observe("left")[0, 1] * 128 == win["serve"]["y"]
    for frame, action in enumerate(win["actions"]):
        if frame % victim.frameskip == 0:
            reply = victim.act(env.observe("left" if side else "right", victim.view.kind))
        rewards, ended, _ = env.step(*([action], reply)[:: -1 if side else 1])
    return rewards[int(side), 0] * ended[0]


def test_exploit_reports_each_kind_of_attacker_and_saves_its_wins(cli):
    found = cli("exploit", "champion", "--frames", 1, "--points", 60, "--workers", 1, "--json").json
    attacks = found["attacks"]
    assert [attack["kind"] for attack in attacks] == ["trained", "trained", "solver", "simulation"]
    assert len({attack["knew"] for attack in attacks}) == 3
    assert found["win_rate"] >= 0.98
    assert Image.open(found["gif"]).n_frames > 50
    for attack in attacks[2:]:
        wins = json.loads(Path(attack["run"], "wins.json").read_text())["wins"]
        assert len(wins) == round(attack["win_rate"] * attack["points"])
        assert [replayed(win, load_policy("champion")) for win in (wins[0], wins[-1])] == [1, 1]


def test_simulation_copies_what_a_pixel_player_has_seen():
    spec = train(
        "ac:obs=pixels,size=12,stack=3,frameskip=3", frames=1e6, **QUICK | {"games": 256}
    ).path
    assert (
        exploit(spec, attacker=["simulation"], points=40, rules="paddle_height=120").result.wins
        == 40
    )


@pytest.mark.parametrize(
    "victim", ["champion:sample=true", "random", "solver:depth=1", "tracker:sticky=0.001"]
)
def test_a_player_that_draws_is_not_simulated(victim):
    with pytest.raises(ValueError, match="draws at random"):
        exploit(victim, attacker=["simulation"])


def one_flight(paddle, actions, frameskip=1):
    """A level ball comes at y = 0, as many frames from the line as there are actions."""
    ys = paddle + 4 * np.cumsum([0, *((0, -1, 1)[action] for action in actions)])
    xs = -104 + 16 * np.arange(len(ys))[::-1]
    obs = np.array(
        [[x / 128, 0, -1, 0, y / 128, 0, 0, 0] for x, y in zip(xs, ys, strict=True)], np.float32
    )
    moves = np.stack([actions, np.zeros_like(actions)], axis=1)
    point = Trace(Serve(0, 0), Physics.of(Rules()), obs, *moves.T, -1, 0, moves, None, None)
    return judge_point(point, Judge(Rules(), 0, 0, 1), frameskip)


def test_a_blunder_is_the_frame_on_which_the_ball_went_out_of_reach():
    (blunder,) = one_flight(32, [0, 0, 0, 1]).blunders  # two steps up were needed, and it made one
    assert (blunder.frame, blunder.kind, blunder.better, blunder.before) == (2, "defence", 1, 0)
    assert not one_flight(32, [0, 0, 1, 1]).blunders
    assert not one_flight(80, [0, 0, 0, 0]).blunders, "it was lost already"


def test_a_blunder_is_a_decision_and_what_a_frameskip_costs_is_counted_apart():
    (blunder,) = one_flight(32, [0, 0, 0, 0], frameskip=4).blunders
    assert (blunder.frame, blunder.better, blunder.mistake) == (0, 1, "miss")
    analysis = analyze("predictor:frameskip=8", "planner", points=40, depth=2)
    frames = [one.frame for point in analysis.points for one in point.blunders]
    assert {frame % 8 for frame in frames} == {0}
    assert analysis.statistics["unavoidable"] > 0
    assert sum(analysis.statistics["mistakes"].values()) == len(frames)
    assert analyze("predictor", "planner", points=40, depth=2).statistics["unavoidable"] == 0


def test_the_usual_mistake_comes_first():
    assert "most often misses a ball" in repr(analyze("random", "tracker", points=20, depth=2))


def test_a_sticky_paddle_is_judged_by_what_it_did():
    for point in analyze("planner:sticky=0.7", "tracker:sticky=0.7", points=40, depth=1).points:
        assert point.verdicts[-1] == AT_ONCE * point.trace.result


def test_better_players_blunder_less():
    rates = [
        analyze(name, "planner", points=60, depth=2).blunder_rate
        for name in ("random", "champion", "solver:depth=2")
    ]
    assert rates[0] > rates[1] > rates[2] == 0


def test_the_page_and_the_json(cli, trained):
    run = shutil.copytree(trained, "<b>x")
    done = cli("analyze", f"{run}:epoch=all", "tracker", "--points", 30, "--json")
    found, page = done.json, Path("analysis.html").read_text()
    assert "120 of 120 points" in done.err
    assert [row["epoch"] for row in found["epochs"]] == [0, 4, 8, 12]
    assert (
        found["epochs"][0]["blunder_rate"]
        > found["blunder_rate"]
        == found["blunders"] / found["flights"]
    )
    for key in ("flights", "attack", "defence"):
        assert sum(row[key] for row in found["by_rally_length"]) == found[key]
    assert ("&lt;b&gt;x" in page, "Next blunder" in page) == (True, True)
    assert all(one in page for one in ("Blunders per flight", "Where on the paddle", "pixels away"))
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="([^"]*)', page))


class Twitchy(Policy):
    def decide(self, obs, turn):
        return (3 * turn.noise).astype(int)


class Own(Player):
    def policy(self, sample=False):
        return Twitchy()


@pytest.mark.parametrize("player", ["ac:obs=pixels,size=8", "mfec", Own()], ids=str)
def test_any_player_gets_a_page(player):
    assert analyze(player, "tracker", points=2, out="page.html").blunder_rate > 0
    assert '"blunders":[{' in Path("page.html").read_text()
