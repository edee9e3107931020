"""What a variant's code can do to a game, and what it is told when it does wrong."""

import random
import textwrap
from pathlib import Path

import numpy as np
import pytest
from setups import QUICK, QUICK_FLAGS, ROOT

import pongbox
from pongbox.pong_env import PongEnv, Rules, Variant, mirrored, simulate

BUILT_IN = ("gravity", "spin", "wall", "wind", "shrink")
STAY = np.zeros(16, int)


class Nothing(Variant):
    def frame(self, game):
        pass


class Fall(Variant):
    pull: float = 0.15

    def frame(self, game):
        game.ball_vy += self.pull


class Breeze(Variant):
    """It favours the left player."""

    def frame(self, game):
        game.ball_vx += 0.03


def follow(env, side):
    obs = env.observe(side)
    return np.where(abs(obs[:, 1] - obs[:, 4]) < 0.03, 0, 1 + (obs[:, 1] > obs[:, 4]))


def played(rules, frames=300, games=16):
    """Each frame's state, rewards and ends, as both paddles follow the ball."""
    env, rows = PongEnv(games, 3, rules), []
    for _ in range(frames):
        results = env.step(follow(env, "left"), follow(env, "right"))
        rows.append((env.final_observation("left"), *results))
    return [np.array(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("variant", [Variant, Nothing, Fall(pull=0)])
def test_a_variant_that_changes_nothing_is_the_standard_game(variant):
    for ours, standard in zip(played(variant), played(None), strict=True):
        np.testing.assert_array_equal(ours, standard)
    pair = "tracker:delay=3,sticky=0.2", "predictor"
    results = [pongbox.match(*pair, points=200, rules=rules) for rules in (variant, None)]
    assert len({(one.wins, one.frames) for one in results}) == 1


def test_its_settings_are_rules_like_any_other(cli):
    rules = Rules.of("variant=Gravity, gravity=0.3, paddle_height=30")
    assert rules == Rules(variant="gravity", gravity=0.3, paddle_height=30) == Rules.of(str(rules))
    assert Rules.of("variant=none", rules) == Rules(paddle_height=30)
    assert Rules.of("variant=wind", rules) == Rules(variant="wind", paddle_height=30)
    assert Rules.of("default", rules) == Rules()
    assert "each frame adds" in cli("players", "variant=gravity").out
    for text, said in [
        ("gravity=0.3", "A variant has rules of its own"),
        ("variant=gravety", "Did you mean 'gravity'"),
        ("variant=wall,wall_height=900", "at most 200"),
        ("variant=gone.py", "no file 'gone.py'"),
    ]:
        refused = cli("match", "tracker", "tracker", "--rules", text)
        assert (refused.status, said in refused.err) == (2, True), refused.err


def test_a_ball_that_stands_still_stays_and_one_beyond_a_line_meets_the_paddle():
    class Held(Variant):
        def frame(self, game):
            game.ball_x, game.ball_vx = np.array([[-104, 104, 0, 50]])[0, game.frames % 4], 0

    obs, _, terminated, _ = played(Held, 40)
    assert not terminated.any()
    assert (128 * obs[:, 0, 0]).tolist() == [104, 0, 50, -104] * 10

    class Thrown(Variant):
        def serve(self, game):
            game.ball_x, game.ball_vx, game.ball_vy = 120, 0.01, 0
            game.ball_y = np.where(game.ball_y > 0, 10, 60)

    env = PongEnv(16, 0, Thrown)
    at_paddle = env.observe("left")[:, 1] < 20 / 128
    np.testing.assert_array_equal(env.step(STAY, STAY)[1], ~at_paddle)
    assert (env.observe("left")[at_paddle, 2] < 0).all()


class Counting(Variant):
    """Pays for each return, and gives the point to the first side with two."""

    values = {"returns": [0, 0]}

    def frame(self, game):
        game.returns += game.returned
        game.reward += 0.25 * game.returned
        game.end(game.returns.max(axis=0) >= 2, game.returns.argmax(axis=0))
        game.end((game.frames == 100) & (game.ball_y > 0), None)


def test_it_gives_rewards_and_ends_points_and_every_count_agrees():
    points = pongbox.record(
        "tracker:sticky=0.8", "tracker", points=200, rules=Counting(hit_reward=1)
    )
    totals = np.bincount(points.point, points.rewards)
    returns = (totals - points.results) / 1.25
    assert set(returns.round(4)) == {0, 1, 2}
    assert (points.results[returns == 2] == 1).all()
    assert set(points.lengths[points.results == 0]) == {100}

    row = pongbox.train("tracker", rules=Counting(), epochs=1, **QUICK).metrics[0]
    won = row["left_win_rate"] - row["right_win_rate"]
    assert row["left_return"] == pytest.approx(won + 0.25 * row["left_rally_length"])
    run = pongbox.train(
        "es:population=4,trials=4", rules=Counting(win_reward=0, loss_reward=0), epochs=3, **QUICK
    )
    assert max(row["left_best_fitness"] or 0 for row in run.metrics) > 0


def test_draws_are_each_games_own_and_differ_from_call_to_call():
    class Jitter(Variant):
        values = {"a": 0, "b": 0, "c": 0}

        def frame(self, game):
            game.a, game.b, game.c = game.uniform(), game.uniform(2)[:, 0], game.normal()

        def inputs(self, game, side):
            return np.stack([game.a, game.b, game.c], axis=1)

    many, few = (played(Jitter, 30, games)[0][..., 8:] for games in (256, 4))
    np.testing.assert_array_equal(many[:, :4], few)
    draws = many.reshape(-1, 3)
    np.testing.assert_allclose(np.corrcoef(draws.T), np.eye(3), atol=0.05)
    np.testing.assert_allclose(draws.std(axis=0), [12**-0.5, 12**-0.5, 1], atol=0.03)


def test_shapes_and_sizes_are_drawn_for_each_side_and_are_delayed():
    class Block(Variant):
        def frame(self, game):
            game.paddle_height[0] = 80

        def shapes(self, game):
            return np.stack(
                [0 * game.frames - 60, 8 * game.frames - 100, *[8 + 0 * game.frames] * 2], 1
            )[:, None]

    gym = pytest.importorskip("gymnasium")
    seen = {}
    for options in ({}, {"side": "right"}, {"delay": 1}):
        env = gym.make(
            "pongbox.adapters.gymnasium_env:Pongbox-v1", obs="pixels", rules=Block(), **options
        )
        env.reset(seed=0)
        env.step(0)
        seen[str(*options)] = env.step(0)[0]
    assert seen[""][:, 4:6, 8].tolist() == [[255, 0], [0, 255]]
    assert seen["side"][1, 5, 31 - 8] == seen["delay"][1, 4, 8] == 255
    own_paddle = seen["delay"][:, :, 1:3].sum(axis=(1, 2)) / 255
    np.testing.assert_allclose(own_paddle, [5, 10], atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_one_is_fair_matters_and_works_as_a_copy(name):
    rules = Rules(variant=name)
    row = pongbox.train(
        "predictor",
        "predictor",
        rules=rules,
        epochs=1,
        **QUICK | {"games": 512, "frames_per_epoch": 10**6},
    ).metrics[0]
    assert row["draws"] < row["points"] / 100
    assert abs(row["left_wins"] - row["right_wins"]) < 4 * row["points"] ** 0.5
    Path("mine.py").write_text((ROOT / f"pong_env/variants/built_in/{name}.py").read_text())
    own, copied, plain = (
        pongbox.match("predictor", "tracker", points=100, rules=one).frames
        for one in (rules, "variant=mine.py", None)
    )
    assert own == copied != plain


@pytest.mark.parametrize("variant", [Fall(), Breeze(), Fall(left_paddle_height=60)])
@pytest.mark.parametrize("side", ["left", "right"])
def test_simulate_is_the_game_from_either_side(variant, side):
    env, rng = PongEnv(64, 0, variant), np.random.default_rng(0)
    own = variant.seen_from(side == "right")
    for _ in range(80):
        before, (left, right) = env.observe(side), rng.integers(3, size=(2, 64))
        rewards, terminated, _ = env.step(left, right)
        after, earned, ended = simulate(before, *(left, right)[:: 1 - 2 * (side == "right")], own)
        np.testing.assert_allclose(after, env.final_observation(side), atol=1e-6)
        np.testing.assert_array_equal([earned, ended], [rewards[int(side == "right")], terminated])
    assert mirrored(after).shape == (64, 8)


class Late(Variant):
    def frame(self, game):
        game.ball_vy += 0.1 * (game.frames > 1500)


@pytest.mark.parametrize("rules", ["variant=spin", "variant=shrink", Late])
def test_simulate_refuses_what_an_observation_does_not_hold(rules):
    with pytest.raises(ValueError, match="which an observation does not hold"):
        simulate(PongEnv(2).observe("left"), 0, 0, rules)


# The line at fault is marked.
BAD = {
    "ZeroDivisionError": "def frame(self, game):\n    game.ball_x += 0\n    1 / 0  # !",
    "has shape": "def frame(self, game):\n    game.ball_vy = game.ball_vy + game.normal(1)  # !",
    "not finite": "def frame(self, game):\n    game.ball_vy /= 0 * game.ball_x  # !\n    x = 1",
    "outside the court": "def serve(self, g):\n    x = 1\n    g.ball_y[:] = 200  # !\n    x = 2",
    "paddle_height -": "def frame(self, game):\n    game.paddle_height -= 50 * game.returned  # !",
    "Did you mean 'ball_vy'": "def frame(self, game):\n    game.bal_vy = 1  # !",
    "can only be read": "def frame(self, game):\n    game.frames = 1  # !",
    "may change the game": "def inputs(self, game, side):\n    game.ball_x = 1  # !",
    "[games, k]": "def inputs(self, game, side):\n    x = game.ball_x\n    return x  # !",
    "[games, k, 4]": "def shapes(self, game):\n    return np.zeros((len(game), 4))  # !",
    "not NoneType": "def shapes(self, game):\n    np.zeros((len(game), 1, 4))  # !",
    "positional argument": "def inputs(self, game):  # !\n    return 0",
    "global generator": "def frame(self, game):\n    kick = np.random.rand()  # !\n    x = kick",
    "draws from a": "def frame(s, g):\n    if any(g.frames > 1800):\n        random.random()  # !",
    "self.count": "def frame(self, game):\n    self.count = 1  # !",
    "self._last": "def serve(self, game):\n    self._last = 1  # !",
    "state on self": "seen = []\ndef frame(self, game):\n    self.seen.append(1)  # !\n    x = 1",
    "played again": "def frame(self, g):  # !\n    g.ball_vy += RNG.normal(0, 0.1, len(g))",
    "depends on the others": "def frame(self, g):  # !\n    g.ball_vy += g.ball_vy[0] / 99",
    "winner should be": "def frame(self, game):\n    game.end(game.frames > 5, 2)  # !",
    "Nothing calls step": "def step(self, game):\n    pass",
    "left_paddle_height": "paddle_height: float = 20",
    "without a type": "values: dict = {'a': 0}",
    "cannot have the name": "values = {'ball_x': 0}",
    "uses the name rewards": "def rewards(self):\n    pass",
}


def write_variant(body):
    head = "import random\nimport numpy as np\nfrom pongbox.pong_env import Variant\n"
    head += "RNG = np.random.default_rng(0)\nclass Mine(Variant):  # !\n"
    Path("mine.py").write_text(text := head + textwrap.indent(body, "    ") + "\n")
    return text[: text.rindex("# !")].count("\n") + 1


@pytest.mark.parametrize("said", BAD)
def test_bad_code_is_refused_before_training_with_its_line(cli, said):
    line, generator = write_variant(BAD[said]), random.getstate()
    refused = cli("train", "--rules", "variant=mine.py", *QUICK_FLAGS)
    assert (refused.status, refused.err.count("\n")) == (2, 1), refused.err
    assert all(part in refused.err for part in (said, "mine.py", f"line {line}")), refused.err
    assert not Path("saves").exists()
    assert random.getstate() == generator


@pytest.mark.parametrize("workers", [1, 2])
def test_code_that_fails_in_training_leaves_the_last_good_save(workers):
    line = write_variant(
        "def frame(self, game):\n    import os\n    if os.path.exists('broken'):\n"
        "        game.ball_x = np.nan  # !"
    )
    setup = {"rules": "variant=mine.py", "out": "run", "save_every": 1, "workers": workers, **QUICK}
    with pytest.raises(ValueError, match=rf"mine.py', line {line}, in frame: .* not finite"):
        pongbox.train(
            **setup, on_epoch=lambda row: (row["epoch"] == 2 and Path("broken").touch()) or None
        )
    Path("broken").unlink()
    assert pongbox.train(resume="run", epochs=3, code="mine.py", quiet=True).frames < 3000
