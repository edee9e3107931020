"""Handicaps, transforms with memory, and rules that are drawn at each serve."""

import gymnasium
import numpy as np
import pytest
from scalar_game import Game
from setups import QUICK

from pongbox.adapters.pettingzoo_env import parallel_env
from pongbox.engine.matches import play_points
from pongbox.players import FunctionPlayer, Learner, Player, Policy, load_policy
from pongbox.players.core.function_player import FunctionPolicy
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import PongEnv, Rules, Transform
from pongbox.pong_env.court import Court
from pongbox.pong_env.drawing import HEADER, Painter, Scene
from pongbox.pong_env.observations.handicaps import Handicaps
from pongbox.pong_env.observations.view import View
from pongbox.pong_env.rules import DRAWN_RULES
from pongbox.training import match, train
from pongbox.utils.seeds import derive

ID = "pongbox.adapters.gymnasium_env:Pongbox-v1"


def seen(steps=30, games=200, actions=None, **options):
    """[steps, games, ...]: what an agent sees while it makes the same moves as ever."""
    env, rng = gymnasium.make_vec(ID, games, **options), np.random.default_rng(0)
    moves = rng.integers(3, size=(steps - 1, games)) if actions is None else actions
    obs = np.array([env.reset(seed=0)[0], *(env.step(move)[0] for move in moves)])
    assert all(row in env.observation_space for row in obs)
    return obs


@pytest.mark.parametrize("obs", ["state", "pixels"])
def test_delay_shows_the_court_as_it_was_and_the_serve_until_then(obs):
    plain = seen(obs=obs, stack=1)
    np.testing.assert_array_equal(
        seen(obs=obs, stack=1, delay=5), plain[np.maximum(np.arange(30) - 5, 0)]
    )


def test_delay_counts_frames_whatever_the_frameskip():
    moved = seen(8, frameskip=4, delay=6)[..., 0] * 128
    assert abs(moved).max(axis=1).tolist() == [3 * max(4 * step - 6, 0) for step in range(8)]


def test_hide():
    plain = seen()
    np.testing.assert_array_equal(seen(hide="velocities"), plain * [1, 1, 0, 0, 1, 0, 1, 0])
    np.testing.assert_array_equal(
        seen(hide="Opponent, velocities"), plain * [1, 1, 0, 0, 1, 0, 0, 0]
    )
    whole, hidden = seen(obs="pixels"), seen(obs="pixels", hide="opponent")
    assert whole[..., 29:].any() > hidden[..., 29:].any()
    np.testing.assert_array_equal(hidden[..., :29], whole[..., :29])
    with pytest.raises(ValueError, match="stack=1"):
        load_policy("ac:obs=pixels,hide=velocities")


def test_noise_is_gaussian_and_independent():
    noise = (seen(games=2000, noise=0.1) - seen(games=2000)).reshape(-1, 8) / 0.1
    np.testing.assert_allclose(np.cov(noise.T), np.eye(8), atol=0.025)
    assert np.mean(abs(noise) > 2) == pytest.approx(0.0455, abs=0.005)
    dark = seen(3, obs="pixels", noise=0.2)[seen(3, obs="pixels") == 0] / 255
    assert np.sqrt(2 * np.mean(dark**2)) == pytest.approx(0.2, rel=0.02)  # half is cut off at black


@pytest.mark.parametrize("obs", ["state", "pixels"])
def test_they_combine_in_order_and_a_stack_keeps_what_was_seen(obs):
    options = {"obs": obs, "size": 8, "delay": 2, "noise": 0.1, "flicker": 0.25}
    single = seen(stack=1, **options).reshape(30, 200, 1, -1)
    assert np.mean(~single.any(axis=3)) == pytest.approx(0.25, abs=0.02)
    expected = np.concatenate(
        [single[np.maximum(np.arange(30) - back, 0)] for back in (2, 1, 0)], axis=2
    )
    np.testing.assert_array_equal(seen(stack=3, **options).reshape(30, 200, 3, -1), expected)


