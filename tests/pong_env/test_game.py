import ctypes

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scalar_game import Game

from pongbox.engine.matches import play_points
from pongbox.players import load_policy
from pongbox.pong_env import PongEnv, Rules


def placed(ball, paddles, rules=None, **options):
    env = PongEnv(1, rules=rules, **options)
    env._court.state[:6, 0] = [*ball, *paddles]
    return env


def step(env, left, right):
    rewards, terminated, truncated = env.step([left], [right])
    return rewards[:, 0].tolist(), bool(terminated[0]), bool(truncated[0])


def quarters(limit):
    """Exact in float32, so that the twin starts from the very same numbers."""
    return st.integers(-int(4 * limit), int(4 * limit)).map(lambda n: n / 4)


balls = st.tuples(
    quarters(103.75), quarters(124), quarters(16).filter(lambda v: abs(v) >= 3), quarters(24)
)
paddle_pairs = st.tuples(quarters(90), quarters(90))
action_pairs = st.tuples(st.integers(0, 2), st.integers(0, 2))
ODD_RULES = Rules(
    speed_up=1.5, left_paddle_speed=2.5, right_paddle_height=70, left_hit_reward=0.25,
    right_win_reward=3, left_loss_reward=-2, frame_limit=1,
)  # fmt: skip
LOOSE_RULES = Rules(
    paddle_inertia=0.75, paddle_overhang=0.25, slope_kept=0.25, bend=3, top_slope=2.5
)


def test_a_paddle_with_inertia_gathers_speed_and_coasts():
    env, heights = placed((0, 0, 3, 0), (0, 0), "paddle_inertia=0.5"), []
    for action in (2, 2, 0, 0, 1):
        step(env, action, 0)
        heights.append(env.observe("left")[0, 4] * 128)
    assert heights == [2, 5, 6.5, 7.25, 5.625]


def test_a_paddle_with_overhang_slides_partly_out_of_sight():
    env = placed((0, 0, 3, 0), (-108, 0), "paddle_overhang=0.25")
    for _ in range(4):
        step(env, 1, 0)
    image = env.observe("left", "pixels")[0, -1].astype(int)
    assert env.observe("left")[0, 4] * 128 == -118
    assert image[:, :4].sum() / image[:, -4:].sum() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("ball", "paddles", "actions", "ball_after", "paddles_after"),
    [
        ((0, 123, 3, 3), (0, 108), (1, 2), (3, 122, 3, -3), (-4, 108)),
        ((100, 10, 8, 4), (0, 0), (0, 0), (104, 12, -9.2, 9.2), (0, 0)),
        ((-96, -120, -16, -24), (-104, 0), (1, 0), (-104, -116, 16, 18.667), (-108, 0)),
    ],
)
def test_worked_frames(ball, paddles, actions, ball_after, paddles_after):
    env = placed(ball, paddles)
    assert step(env, *actions) == ([0, 0], False, False)
    assert env._court.state[:6, 0] == pytest.approx([*ball_after, *paddles_after], abs=1e-3)


def test_a_miss_is_served_again_and_its_end_is_kept():
    env = placed((102, 40, 4, 0), (0, 8))
    assert step(env, 0, 2) == ([1, -1], True, False)
    assert env.final_observation("left")[0, :2] * 128 == pytest.approx([104, 40])
    assert env.observe("left")[0, [0, 4, 5, 6, 7]].tolist() == [0] * 5


@pytest.mark.slow
@settings(max_examples=750)
@given(
    balls,
    paddle_pairs,
    action_pairs,
    st.sampled_from([Rules(), ODD_RULES, LOOSE_RULES]),
    st.booleans(),
)
def test_a_frame_matches_the_scalar_twin(ball, paddles, actions, rules, near_a_line):
    if near_a_line:
        ball = (np.sign(ball[2]) * (103.75 - abs(ball[0]) % 8), *ball[1:])
    game, env = Game(*ball, list(paddles), rules), placed(ball, paddles, rules)
    expected = game.frame(actions)
    assume(game.closest_call > 1e-5 or game.closest_call == 0)
    assert step(env, *actions) == expected
    for side, name in enumerate(("left", "right")):
        assert env.final_observation(name)[0] == pytest.approx(game.observe(side), abs=1e-5)


