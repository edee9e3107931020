"""Games and their upside-down twins, for finding out whether the up-down flip holds."""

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


def play_clumsily(court: Court, rng: np.random.Generator) -> None:
    """Set both paddles' actions, so that they follow the ball and now and then miss it."""
    gaps = court.ball[1] - court.paddles + rng.normal(0, 20, (2, court.games))
    court.actions[:] = np.where(abs(gaps) < 8, 0, 1 + (gaps > 0))


def play_mirrored(upright: Court, flipped: Court, frames: int, rng: np.random.Generator) -> None:
    """Play clumsily, and mirror the moves in the flipped court."""
    play_clumsily(upright, rng)
    moves = upright.actions.astype(np.int64).ravel()
    flipped.actions[:] = flip_actions(moves, np.ones(2 * GAMES, np.bool_)).reshape(2, -1)
    upright.advance(frames)
    flipped.advance(frames)
