import math

import numpy as np
import pytest
from setups import QUICK

from pongbox.engine.loop import Loop
from pongbox.engine.matches import play_points
from pongbox.engine.shard import Change, Shard, ShardRollout
from pongbox.players import FunctionPlayer, Learner, Policy, load_policy
from pongbox.players.core.experience import side_by_side
from pongbox.players.core.lineup import GenerationSchedule, Lineup
from pongbox.pong_env import Rules
from pongbox.pong_env.court import Court
from pongbox.pong_env.observations.view import View
from pongbox.training import match, train

PREDICTOR = load_policy("predictor")


class Spy(Policy):
    """Plays at random or, if it `tries`, well enough for rallies of every length."""

    def __init__(self, frameskip, view=None, tries=False):
        super().__init__(frameskip, view)
        self.calls, self.tries = [], tries

    def decide(self, obs, turn):
        ages = turn.court.ages[turn.rows].copy()
        tickets = turn.court.serve_keys[turn.rows].copy()
        self.calls.append((turn.games, ages, turn.new_point, turn.members, tickets))
        actions = (turn.noise * 3).astype(int)
        if self.tries and obs.ndim == 2:
            actions = np.where(turn.noise < 0.9, PREDICTOR.act(obs), actions)
        return actions

    def column(self, index):
        return np.concatenate([call[index] for call in self.calls])


def recorded(frameskips, rules, record="decisions", cuts=12, view=None):
    court = Court(24, 0, rules)
    loop = Loop(court, math.lcm(*frameskips))
    spies = [Spy(skip, view, tries=cuts > 100) for skip in frameskips]
    loop.seat(*(Lineup({0: spy}, record=record) for spy in spies))
    batches = [[], []]
    for cut in range(1, cuts + 2):
        if cut > cuts:
            court.limit_serves(0)
        loop.run(loop.period * (cut * 5 if cut <= cuts else 10_000))
        for seat, found in zip(loop.sides, batches, strict=True):
            found += filter(None, [seat.take_experience()])
    return batches, court.take_points(), spies


@pytest.mark.slow
@pytest.mark.parametrize("record", ["decisions", "points"])
@pytest.mark.parametrize("frameskips", [(1, 4), (3, 5), (7, 2)])
def test_every_reward_is_stored_once_in_its_own_point(frameskips, record):
    batches, points, spies = recorded(frameskips, Rules(), record, cuts=200)
    difference = int(points.won(0).sum()) - int(points.won(1).sum())
    for side, skip in enumerate(frameskips):
        assert set(points.frames % skip) == set(range(skip)), "a point ends on every phase"
        assert sum(b.rewards.sum() for b in batches[side]) == (-difference if side else difference)
        assert sum(b.terminated.sum() for b in batches[side]) == len(points)
        assert sum(b.live.sum() for b in batches[side]) == np.ceil(points.frames / skip).sum()
        for batch in batches[side]:
            np.testing.assert_array_equal(batch.rewards, 2.0 * batch.won - batch.terminated)
        assert not (spies[side].column(1) % skip).any()
        assert spies[side].column(2).sum() == len(points)


def test_hit_rewards_reach_the_side_that_returned():
    batches, points, _ = recorded((3, 5), rules := Rules(left_hit_reward=0.5, right_win_reward=2))
    assert points.hits(0).any()
    for side in (0, 1):
        assert sum(b.rewards.sum() for b in batches[side]) == points.rewards(side, rules).sum()


@pytest.mark.parametrize("record", ["decisions", "points"])
def test_a_truncated_decision_leads_to_the_final_observation(record):
    batches, _, _ = recorded((4, 3), Rules(frame_limit=18), record)
    assert sum(batch.truncated.sum() for batch in batches[0]) > 100
    for batch in batches[0]:
        moved = (
            (batch.next_obs() - batch.obs)[..., 0] * 128 / (batch.obs[..., 2] * 16 + ~batch.live)
        )
        np.testing.assert_allclose(moved[batch.truncated], 2)  # frames 17 and 18
        np.testing.assert_allclose(moved[batch.live & ~batch.truncated], 4)


def test_joining_and_slicing_keep_final_observations_with_their_decisions():
    (batches, _), _, _ = recorded((2, 2), Rules(frame_limit=7))
    joined = side_by_side(batches[:2])
    np.testing.assert_array_equal(joined.next_obs(), np.hstack([b.next_obs() for b in batches[:2]]))
    np.testing.assert_array_equal(joined.part(1, 2).next_obs(), batches[1].next_obs())