def test_a_sticky_paddle_repeats_its_last_move():
    actions = np.tile([[1], [2]], (10, 2000))
    moves = np.round(seen(actions=actions, games=2000, sticky=0.3)[..., 5])
    wanted = np.where(actions == 1, -1, 1)
    assert ((moves[1:] == wanted) | (moves[1:] == moves[:-1])).all()
    assert np.mean((moves[1:] != wanted)[wanted != moves[:-1]]) == pytest.approx(0.3, abs=0.01)


class Plain(Player):
    def policy(self, sample=False):
        return load_policy("predictor")


@pytest.mark.parametrize(
    "handicap", ["delay=20", "hide=velocities", "noise=0.3", "flicker=0.9", "sticky=0.95"]
)
def test_each_weakens_any_player(handicap):
    own = Plain(**dict([handicap.split("=")]))
    for player in (f"predictor:{handicap}", f"planner:{handicap}", f"champion:{handicap}", own):
        assert match(player, "predictor", points=60).win_rate < 0.35
    assert match(f"solver:depth=1,{handicap}", "predictor", points=10).win_rate < 0.6


def test_they_travel_with_a_save_and_a_spec_may_change_them():
    run = train("ac:delay=3,sticky=0.1,stack=2", epochs=1, **QUICK).path
    assert load_policy(run).view.handicaps == Handicaps(delay=3, sticky=0.1)
    assert load_policy(f"{run}:delay=0").view.handicaps == Handicaps(sticky=0.1)
    with pytest.raises(ValueError, match="stack=2"):
        load_policy(f"{run}:stack=1")


def test_a_users_own_setting_of_the_same_name_is_no_handicap():
    class Own(Plain):
        class Settings(Player.Settings):
            noise: float = 5.0

    assert match(Own(), "tracker", points=50) == match(Plain(), "tracker", points=50)


def test_each_agent_has_its_own():
    env = parallel_env(
        delay={"player_1": 2}, stack=(3, 1), hide=("opponent", None), obs=("dict", "state")
    )
    env.reset(seed=0)
    for _ in range(4):
        obs = env.step({"player_0": 1, "player_1": 2})[0]
    assert obs["player_0"] in env.observation_space("player_0")
    assert (obs["player_0"]["me"][:, 0] * 128).tolist() == [-8, -12, -16]
    assert (obs["player_1"][4] * 128, obs["player_0"]["opponent"].any()) == (8, False)


class Late(Transform):
    """A delay of one decision."""

    def initial_memory(self):
        return {"last": np.zeros(8, np.float32)}

    def __call__(self, obs, turn):
        last, turn.memory["last"] = np.where(turn.new_point[:, None], obs, turn.memory["last"]), obs
        return last


def test_a_transform_with_memory_can_be_a_delay():
    def weights(epochs, **settings):
        return train(Remembers(**settings), epochs=epochs, **QUICK)

    built_in, own = weights(4, delay=4), weights(2, transform=Late())
    assert (
        train(resume=own.path, code=[Remembers, Late()], epochs=4).left.sums == built_in.left.sums
    )


class Remembers(Learner):
    wants_opponent_actions = True

    def build(self):
        self.sums = []

    def policy(self, sample=False):
        return FunctionPolicy(lambda obs: 1 + (obs[:, 1] > obs[:, 4]), 4, self.view)

    def learn(self, experience):
        self.sums.append(float(experience.obs.sum()))
        vars(type(self)).get("log", []).append(experience)


