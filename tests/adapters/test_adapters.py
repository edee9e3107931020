import runpy
import sys
import warnings

import gymnasium
import numpy as np
import pytest
import supersuit
from gymnasium.spaces import flatdim, flatten, flatten_space, unflatten
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import vector
from pettingzoo import test as zoo
from setups import ROOT

from pongbox.adapters import pettingzoo_env
from pongbox.adapters.pettingzoo_env import env as aec_env
from pongbox.adapters.pettingzoo_env import parallel_env
from pongbox.players import load_policy

ID = "pongbox.adapters.gymnasium_env:Pongbox-v1"
OPTIONS = [{}, {"obs": "dict", "frameskip": 4}, {"obs": "pixels", "size": 36, "frameskip": 3}]


@pytest.fixture
def no_warnings(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.mark.parametrize("options", [*OPTIONS, {"opponent": "ac:obs=pixels", "side": "right"}])
@pytest.mark.slow
def test_gymnasiums_checker(options, no_warnings):
    check_env(gymnasium.make(ID, **options).unwrapped)


@pytest.mark.parametrize("options", [*OPTIONS, {"frameskip": (3, 5)}, {"obs": ("pixels", "state")}])
def test_pettingzoos_own_tests(options, no_warnings):
    # These remarks are about the spaces that were asked for.
    if options.get("obs") == "dict":
        warnings.filterwarnings("ignore", "Observation (is not a NumPy|space for each agent)")
    if isinstance(options.get("obs"), tuple):
        warnings.filterwarnings(
            "ignore", "(Agents have different|Observations are different|Observations have)"
        )
    zoo.parallel_api_test(parallel_env(**options), 300)
    zoo.api_test(aec_env(**options), 300)
    zoo.parallel_seed_test(lambda: parallel_env(**options))
    zoo.seed_test(lambda: aec_env(**options), 200)


def test_pettingzoos_render_and_cycle_tests(no_warnings):
    zoo.render_test(aec_env)
    zoo.max_cycles_test(pettingzoo_env)


def test_only_a_due_agents_action_counts():
    env = parallel_env(frameskip={"player_0": 3, "player_1": 5})
    obs, infos = env.reset(seed=0)
    log = []
    for action in (1, 2, 2, 2, 2):
        obs, _, _, _, infos = env.step({"player_0": 0, "player_1": action})
        frame = round(abs(obs["player_0"][0]) * 128 / 3)
        log.append(
            (frame, infos["player_0"]["due"], infos["player_1"]["due"], obs["player_1"][4] * 128)
        )
    assert log == [
        (3, True, False, -12),
        (5, False, True, -20),
        (6, True, False, -16),
        (9, True, False, -4),
        (10, False, True, 0),
    ]
    assert obs["player_0"][0] == -obs["player_1"][0]
    with pytest.raises(ValueError, match="player_1 is due"):
        env.step({"player_0": 0})


def test_dict_observations_flatten_to_the_state_by_value():
    state, named = gymnasium.make(ID), gymnasium.make(ID, obs="dict")
    for env in (state, named):
        env.reset(seed=1)
    for _ in range(5):
        vector_obs, dict_obs = state.step(1)[0], named.step(1)[0]
    space = named.observation_space
    flat = flatten(space, dict_obs)
    assert (flat.dtype, flatdim(space), flatten_space(space)) == (
        np.float32,
        8,
        state.observation_space,
    )
    np.testing.assert_array_equal(flat, vector_obs)
    np.testing.assert_array_equal(flatten(space, unflatten(space, flat)), flat)
    batched = vector.FlattenObservation(gymnasium.make_vec(ID, 3, obs="dict"))
    np.testing.assert_array_equal(
        batched.reset(seed=1)[0], gymnasium.make_vec(ID, 3).reset(seed=1)[0]
    )


def test_the_vector_env_plays_the_real_game_under_standard_wrappers():
    native = gymnasium.make_vec(ID, 256)
    assert type(native).__name__ == "PongboxVectorEnv"
    env, predictor = (
        vector.RecordEpisodeStatistics(native, buffer_length=10**5),
        load_policy("predictor"),
    )
    obs, ended = env.reset(seed=0)[0], np.zeros(256, bool)
    for _ in range(4000):
        obs, rewards, terminated, truncated, _ = env.step(predictor.act(obs))
        assert not obs[ended, 0].any()
        assert not rewards[~terminated].any()
        assert (abs(obs[terminated, 0]) == 104 / 128).all()
        ended = terminated | truncated
    assert np.mean(np.array(env.return_queue) > 0) == pytest.approx(0.811, abs=0.03)
    wrapped = vector.NormalizeReward(vector.NormalizeObservation(gymnasium.make_vec(ID, 4)))
    wrapped.reset(seed=0)
    assert wrapped.step(wrapped.action_space.sample())[0].shape == (4, 8)


def test_the_single_env_is_the_vector_envs_first_game():
    options = {"opponent": "ac:frameskip=3", "frameskip": 4}
    single, many = gymnasium.make(ID, **options), gymnasium.make_vec(ID, 2, **options)
    np.testing.assert_array_equal(single.reset(seed=5)[0], many.reset(seed=5)[0][0])
    done = False
    for action in np.random.default_rng(0).integers(3, size=200):
        expected = many.step([action, 0])
        obs, reward, done = (single.reset()[0], 0, False) if done else single.step(action)[:3]
        np.testing.assert_array_equal(obs, expected[0][0])
        assert (reward, done) == (expected[1][0], expected[2][0])


def test_the_errors_that_users_expect():
    single, many, both = gymnasium.make(ID).unwrapped, gymnasium.make_vec(ID, 2), parallel_env()
    for env, wrap in (
        (single, lambda a: a),
        (many, lambda a: [a, a]),
        (both, lambda a: dict.fromkeys(both.possible_agents, a)),
    ):
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(wrap(0))
        env.reset()
        for bad in (3, -1, 0.5, None):
            with pytest.raises(gymnasium.error.InvalidAction):
                env.step(wrap(bad))
    for make in (lambda **options: gymnasium.make(ID, **options), parallel_env):
        with pytest.raises(TypeError, match="frame_skip"):
            make(frame_skip=2)
        for options in ({"obs": "rgb"}, {"frameskip": 0}, {"rules": "speedup=2"}):
            with pytest.raises(ValueError, match=r"Unknown|should be"):
                make(**options)


@pytest.mark.slow
@pytest.mark.parametrize("obs", ["state", "pixels"])
def test_the_stable_baselines3_example(obs, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sb3", "--obs", obs, "--steps", "1000", "--points", "20"])
    runpy.run_path(str(ROOT / "examples/sb3_ppo.py"), run_name="__main__")
    assert "of 20 points against tracker" in capsys.readouterr().out


def test_the_native_vector_env_gives_what_the_sync_one_does():
    options = {"obs": "pixels", "size": 8, "frameskip": 8, "opponent": "random"}
    envs = gymnasium.make_vec(ID, 3, **options), gymnasium.make_vec(ID, 3, "sync", **options)
    rng, endings = np.random.default_rng(0), 0
    for seed, mask in (
        (5, None),
        ([9, 9, 2], None),
        (None, None),
        (4, [1, 0, 1]),
        ([None, 1, 1], [1, 1, 0]),
    ):
        resets = [
            env.reset(seed=seed, options=mask and {"reset_mask": np.array(mask, bool)})
            for env in envs
        ]
        np.testing.assert_equal(*resets)
        for actions in rng.integers(3, size=(20, 3)):
            ours, theirs = (env.step(actions) for env in envs)
            np.testing.assert_equal(ours, theirs)
            endings += "is_success" in ours[4]
    assert endings > 10


def test_serves_follow_np_random():
    for env in (gymnasium.make(ID).unwrapped, parallel_env()):
        seeded = [env.reset(seed=3)[0], env.reset()[0]]
        env.np_random = np.random.default_rng(3)
        np.testing.assert_equal([env.reset()[0], env.reset()[0]], seeded)
        env.np_random = np.random.default_rng(4)
        assert str(env.reset()[0]) != str(seeded[0]) != str(seeded[1])


def test_supersuits_wrappers(no_warnings):
    def wrapped():
        env = supersuit.frame_skip_v0(parallel_env(), (2, 5))
        env = supersuit.frame_stack_v1(supersuit.sticky_actions_v0(env, 0.2), 3)
        return supersuit.clip_reward_v0(supersuit.normalize_obs_v0(env))

    zoo.parallel_api_test(wrapped(), 100)
    many = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(wrapped()), 2)
    assert many.reset(seed=0)[0].shape == (4, 24)
    assert sum(many.step(np.zeros(4, int))[2].sum() for _ in range(100)) > 4
    turns = supersuit.frame_skip_v0(aec_env(), 4)
    turns.reset(seed=0)
    for _ in range(4):
        turns.step(1)
    assert turns.observe("player_0")[4] * 128 == -32


@pytest.mark.parametrize("steps", [1, 5, 12])
def test_the_vector_environment_takes_a_step_limit_as_the_sync_one_does(steps):
    name, results = "pongbox.adapters.gymnasium_env:Pongbox-v1", []
    for mode in ("vector_entry_point", "sync"):
        envs = gymnasium.make_vec(name, 4, mode, max_episode_steps=steps, frameskip=4)
        envs.reset(seed=0)
        results.append([envs.step(np.zeros(4, int))[:4] for _ in range(40)])
    np.testing.assert_equal(*results)
    with pytest.raises(ValueError, match="Did you mean 'frameskip'"):
        gymnasium.make_vec(name, 2, frame_skip=2)
