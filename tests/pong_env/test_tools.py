"""The tools with which a player can search: simulate, mirrored, verdicts, rules and turn.record."""

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK, ROOT

import pongbox
from pongbox.players import ActorCritic, Learner, Player, Policy, load_policy
from pongbox.pong_env import PongEnv, Rules, mirrored, simulate, verdicts

UNEVEN = "left_paddle_height=23,right_paddle_speed=5.3,speed_up=1.3,left_hit_reward=0.25"


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("text", ["default", UNEVEN])
def test_simulate_is_the_game_bit_for_bit(text, side):
    env, rng, index = PongEnv(700, seed=1, rules=text), np.random.default_rng(0), side == "right"
    tracker, rules, ends = load_policy("tracker"), env.rules.seen_from(index), 0
    for _ in range(400):
        obs = env.observe(side)
        assert mirrored(obs).tobytes() == env.observe("left" if index else "right").tobytes()
        own, other = (
            np.where(rng.random(700) < 0.8, tracker.act(seen), rng.integers(3, size=700))
            for seen in (obs, mirrored(obs))
        )
        after, rewards, ended = simulate(obs, own, other, rules)
        real_rewards, terminated, _ = env.step(*((other, own) if index else (own, other)))
        assert after.tobytes() == env.final_observation(side).tobytes()
        assert (rewards == real_rewards[int(index)]).all()
        assert (ended == terminated).all()
        ends += ended.sum()
    assert ends > 700


def test_several_frames_are_single_ones_and_an_ended_point_stays():
    start = obs = PongEnv(50).observe("left")
    total = 0
    for _ in range(60):
        obs, rewards, ended = simulate(obs, 1, 2)
        total += rewards
    at_once = simulate(start, 1, 2, frames=60)
    for got, wanted in zip(at_once, (obs, total, ended), strict=True):
        np.testing.assert_array_equal(got, wanted)
    assert set(total[ended]) == {-1, 1}
    assert simulate(start[:0], 0, 0)[0].shape == (0, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((3, 0), "not 3"), (([0], 0), "shape"), ((0, 0, "paddle_height=24..56"), "drawn")],
)
def test_simulate_refuses_what_it_cannot_do(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate(PongEnv(2).observe("left"), *arguments)


def test_a_verdict_is_the_same_for_both_sides_and_comes_true():
    points = pongbox.record("solver:depth=2", "predictor", points=10)
    table = verdicts(points.observations, depth=2)
    theirs = verdicts(mirrored(points.observations), depth=2)
    assert (table == -theirs.transpose(0, 2, 1)).all()
    is_won = table.min(axis=2).max(axis=1) > 0
    assert set(points.results[points.point[is_won]]) == {1}


class Checks(Policy):
    def __init__(self, rules):
        super().__init__()
        self.rules = rules

    def decide(self, obs, turn):
        assert self.rules == turn.rules
        assert self.rules.left_paddle_height == turn.court.paddle_heights[turn.side, 0]
        return np.zeros(len(obs), int)


class Knows(Learner):
    def policy(self, sample=False):
        policy = Checks(self.rules)
        policy.frameskip = self.settings.frameskip
        return policy

    def build(self):
        self.height_at_build = self.rules.left_paddle_height

    def learn(self, experience):
        return {}


def test_a_player_knows_the_rules_from_its_own_side_wherever_it_plays():
    player = Knows()
    pongbox.match(player, "tracker", points=4, rules=UNEVEN)
    for right in ("self", "league:every=1"):
        run = pongbox.train(Knows(), right, rules=UNEVEN, epochs=2, **QUICK)
        assert run.left.height_at_build == 23
    run = pongbox.train("tracker", Knows(), rules=UNEVEN, epochs=1, **QUICK)
    assert run.right.rules.right_paddle_height == 23
    pongbox.match(run, "tracker", points=4, rules="default")


def test_a_players_rules_are_the_standard_ones_until_it_is_told_others():
    assert Player().rules == Rules()


class Notes(Policy):
    def decide(self, obs, turn):
        turn.record("ball", obs[:, :2])
        if turn.games[0] == 0:  # only one shard, and not on every frame
            turn.record("frames", turn.frames + 1)
        return (3 * turn.noise).astype(int)


class Reads(Learner):
    def policy(self, sample=False):
        return Notes(self.settings.frameskip)

    def learn(self, experience):
        np.testing.assert_array_equal(experience.recorded["ball"], experience.obs[..., :2])
        return {"frames_noted": experience.recorded.get("frames", np.zeros(1)).sum()}


@pytest.mark.parametrize("whole_points", [False, True])
def test_what_a_policy_records_reaches_its_learner_and_survives_a_resume(whole_points):
    cls = type("Reads", (Reads,), {"whole_points": whole_points})
    whole = pongbox.train(cls(steps=5), "ac:frameskip=3", epochs=4, out="whole", **QUICK)
    pongbox.train(cls(steps=5), "ac:frameskip=3", epochs=2, out="halves", **QUICK)
    pongbox.train(resume="halves", epochs=4, code=[cls])
    assert_same_run("whole", "halves", 4)
    assert whole.metrics[-1]["left_frames_noted"] > 0


@pytest.mark.parametrize("view", [{}, {"obs": "pixels"}, {"foresight": True}, {"stack": 2}])
def test_the_default_model_is_the_built_in_network_and_encoding(view):
    (mine := Knows(**view)).start(0)
    model, built_in = mine.default_model(outputs=4), ActorCritic(**view)
    with torch.no_grad():
        for own, theirs in zip(model.parameters(), built_in.model.parameters(), strict=True):
            own.copy_(theirs)
        obs = mine.view.samples(40)
        outputs = model(torch.tensor(obs))
    assert outputs[:, :3].argmax(1).tolist() == built_in.policy().act(obs).tolist()
    assert mine.default_model(outputs=1)(torch.tensor(obs)).shape == (40, 1)


@pytest.mark.slow
def test_the_tree_search_example_keeps_the_contract():
    pongbox.check_player(f"{ROOT}/examples/tree_search.py:simulations=2", frames=1500)