def test_a_pixel_stack_has_one_image_per_decision_across_rollouts():
    (batches, _), _, _ = recorded((4, 2), Rules(), view=View("pixels"))
    obs, ended = (np.concatenate([getattr(b, n) for b in batches]) for n in ("obs", "ended"))
    live = np.concatenate([batch.live for batch in batches])
    within, fresh = (live[1:] & ~ended[:-1]), (live[1:] & ended[:-1])
    np.testing.assert_array_equal(obs[1:][within][:, 0], obs[:-1][within][:, 1])
    np.testing.assert_array_equal(obs[1:][fresh][:, 0], obs[1:][fresh][:, 1])
    assert fresh.any()


class Bookkeeper(Learner):
    def build(self):
        self.total, self.ends = 0.0, 0

    def policy(self, sample=False):
        return Spy(self.settings.frameskip)

    def learn(self, experience):
        self.total += float(experience.rewards.sum())
        self.ends += int(experience.ended.sum())
        return {}


@pytest.mark.parametrize("frameskips", [(1, 4), (3, 5), (7, 2)])
def test_learners_and_the_log_agree_on_the_score(frameskips):
    left, right = (Bookkeeper(frameskip=skip, update="epoch") for skip in frameskips)
    rows = train(left, right, epochs=5, episodes_per_epoch=30, gifs=False, eval_every=0).metrics
    assert [row["points"] for row in rows] == [30, 60, 90, 120, 150]
    assert [row["left_updates"] for row in rows] == [1, 2, 3, 4, 5]
    difference = sum(row["left_wins"] - row["right_wins"] for row in rows)
    assert (left.total, right.total, left.ends) == (difference, -difference, 150)
    assert sum(30 * row["left_return"] for row in rows) == pytest.approx(difference, abs=1e-5)


def test_each_learner_keeps_its_own_rhythm():
    last = train(
        "ac:frameskip=3,steps=4", "ppo:frameskip=5,minibatches=1", epochs=20, **QUICK
    ).metrics[-1]
    assert last["left_updates"] / last["right_updates"] == pytest.approx(80 / 12, rel=0.15)


@pytest.mark.parametrize("name", ["tracker", "predictor:frameskip=3"])
def test_a_script_in_the_kernel_plays_as_its_policy_does(name):
    compiled, other = load_policy(name), load_policy("predictor:frameskip=2")
    plain = FunctionPlayer(compiled.act, frameskip=compiled.frameskip).policy()
    for pair in (lambda p: (p, other), lambda p: (other, p)):
        logs = [play_points(*pair(p), 200, 0, Rules()).log for p in (compiled, plain)]
        np.testing.assert_array_equal(*(log[np.argsort(log[:, -1])] for log in logs))


def test_a_policy_keeps_a_game_for_a_whole_point():
    court, spies = Court(32, 0, Rules()), {3: Spy(2), 7: Spy(3)}
    loop = Loop(court, 4)
    loop.seat(Lineup.of(load_policy("tracker")), Lineup(spies, {3: 0.75, 7: 0.25}))
    court.limit_serves(40)
    loop.run()
    points = court.take_points()
    assert np.mean(points.owners(1) == 3) == pytest.approx(0.75, abs=0.04)
    for key, spy in spies.items():
        own = points.frames[points.owners(1) == key]
        assert len(spy.column(0)) == np.ceil(own / spy.frameskip).sum()


@pytest.mark.parametrize(("games", "spread"), [(5, 1), (16, 2), (64, 4)])
def test_members_meet_the_same_serves_and_the_next_generation_new_ones(games, spread):
    shard, serves = Shard(0, range(games), games, 0, Rules(), 2), []
    for generation in (1, 2):
        spy = Spy(2)
        lineups = (
            Lineup({0: spy}, trials=GenerationSchedule(generation, 8, 4, spread)),
            Lineup.of(Spy(2)),
        )
        report = shard.play(
            [Change.between(None, lineup) for lineup in lineups], generation * 10**4
        )
        assert report.members_played == [32, 0]
        assert ShardRollout(shard, 0).statistics.points.tolist() == [4] * 8
        new = spy.column(2)
        members, tickets = spy.column(3)[new], spy.column(4)[new]
        (met,) = {frozenset(tickets[members == member].tolist()) for member in range(8)}
        serves.append(met)
    assert len(serves[0] | serves[1]) == 8


def test_greedy_replay_meets_the_same_serves():
    shard = Shard(0, range(16), 16, 0, Rules(), 4)
    policy = load_policy("ac")
    lineups = Lineup({0: policy}, record="points"), Lineup.of(load_policy("tracker"))
    shard.play([Change.between(None, lineup) for lineup in lineups], 400)
    rollout = ShardRollout(shard, 0)
    played = rollout.experience
    again = rollout.play_again(policy, played.tickets[played.ended], played.opponents[played.ended])
    np.testing.assert_array_equal(again.obs, played.obs)
    assert shard.loop.court.take_counts()[0] == 0


def test_a_bad_action_from_a_policy_is_refused():
    with pytest.raises(ValueError, match="not 5"):
        match(FunctionPlayer(lambda obs: np.full(len(obs), 5)), "tracker", points=2)
