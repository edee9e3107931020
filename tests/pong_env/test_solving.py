"""The solver's proofs, against brute force through the real game."""

import numpy as np
import pytest

from pongbox.arena.analysis.blunders import judge_point
from pongbox.engine.traces import batches_of, serves_for, trace
from pongbox.players import load_policy
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.court import LEFT_WON, LIVE, Court
from pongbox.pong_env.observations.observer import Observer
from pongbox.pong_env.observations.state_vector import in_pixels
from pongbox.pong_env.observations.view import View
from pongbox.pong_env.physics import Physics
from pongbox.pong_env.solving.judge import AT_ONCE, Judge

# Few positions and short flights, so that every line of play can be tried.
SMALL_GAMES = [
    Rules(paddle_speed=3, paddle_height=16 + 60, speed_up=1.0),
    Rules(left_paddle_speed=2.5, left_paddle_height=116, right_paddle_height=24, speed_up=1.4),
    Rules(),
    Rules(frame_limit=30),
]


def forced_wins(ball, paddles, rules, horizon):
    """Yield, for each side, whether it wins within `horizon` more returns: [left's move, right's].

    The game itself steps every state that can be reached, under all nine pairs of actions.
    """
    states, layers = np.array([[*ball, *paddles, 0]], np.float32), []
    while len(states):
        court = Court(9 * len(states), 0, rules)
        court.serve()
        rows = states.repeat(9, axis=0).T
        court.ball[:], court.paddles[:], court.hits[0] = rows[:4], rows[4:6], rows[6]
        court.ages[:] = len(layers)
        court.actions[:] = np.tile(np.divmod(np.arange(9), 3), len(states))
        court.advance(1)
        returns = court.hits.sum(axis=0)
        goes_on = (court.status == LIVE) & (returns <= horizon)
        after = np.ascontiguousarray(
            np.vstack([court.ball, court.paddles, returns]).T[goes_on], np.float32
        )
        _, first, following = np.unique(after.view("V28"), return_index=True, return_inverse=True)
        states = after[first]
        layers.append((court.status, goes_on, following.ravel()))
    for prover in (0, 1):
        wins = np.zeros(0, bool)
        for status, goes_on, following in reversed(layers):
            won = status == LEFT_WON + prover
            won[goes_on] = wins[following]
            wins = won.reshape(-1, 3, 3).all(axis=2 - prover).any(axis=1)
        yield won.reshape(3, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "depth"), list(zip(SMALL_GAMES, (1, 1, 2, 2), strict=True)), ids=str
)
def test_verdicts_are_those_of_brute_force(rules, depth):
    rng, physics, seen = np.random.default_rng(0), Physics.of(rules), set()
    for _ in range(24 if depth == 1 else 7):
        vx = rng.choice([-1, 1]) * rng.uniform(13, 16)
        ball = np.array(
            [np.sign(vx) * rng.uniform(60, 103), rng.uniform(-124, 124), vx, rng.uniform(-20, 20)],
            np.float32,
        )
        paddles = [
            np.clip(
                one.speed * np.round((ball[1] + rng.normal(0, spread)) / one.speed),
                -one.edge,
                one.edge,
            )
            for one, spread in zip(physics[:2], (20, 90)[:: 1 if vx < 0 else -1], strict=True)
        ]
        obs = np.array(
            [[*ball / [128, 128, 16, 16], paddles[0] / 128, 0, paddles[1] / 128, 0]], np.float32
        )
        verdicts = Judge(rules, 0, depth, 1).verdicts(obs, np.zeros(1), np.zeros(1, int))[0]
        left_wins, right_wins = forced_wins(ball, paddles, rules, depth)
        np.testing.assert_array_equal(verdicts > 0, left_wins)
        np.testing.assert_array_equal(verdicts < 0, right_wins)
        seen |= set(verdicts.flat)
    assert min(seen) < 0 < max(seen)
    assert any(0 < abs(verdict) < AT_ONCE for verdict in seen)


def test_a_deep_verdict_follows_from_the_shallower_ones_a_frame_later():
    """With brute force for the shallow ones, that checks the pruning at every depth."""
    rules, checked = Rules(), 0
    points = trace(load_policy("planner"), load_policy("champion"), serves_for(60, 0)[:30], rules)
    deep, shallow = (Judge(rules, 0, depth, 9) for depth in (5, 4))
    for point in points:
        for age in judge_point(point, Judge(rules, 0, 0, 1)).contacts[-4:-1] - 1:
            court = Court(9, 0, rules)
            court.serve()
            x, y, vx, vy, *paddles = in_pixels(point.obs[[age]])[0]
            court.ball[:], court.paddles[:] = np.c_[[x, y, vx, vy]], np.c_[paddles]
            court.actions[:] = np.divmod(np.arange(9), 3)
            court.advance(1)
            later = shallow.verdicts(Observer(0).observe(court, View()), court.ages, np.arange(9))
            wins, losses = (later > 0).all(2).any(1), (later < 0).all(1).any(1)
            now = deep.verdicts(point.obs[[age]], np.zeros(1), np.zeros(1, int)).ravel()
            live = court.status == LIVE
            np.testing.assert_array_equal(np.sign(now)[live], (1 * wins - losses)[live])
            checked += np.count_nonzero(abs(now) == AT_ONCE - 5)
    assert checked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opponent", "rules"),
    [
        ("planner", ""),
        ("champion:sample=true", "paddle_height=24"),
        ("predictor:frameskip=2", "left_paddle_speed=6,speed_up=1.3"),
        ("solver:depth=3", "frame_limit=400"),
        ("planner:sticky=0.3", "speed_up=1.1..1.5"),
    ],
)
def test_it_never_loses_a_point_that_it_had_proven_won(opponent, rules):
    rules, proven = Rules.of(rules), 0
    for serves in batches_of(serves_for(100, 0)):
        judge = Judge(rules, serves[0].side, 3, 1)
        for point in trace(load_policy("solver:depth=3"), load_policy(opponent), serves, rules):
            judged = judge_point(point, judge)
            assert not judged.blunders
            assert point.result == 1 or not (judged.verdicts > 0).any()
            proven += judged.win_held
    assert proven > 5


@pytest.mark.parametrize("kind", ["state", "pixels"])
def test_a_snapshot_holds_everything(kind):
    env, actions = (
        PongEnv(32, rules="hit_reward=1"),
        np.random.default_rng(0).integers(3, size=(60, 2, 32)),
    )

    def play(env):
        seen = [env.final_observation("right", kind)]
        return seen + [(env.step(*pair), env.observe("right", kind)) for pair in actions]

    actions, later = actions[:35], actions
    play(env)  # up to the frame on which the first points end
    snapshot, actions = env.snapshot(), later
    first, other = play(env), PongEnv(32, seed=9, rules="hit_reward=1")
    for target in (env, env, other):
        target.restore(snapshot)
        np.testing.assert_equal(play(target), first)
    with pytest.raises(ValueError, match="other games, rules"):
        PongEnv(32).restore(snapshot)