@given(balls, paddle_pairs, st.lists(action_pairs, min_size=30, max_size=80))
def test_mirrored_play_gives_the_mirrored_result(ball, paddles, plays):
    x, y, vx, vy = ball
    env, across = placed(ball, paddles), placed((-x, y, -vx, vy), paddles[::-1])
    flipped = placed((x, -y, vx, -vy), [-p for p in paddles])
    for left, right in plays:
        rewards, terminated, _ = step(env, left, right)
        assert step(across, right, left)[:2] == (rewards[::-1], terminated)
        assert step(flipped, -left % 3, -right % 3)[:2] == (rewards, terminated)
        seen = env.final_observation("left")
        np.testing.assert_array_equal(across.final_observation("right"), seen)
        np.testing.assert_array_equal(
            flipped.final_observation("left") * [1, -1, 1, *[-1] * 5], seen
        )
        if terminated:
            break


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("y", "vy", "paddle", "returned"),
    [
        *[(tip, 0, 0, True) for tip in (0, 24, -24)],
        *[(past, 0, 0, False) for past in (24.25, -24.25)],
        *[(120 * way, 24 * way, 108 * way, True) for way in (1, -1)],
        *[(120 * way, 24 * way, 0, False) for way in (1, -1)],
    ],
)
def test_a_top_speed_ball_is_returned_once_or_scores_once(sign, y, vy, paddle, returned):
    env = placed((100 * sign, y, 16 * sign, vy), (paddle, paddle), "hit_reward=0.5")
    frames = [step(env, 0, 0) for _ in range(5)]
    receiver = int(sign > 0)
    assert [rewards[receiver] for rewards, _, _ in frames] == [0.5 if returned else -1, 0, 0, 0, 0]
    assert [ended for _, ended, _ in frames] == [not returned, False, False, False, False]


def test_an_endless_flat_rally_is_a_draw_at_the_limit():
    env = placed((0, 0, 3, 0), (0, 0))
    frames = [step(env, 0, 0) for _ in range(2000)]
    assert frames[:-1] == [([0, 0], False, False)] * 1999
    assert frames[-1] == ([0, 0], False, True)


def test_serves_are_three_independent_draws_from_each_games_own_stream():
    obs = PongEnv(40_000, seed=3).observe("left")
    y, vx, vy = obs[:, 1] * 128, obs[:, 2] * 16, obs[:, 3] * 16
    assert set(vx) == {3, -3}
    assert abs(vx.mean()) < 0.06
    for values, limit in ((y, 64), (vy, 3)):
        assert np.quantile(values / limit, [0, 0.25, 0.5, 1]) == pytest.approx(
            [-1, -0.5, 0, 1], abs=0.02
        )
    assert abs(np.corrcoef([y, vx, vy]) - np.eye(3)).max() < 0.02
    np.testing.assert_array_equal(PongEnv(5, seed=3).observe("left"), obs[:5])
    assert not np.array_equal(PongEnv(5, seed=4).observe("left"), obs[:5])


@pytest.mark.parametrize(
    "bad", [[0, 3], [-1, 0], [0.0, 1.0], [0], [[0, 1]], 1, ["a", "b"], [0, 2**32]]
)
def test_a_bad_action_is_refused_and_changes_nothing(bad):
    env = PongEnv(2)
    before = env._court.state.copy(), env._court.counts.copy()
    for actions in (([1, 1], bad), (bad, [1, 1])):
        with pytest.raises(ValueError, match="actions should"):
            env.step(*actions)
    np.testing.assert_array_equal(env._court.state, before[0])
    np.testing.assert_array_equal(env._court.counts, before[1])


