"""A scripted player that searches the known rules, return by return.

A *contact* is the ball on a contact line: its y, its slope and its speed. The paddle's position at
that moment decides the next contact, so each position within reach is one move of a game tree.
"""

from typing import Any

import numpy as np

from ..pong_env import kernels as k
from ..pong_env.court import rules_table
from ..pong_env.rules import Rules
from ..utils.jit import kernel
from .base import Player, PlayerSettings
from .policy import Policy, Turn

WIN = 1000.0
LOOK_AHEAD = 1  # returns searched beyond the one being chosen
MOST_SHOTS = 16


@kernel
def _fly(y: float, slope: float, distance: float) -> tuple[float, float]:
    """The ball's y and slope after it has covered `distance` in x, walls included."""
    shifted = y + slope * distance + 124
    phase = shifted - np.floor(shifted * (1 / 496)) * 496
    return 124 - abs(phase - 248), slope if phase < 248 else -slope


@kernel
def _reach(rules: np.ndarray) -> float:
    return rules[k.PADDLE_HEIGHT] / 2 + 4


@kernel
def _places(y: float, paddle: float, frames: float, rules: np.ndarray) -> tuple[float, float, int]:
    """Where a paddle can be, `frames` from now, and return a ball at `y`: first, step, count."""
    step, edge = rules[k.PADDLE_SPEED], 128 - rules[k.PADDLE_HEIGHT] / 2
    reach = _reach(rules) - 1e-3
    low = max(np.ceil((max(y - reach, -edge) - paddle) / step), -frames)
    high = min(np.floor((min(y + reach, edge) - paddle) / step), frames)
    stride = max(np.ceil((high - low + 1) / MOST_SHOTS), 1.0)
    return paddle + low * step, stride * step, int(np.floor((high - low) / stride)) + 1


@kernel
def _shot(y: float, slope: float, place: float, rules: np.ndarray) -> tuple[float, float]:
    """The next contact's y and slope."""
    return _fly(y, min(max(slope + (y - place) / _reach(rules), -1.5), 1.5), 208.0)


@kernel
def _span(
    y: float, slope: float, first: float, step: float, count: int, rules: np.ndarray
) -> tuple[float, float]:
    """The highest and lowest arrival among a hitter's shots."""
    low, high = 124.0, -124.0
    for i in range(count):
        arrival = _shot(y, slope, first + i * step, rules)[0]
        low, high = min(low, arrival), max(high, arrival)
    return low, high


@kernel
def _threat(
    y: float,
    slope: float,
    speed: float,
    paddle: float,
    frames: float,
    hitter: np.ndarray,
    defender: np.ndarray,
    depth: int,
) -> float:
    """How good a contact is for a hitter that has `frames` to get there from `paddle`.

    The defender stands midway between the extreme shots. Beyond ±WIN the point is decided, sooner
    counting for more; between them the value is the pixels by which the defender is stretched.
    """
    first, step, count = _places(y, paddle, frames, hitter)
    if count <= 0:
        return -WIN - 100 * (depth + 1)
    speed = min(speed * hitter[k.SPEED_UP], 16.0)
    flight = np.ceil(208 / speed)
    low, high = _span(y, slope, first, step, count, hitter)
    stretch = (high - low) / 2 - flight * defender[k.PADDLE_SPEED] - _reach(defender)
    if stretch > 0:
        return WIN + 100 * depth + stretch
    if depth == 0:
        return stretch
    stand = np.round((low + high) / 2 / defender[k.PADDLE_SPEED]) * defender[k.PADDLE_SPEED]
    best = -np.inf
    for i in range(count):
        arrival, onward = _shot(y, slope, first + i * step, hitter)
        best = max(
            best, -_threat(arrival, onward, speed, stand, flight, defender, hitter, depth - 1)
        )
        if best > WIN:
            break
    return best if abs(best) > WIN else stretch


