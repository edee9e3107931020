"""Finding out whether the up-down flip holds, by trying a batch of games upside down."""

import functools

import numpy as np

from ...pong_env.court import Court
from ...pong_env.rules import Rules
from .flip import flip_actions

GAMES, FRAMES = 32, 160


def mirrored_courts(rules: Rules, past: int = 0) -> tuple[Court, Court]:
    """Return two courts, just served, of which the second is the first upside down."""
    upright, flipped = Court(GAMES, 0, rules), Court(GAMES, 0, rules)
    for court in (upright, flipped):
        court.keep_past(past)
        court.serve()
    flipped.ball[1::2] *= -1
    return upright, flipped


def play_mirrored(upright: Court, flipped: Court, frames: int, rng: np.random.Generator) -> None:
    """Have the paddles follow the ball clumsily, and mirror their moves in the flipped court."""
    gaps = upright.ball[1] - upright.paddles + rng.normal(0, 20, (2, GAMES))
    upright.actions[:] = moves = np.where(abs(gaps) < 8, 0, 1 + (gaps > 0))
    flipped.actions[:] = flip_actions(moves.ravel(), np.ones(2 * GAMES, np.bool_)).reshape(2, -1)
    upright.advance(frames)
    flipped.advance(frames)


@functools.lru_cache(maxsize=32)
def treats_up_and_down_alike(rules: Rules) -> bool:
    """Return whether mirrored games stay mirrored, and earn the same rewards."""
    (upright, flipped), rng = mirrored_courts(rules), np.random.default_rng(0)
    for _ in range(FRAMES // 4):
        play_mirrored(upright, flipped, 4, rng)
    seen = [
        np.vstack([court.ball[::2], sign * court.ball[1::2], sign * court.paddles, court.rewards])
        for court, sign in ((upright, 1), (flipped, -1))
    ]
    return bool(np.isclose(*seen, atol=0.01).all(axis=0).mean() > 0.9)  # rounding may part a few