@pytest.mark.parametrize("kind", ["state", "pixels"])
def test_what_a_step_gave_is_not_changed_by_later_steps(kind):
    env, up = PongEnv(64), np.ones(64, int)
    results = [(env.observe("left", kind), *env.step(up, up)) for _ in range(40)]
    again = PongEnv(64)
    for kept in results:
        for ours, theirs in zip(
            kept, (again.observe("left", kind), *again.step(up, up)), strict=True
        ):
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("left", "right", "wins", "frames"),
    [
        ("random", "random", 0.5, 52),
        ("tracker", "random", 0.962, 90),
        ("tracker", "tracker", 0.5, 308),
        ("predictor", "tracker", 0.811, 342),
        ("predictor", "predictor", 0.5, 410),
    ],
)
def test_the_scripted_players_give_the_reference_figures(left, right, wins, frames):
    points = play_points(load_policy(left), load_policy(right), 40_000, 0, Rules())
    assert points.won(0).mean() == pytest.approx(wins, abs=0.01)
    assert points.frames.mean() == pytest.approx(frames, rel=0.015)


@given(balls, paddle_pairs, st.integers(1, 8))
def test_scripted_actions_match_their_twins(ball, paddles, frameskip):
    game = Game(*ball, list(paddles))
    for name, target in (("tracker", game.y), ("predictor", game.predicted_y())):
        gap = target - paddles[0]
        assume(name == "tracker" or abs(abs(gap) - 2 * frameskip) > 1e-2)
        expected = 0 if abs(gap) <= 2 * frameskip else 1 if gap < 0 else 2
        assert load_policy(f"{name}:frameskip={frameskip}").act([game.observe(0)]) == [expected]


@given(
    st.integers(-104, 104),
    st.integers(-124, 124),
    st.integers(-108, 108),
    st.sampled_from([32, 36, 84]),
)
def test_pixels_agree_with_a_lanczos_reduction(x, y, paddle, size):
    full = Image.new("L", (256, 256))
    for cx, cy, tall in ((x, y, 8), (-112, paddle, 40), (112, 17, 40)):
        box = cx + 124, cy + 128 - tall // 2, cx + 131, cy + 127 + tall // 2
        ImageDraw.Draw(full).rectangle(box, 255)
    reduced = np.asarray(full.resize((size, size), Image.Resampling.LANCZOS))
    env = placed((x, y, 3, 0), (paddle, 17), size=size)
    left, right = env.observe("left", "pixels"), env.observe("right", "pixels")
    assert left.shape == (1, 2, size, size)
    assert left.dtype == np.uint8
    assert np.corrcoef(left[0, 1].ravel(), reduced.ravel())[0, 1] >= 0.95
    np.testing.assert_allclose(right[..., ::-1].astype(int), left, atol=1)


def test_pixel_stacks_run_oldest_first_and_restart_with_each_point():
    env = placed((98.5, 80, 0.5, 0), (0, 0))
    seen = [env.observe("left", "pixels")[0]]
    np.testing.assert_array_equal(*seen[0])
    while not step(env, 0, 0)[1]:
        seen.append(env.observe("left", "pixels")[0])
        np.testing.assert_array_equal(env.observe("left", "pixels")[0], seen[-1])
        np.testing.assert_array_equal(seen[-1][0], seen[-2][1])
        assert not np.array_equal(*seen[-1]), "half a pixel of the full court must show"
    np.testing.assert_array_equal(*env.observe("left", "pixels")[0])
    np.testing.assert_array_equal(env.final_observation("left", "pixels")[0, 0], seen[-1][1])


def test_making_an_env_leaves_the_allocator_alone(monkeypatch):
    libraries = []
    monkeypatch.setattr(ctypes, "CDLL", libraries.append)
    PongEnv(2)
    assert None not in libraries


@pytest.mark.parametrize("name", ["rules", "games"])
def test_what_an_environment_was_made_with_cannot_be_assigned(name):
    with pytest.raises(AttributeError):
        setattr(env := PongEnv(), name, getattr(env, name))