@kernel
def _receive(
    y: float, slope: float, speed: float, frames: float, own: float, other: float, rules: np.ndarray
) -> float:
    """Where to meet the ball."""
    first, step, count = _places(y, own, frames, rules[0])
    if count <= 0 or frames > 2 + 2 * _reach(rules[0]) / rules[0, k.PADDLE_SPEED]:
        return y  # from here every place stays within reach
    speed = min(speed * rules[0, k.SPEED_UP], 16.0)
    flight, pace = np.ceil(208 / speed), rules[1, k.PADDLE_SPEED]
    soon = np.ceil(208 / min(speed * rules[0, k.SPEED_UP] ** LOOK_AHEAD, 16.0))
    depth = LOOK_AHEAD if soon * min(pace, rules[0, k.PADDLE_SPEED]) < 124 else 0
    best, best_place = -np.inf, y
    for i in range(count):
        place = first + i * step
        arrival, onward = _shot(y, slope, place, rules[0])
        margin = flight * pace + _reach(rules[1]) - abs(arrival - other)
        threat = _threat(arrival, onward, speed, other, flight + frames, rules[1], rules[0], depth)
        value = -margin - (threat if abs(threat) > WIN else 0.25 * threat)
        if margin < 0:  # a winner, unless the opponent moves that way before the ball is hit
            value += 3 * WIN * min(-margin / (frames * pace), 1.0) + WIN / 2
        if value > best:
            best, best_place = value, place
    return best_place


@kernel
def _wait(
    y: float, slope: float, speed: float, frames: float, other: float, rules: np.ndarray
) -> float:
    """Midway between the extreme shots that the opponent can still reach.

    When they cannot all be covered, the ones nearest to where it stands now come first.
    """
    first, step, count = _places(y, other, frames, rules[1])
    flight = np.ceil(208 / min(speed * rules[1, k.SPEED_UP], 16.0))
    cover = 2 * ((flight - 1) * rules[0, k.PADDLE_SPEED] + _reach(rules[0]))
    places, low, high = first + step * np.arange(count), 124.0, -124.0
    for place in places[np.argsort(np.abs(places - other))]:
        arrival = _shot(y, slope, place, rules[1])[0]
        if max(high, arrival) - min(low, arrival) <= cover:
            low, high = min(low, arrival), max(high, arrival)
    return (low + high) / 2


@kernel
def _plan(obs: np.ndarray, rules: np.ndarray, frameskip: int) -> np.ndarray:
    """`rules` has the planner's own row first."""
    actions = np.zeros(len(obs), np.int64)
    for i in range(len(obs)):
        x, vx, own, other = (
            128.0 * obs[i, 0],
            16.0 * obs[i, 2],
            128.0 * obs[i, 4],
            128.0 * obs[i, 6],
        )
        if vx == 0:
            continue
        distance = 104 - x if vx > 0 else 104 + x
        y, slope = _fly(128.0 * obs[i, 1], 16.0 * obs[i, 3] / abs(vx), distance)
        frames = max(np.ceil(distance / abs(vx) - 1e-5), 1.0)
        if vx < 0:
            goal = _receive(y, slope, -vx, frames, own, other, rules)
        else:
            goal = _wait(y, slope, vx, frames, other, rules)
        slack = rules[0, k.PADDLE_SPEED] * min(frameskip, frames) / 2
        actions[i] = k.UP if goal < own - slack else k.DOWN if goal > own + slack else k.STAY
    return actions


class PlannerPolicy(Policy):
    def act(self, obs: Any) -> np.ndarray:
        """Assumes the default rules. In a game, it is told the real ones."""
        return _plan(self.checked(obs), rules_table(Rules()).astype(float), self.frameskip)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        rules = turn.court.table[::-1] if turn.side else turn.court.table
        return _plan(obs, rules.astype(float), self.frameskip)


class Planner(Player):
    """Searches the rules for the shot that leaves the opponent least."""

    Settings = PlayerSettings

    def policy(self, sample: bool = False) -> Policy:
        return PlannerPolicy(self.settings.frameskip)
