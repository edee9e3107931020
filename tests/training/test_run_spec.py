"""A run has one description, which is resolved before anything is built, and one reader."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, SMALL

import pongbox
from pongbox.players import PPO
from pongbox.training import Run
from pongbox.training.planning.resolving import resolve
from pongbox.training.planning.run_spec import diff


def test_resolving_builds_nothing_and_writes_nothing(tmp_path):
    class Unbuildable(PPO):
        def build(self):
            raise AssertionError

    player = Unbuildable()
    spec = resolve({"left": player, "right": "league", "rival": ["es"], "pool": ["champion"]})
    assert spec.players["left"].settings.optimizer == "soap"
    assert player.settings == PPO().settings
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "given",
    [
        {"left": "es:population=8", "right": "ac", "rules": "variant=wall"},
        {"left": "ac:obs=pixels,size=8", "right": "champion:frozen=true"},
        {"left": "ppo:init=champion", "right": "league", "rival": ["vpg"], "pool": ["tracker"]},
    ],
)
def test_the_spec_is_what_runs_and_resolves_to_itself(given):
    spec, run = resolve(given | QUICK), pongbox.train(**given, epochs=1, **QUICK)
    for name, player in spec.players.items():
        assert run.players[name].settings == player.settings
    assert not diff(spec.as_table(), resolve(run.spec).as_table())


def test_a_diff_names_what_differs_and_nothing_else():
    def table(**given):
        return resolve({"left": "ppo", "games": 64} | given).as_table()

    assert diff(table(), table(epochs=7, workers=1, left="ppo:label=Ada")) == {}
    assert diff(table(), table(seed=1, left="ppo:lr=0.5", right="planner")) == {
        "seed": "1",
        "left.lr": "0.5",
        "right": "planner",
    }


def test_a_run_on_disk_opens_as_it_was_returned():
    run = pongbox.train("tracker", SMALL["dqn"], epochs=2, **QUICK)
    opened = Run(shutil.move(run.path, "moved"))
    assert (opened.epochs, list(opened.learners), opened.left.name()) == (2, ["right"], "tracker")
    np.testing.assert_array_equal(opened.right.weights, run.right.weights)
    assert opened.spec["right"]["batch"] == 32
    assert [row["epoch"] for row in opened.metrics] == [1, 2]


REWARD = "def reward(step):\n    return {}step.reward\n"
VARIANT = """
from pongbox.pong_env import Variant
class Mine(Variant):
    def frame(self, game):
        game.ball_vy += {}0.01
"""


@pytest.mark.parametrize(
    ("text", "setup"),
    [
        (REWARD, {"left": f"{SMALL['dqn']},reward=mine.py"}),
        (VARIANT, {"left": SMALL["dqn"], "rules": "variant=mine.py"}),
    ],
)
@pytest.mark.parametrize("is_in_a_helper", [False, True])
def test_an_edited_file_is_another_reward_or_variant(text, setup, is_in_a_helper):
    def write(sign, comment=""):
        Path("signs.py").write_text(f"SIGN = {sign}\n")
        own = "signs.SIGN * " if is_in_a_helper else f"{sign} * "
        Path("mine.py").write_text("import signs\n" * is_in_a_helper + text.format(own) + comment)

    def replay_of(**way):
        return len(pongbox.train(**way, code="mine.py", quiet=True, gifs=False).left.replay)

    write(1)
    run = pongbox.train(**setup, epochs=1, **QUICK)
    ways = {"fork": run.path, "epochs": 1}, {"left": run.path, "epochs": 0}
    write(1, "# Only a comment is new.\n")
    assert all(replay_of(**way) for way in (*ways, {"resume": run.path}))
    write(-1)
    assert not any(replay_of(**way) for way in ways)
    with pytest.raises(ValueError, match=r"\.py has changed.*--fork"):
        replay_of(resume=run.path)
