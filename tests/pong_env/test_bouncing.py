"""`game.bounce`, against a ball that moves in very small steps."""

import numpy as np
import pytest
from setups import ROOT

import pongbox
from pongbox.pong_env import PongEnv, Variant

BOXES = np.array([[-30, 20, 2, 90], [40, -100, 30, 60], [50, 60, 40, 2], [0, 0, 0, 0]], float)
SCALE = np.array([128, 128, 16, 16])


class Blocks(Variant):
    speed: float = 3
    values = {"hits": [0] * len(BOXES)}

    def serve(self, game):
        angle = 2 * np.pi * game.uniform()
        game.ball_x, game.ball_y = -5, 200 * game.uniform() - 100
        game.ball_vx, game.ball_vy = self.speed * np.cos(angle), self.speed * np.sin(angle)

    def frame(self, game):
        game.hits += game.bounce(BOXES).T

    def inputs(self, game, side):
        return game.hits.T


def in_small_steps(ball, frames, steps=1000):
    """Return where balls, [games, 4], are after some frames, and how often they hit each box."""
    place, velocity, hits = ball[:, :2].copy(), ball[:, 2:].copy(), np.zeros((len(ball), 4))
    has_left, (x, y, width, height) = np.zeros(len(ball), bool), BOXES.T[..., None]
    for _ in range(frames * steps):
        for axis in (0, 1):
            place[:, axis] += velocity[:, axis] / steps
            is_level = abs(place[:, 1] - y) < height / 2 + 4
            inside = is_level & (abs(place[:, 0] - x) < width / 2 + 4)
            inside[-1] = False
            turns = inside.any(axis=0) | (abs(place[:, 1]) > 124)
            place[turns, axis] -= velocity[turns, axis] / steps
            velocity[turns, axis] *= -1
            hits += inside.T
        has_left |= abs(place[:, 0]) + abs(velocity[:, 0]) > 100
    return np.hstack([place, velocity]), hits, has_left


@pytest.mark.parametrize(("speed", "frames"), [(3, 25), (16, 5), (45, 2)])
@pytest.mark.slow
def test_the_ball_bounces_off_sides_and_ends_at_any_speed(speed, frames):
    env = PongEnv(300, seed=1, rules=Blocks(speed=speed))
    start = env.observe("left")[:, :4] * SCALE
    for _ in range(frames):
        env.step(np.zeros(300, int), np.zeros(300, int))
    seen = env.observe("left")
    ball, hits, has_left = in_small_steps(start.astype(float), frames)
    agrees = (abs(seen[:, :4] * SCALE - ball) < 0.5).all(axis=1) & (seen[:, 8:] == hits).all(axis=1)
    assert agrees[~has_left].mean() > 0.98  # a ball that grazes a corner may go either way
    assert hits[~has_left].sum() > 20


@pytest.mark.parametrize("speed_up", [1.15, 8])
def test_no_ball_is_ever_inside_the_sliding_block(speed_up):
    rules = f"variant=wall,wall_speed=6,speed_up={speed_up}"
    env, policy = PongEnv(200, seed=2, rules=rules), pongbox.load_policy("predictor")
    for _ in range(600):
        env.step(*(policy.act(env.observe(side)[:, :8]) for side in ("left", "right")))
        x, y, wall_y = 128 * env.observe("left")[:, [0, 1, 8]].T
        assert not ((abs(x) < 7.99) & (abs(y - wall_y) < 35.99)).any()


@pytest.mark.parametrize("example", ["squash", "bricks"])
def test_no_ball_gets_past_a_back_wall_to_the_other_paddle(example):
    rules = f"variant={ROOT}/examples/{example}.py"
    points = pongbox.record("predictor", "random", rules=rules, points=200)
    left = points.sides[points.point] == 0
    assert points.observations[left, 0].max() <= 92.01 / 128
    assert points.rewards[left].max() >= 1


def test_rectangles_of_another_shape_are_refused():
    class Wrong(Variant):
        def frame(self, game):
            game.bounce([[0, 0, 8]])

    with pytest.raises(ValueError, match=r"game.bounce takes .* the shape \(1, 3\)"):
        PongEnv(1, rules=Wrong())
