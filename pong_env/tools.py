"""The game as pure functions of state observations, for players that search.

An observation is the whole position, as its viewer sees it from the left. So in the `rules` given
here, the left paddle is the viewer's own.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..utils.errors import UserError
from ..utils.machine.jit import kernel
from . import kernels
from . import layout as at
from .court import Court, checked_actions
from .motion import CONTACT
from .observations.foresight import PLAIN
from .observations.observer import Observer
from .observations.view import View, as_array
from .physics import middle_rules, rules_table
from .rules import DRAWN_RULES, Rules, RulesLike
from .solving.judge import MAX_DEPTH, Judge

BLOCK = 512  # rows that are played together, few enough to stay in the fastest cache
_UNITS = np.array([128, 128, 16, 16, 128, 4, 128, 4], np.float32)
_ROWS = (at.X, at.Y, at.VX, at.VY, at.PADDLE, at.PADDLE_VY, at.PADDLE + 1, at.PADDLE_VY + 1)


@kernel
def _simulate(
    obs: np.ndarray,
    actions: tuple[np.ndarray, np.ndarray],
    table: np.ndarray,
    drawn: np.ndarray,
    frames: int,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Play flat observations in blocks, with the game's own `play_frame`."""
    after, rewards, ended = results
    total = len(rewards)
    state = np.zeros((at.STATE_ROWS, min(total, BLOCK)), np.float32)
    counts = np.zeros((at.COUNT_ROWS, state.shape[1]), np.int32)
    for rule in range(len(drawn)):
        state[at.SPEED_UP + rule] = drawn[rule]
    for start in range(0, total, BLOCK):
        rows = min(BLOCK, total - start)
        given, out = obs[PLAIN * start :], after[PLAIN * start :]
        for i in range(rows):
            for column in range(PLAIN):
                state[_ROWS[column], i] = given[PLAIN * i + column] * _UNITS[column]
        for i in range(rows):
            x, vx = state[at.X, i], state[at.VX, i]
            is_over = (abs(x) == CONTACT) & (x * vx > 0)  # a returned ball is heading away
            counts[at.STATUS, i] = at.DRAWN * is_over
            counts[at.AGE, i], state[at.REWARD, i] = 0, 0
            counts[at.ACTION, i], counts[at.ACTION + 1, i] = (
                actions[0][start + i],
                actions[1][start + i],
            )
        counts[at.STATUS, rows:] = at.UNSERVED
        for _ in range(frames):
            kernels.play_frame(state, counts, table, counts[at.ACTION], counts[at.ACTION + 1])
        for i in range(rows):
            for column in range(PLAIN):
                out[PLAIN * i + column] = state[_ROWS[column], i] * (np.float32(1) / _UNITS[column])
            rewards[start + i], ended[start + i] = (
                state[at.REWARD, i],
                counts[at.STATUS, i] != at.LIVE,
            )


def _states(obs: Any, inputs: int = 0) -> np.ndarray:
    array = as_array(obs)
    if array.ndim != 2 or array.shape[1] not in (PLAIN, PLAIN + inputs):
        raise UserError(f"State observations should have shape (n, 8), not {array.shape}.")
    return np.ascontiguousarray(array, np.float32)


def _actions(given: Any, count: int, whose: str) -> np.ndarray:
    each = np.full(count, given) if np.ndim(given) == 0 else given
    return np.ascontiguousarray(checked_actions(each, count, whose), np.int64)


@functools.lru_cache
def _known(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Return the rules as `_simulate` takes them, with no frame limit."""
    if drawn := [name for name in DRAWN_RULES if len(set(rules.bounds(name))) > 1]:
        raise UserError(
            f"{drawn[0]} is drawn at each serve, and an observation does not tell the draw. Give "
            "the rules that you want to assume, with one value for it."
        )
    table = rules_table(rules)
    table[:, at.FRAME_LIMIT] = 2**30
    return table, middle_rules(rules, 0)[0].astype(np.float32)


def simulate(
    obs: Any, own: Any, opponent: Any, rules: RulesLike = None, frames: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Play on from state observations, [n, 8], with each side's action held for some frames.

    Actions are int [n], or one for all rows. Return the observations afterwards, the viewer's
    rewards, float32 [n], and whether each point has ended, bool [n]. An ended point stays as it
    ended. The frame limit is ignored, since an observation does not tell a point's age. A variant
    may have no state of its own, and whatever it draws at random is not what the game will draw.
    """
    if not isinstance(frames, int | np.integer) or not 0 <= frames <= 100_000:
        raise UserError(f"frames should be a whole number from 0 to 100,000, not {frames}.")
    rules = Rules.of(rules)
    states, known = _states(obs, rules.traits.input_count), _known(rules)
    count = len(states)
    actions = _actions(own, count, "Your own"), _actions(opponent, count, "The opponent's")
    if rules.variant:
        return _simulate_variant(states, actions, rules, int(frames))
    after, rewards, ended = (
        np.empty_like(states),
        np.empty(count, np.float32),
        np.empty(count, bool),
    )
    _simulate(states.reshape(-1), actions, *known, int(frames), (after.reshape(-1), rewards, ended))
    return after, rewards, ended


def _simulate_variant(
    obs: np.ndarray, actions: tuple[np.ndarray, np.ndarray], rules: Rules, frames: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if own_state := rules.traits.own_state:
        raise UserError(
            f"This variant depends on {own_state}, which an observation does not hold, so it "
            "cannot be simulated from one. Use a PongEnv's snapshot() and restore()."
        )
    if not len(obs):
        return obs.copy(), np.zeros(0, np.float32), np.zeros(0, bool)
    court = Court(len(obs), 0, rules)
    court.table[:, at.FRAME_LIMIT] = 2**30
    court.state[[*_ROWS]], court.actions[:] = (obs[:, :PLAIN] * _UNITS).T, actions
    court.point_keys[:] = court.stream_keys + obs.view(np.uint32).sum(axis=1, dtype=np.uint64)
    x, vx = court.ball[::2]
    court.status[:] = at.DRAWN * ((abs(x) == CONTACT) & (x * vx > 0))
    court.advance(frames)
    view = View().under(rules) if obs.shape[1] > PLAIN else View()
    return Observer(0).observe(court, view), court.rewards[0].copy(), court.status != at.LIVE


def mirrored(obs: Any) -> Any:
    """Return the same positions as the opponent sees them: states [..., 8], dicts or images."""
    array = as_array(obs)
    if array.dtype == np.uint8:
        return array[..., ::-1].copy()
    if array.shape[-1:] != (PLAIN,):
        raise UserError(f"State observations should have shape (..., 8), not {array.shape}.")
    theirs = array[..., [0, 1, 2, 3, 6, 7, 4, 5]] * np.array(
        [-1, 1, -1, 1, 1, 1, 1, 1], array.dtype
    )
    theirs = np.ascontiguousarray(theirs)
    return View("dict").present(theirs) if isinstance(obs, Mapping) else theirs


def verdicts(obs: Any, rules: RulesLike = None, depth: int = 4) -> np.ndarray:
    """Return what each pair of moves leads to, int8 [n, own action, opponent's action].

    1 is a proven win for the viewer, -1 a proven loss, and 0 is open within `depth` returns.
    """
    if not isinstance(depth, int | np.integer) or not 0 <= depth <= MAX_DEPTH:
        raise UserError(f"depth should be a whole number from 0 to {MAX_DEPTH}, not {depth}.")
    states, known = _states(obs), Rules.of(rules)
    _known(known)
    judge = Judge(known, 0, int(depth), 1)
    return np.sign(judge.verdicts(states, None, np.zeros(len(states), np.int64)))