def test_a_transforms_random_numbers_are_not_its_policys():
    draws = []

    class Shows(Transform):
        def __call__(self, obs, turn):
            obs[:, 0], obs[:, 1] = turn.noise, turn.games
            return obs

    class Looks(Policy):
        def decide(self, obs, turn):
            assert obs[:, 1].tolist() == turn.games.tolist()
            draws.append([obs[:, 0], turn.noise])
            return np.zeros(len(obs), int)

    play_points(Looks(1, View(transform=Shows())), load_policy("random"), 300, 0, Rules())
    assert abs(np.corrcoef(np.hstack(draws))[0, 1]) < 0.03


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("opponent", ["tracker", "ac:frameskip=2,frozen=true,sample=false"])
def test_the_opponents_actions_are_recorded_on_request(opponent, whole):
    class Logs(Remembers):
        log, whole_points = [], whole

    train(Logs(), opponent, epochs=3, **QUICK)
    rival = load_entrant(opponent, seed=derive(0, "player", "right")).policy()
    assert len(Logs.log) > 3
    for found in Logs.log:
        mirrored = (found.obs[found.live] * [-1, 1, -1, 1, 1, 1, 1, 1])[:, [0, 1, 2, 3, 6, 7, 4, 5]]
        np.testing.assert_array_equal(found.opponent_actions[found.live], rival.act(mirrored))


def test_a_range_is_drawn_at_each_serve_once_for_both_or_for_each_side():
    court = Court(
        4000,
        0,
        Rules.of(
            "paddle_height=24..56,left_paddle_speed=2..6,right_paddle_speed=2..6,speed_up=1..1.4"
        ),
    )
    court.serve()
    first = court.drawn.copy()
    assert np.quantile(first[3], [0, 0.25, 1]) == pytest.approx([24, 32, 56], abs=0.7)
    np.testing.assert_array_equal(first[3], first[4])
    np.testing.assert_allclose(np.corrcoef([*first[:4], court.ball[1]]), np.eye(5), atol=0.06)
    court.abandon_points(slice(None))
    court.serve()
    assert (court.drawn != first).mean() > 0.999


def test_the_game_and_its_pictures_follow_the_draw():
    env = PongEnv(
        1, rules="left_paddle_height=10..90,paddle_speed=1..8,speed_up=1..2", size=256, stack=1
    )
    tracker = load_policy("tracker")
    for _ in range(6):
        court, ended = env._court, False
        drawn = dict(zip(DRAWN_RULES, court.drawn[:, 0].tolist(), strict=True))
        game = Game(*court.ball[:, 0].tolist(), [0, 0], Rules(**drawn))
        picture = np.array(Painter().draw(Scene.of(court)))[HEADER:, 16]
        assert np.count_nonzero(picture) == round(drawn["left_paddle_height"])
        while not ended:
            game.x, game.y, game.vx, game.vy = court.ball[:, 0].tolist()  # or rounding would grow
            actions = [tracker.act(env.observe(side)) for side in ("left", "right")]
            ended = env.step(*actions)[1][0]
            assert game.frame(np.ravel(actions))[1] == ended
            assert env.final_observation("left")[0] == pytest.approx(game.observe(0), abs=1e-4)
        height = env.final_observation("left", "pixels")[0, 0, :, 16].sum() / 255
        assert height == pytest.approx(drawn["left_paddle_height"], abs=0.02)


def test_ranges_as_people_write_them():
    shared = Rules.of("paddle_height=24..56")
    assert (
        shared
        == Rules(paddle_height=[24, 56])
        == Rules.of("paddle_height = 24.0 .. 56")
        == Rules.of(str(shared))
    )
    assert Rules.of("left_paddle_height=30", shared).bounds("right_paddle_height") == (24, 56)
    for bad in ("56..24", "1..40", "24..", "24...56", "left"):
        with pytest.raises(ValueError, match="should be"):
            Rules.of(f"paddle_height={bad}")


def test_the_planner_is_told_the_draw():
    rules, told = "paddle_height=16..32", load_policy("planner")
    rates = [
        match(one, "predictor", points=200, rules=rules).win_rate
        for one in ("planner", FunctionPlayer(told.act))
    ]
    assert rates[0] > 0.8 > 0.4 > rates[1]
