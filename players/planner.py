"""A scripted player that searches the known rules, return by return.

A *contact* is the ball on a contact line: its y, its slope and its speed. The paddle's position at
that moment decides the next contact, so each position within reach is one move of a game tree.
"""

from typing import Any

import numpy as np

from ..pong_env.flight import MODELLED_RULES, flight_frames, fly, shot
from ..pong_env.observations.state_vector import in_pixels
from ..pong_env.physics import DOWN, STAY, UP, Paddle, Physics, middle_rules, physics_from
from ..pong_env.rules import Rules
from ..pong_env.turn import Turn
from ..utils.machine.jit import kernel, subkernel
from ..utils.notes import note
from .core.player import Player
from .core.policy import Policy
from .core.settings import PlayerSettings

WIN = 1000.0
LOOK_AHEAD = 1  # returns searched beyond the one being chosen
MOST_SHOTS = 16


@subkernel
def _places(y: float, start: float, frames: float, paddle: Paddle) -> tuple[float, float, int]:
    """Return the places from which a paddle can return a ball at `y` in `frames`.

    They are given as the first, the step and the count.
    """
    step, reach = paddle.speed, paddle.reach - 1e-3
    low = max(np.ceil((max(y - reach, -paddle.edge) - start) / step), -frames)
    high = min(np.floor((min(y + reach, paddle.edge) - start) / step), frames)
    stride = max(np.ceil((high - low + 1) / MOST_SHOTS), 1.0)
    return start + low * step, stride * step, int(np.floor((high - low) / stride)) + 1


@kernel
def _threat(
    y: float,
    slope: float,
    speed: float,
    start: float,
    frames: float,
    hitter: Paddle,
    defender: Paddle,
    game: Physics,
    depth: int,
) -> float:
    """Rate a contact for a hitter that has `frames` to get there from `start`.

    The defender stands midway between the extreme shots. Beyond ±WIN the point is decided, sooner
    counting for more; between them the value is the pixels by which the defender is stretched.
    """
    first, step, count = _places(y, start, frames, hitter)
    if count <= 0:
        return -WIN - 100 * (depth + 1)
    speed = min(speed * game.speed_up, game.top_speed)
    flight, low, high = flight_frames(speed, game), game.wall, -game.wall
    for i in range(count):
        arrival = shot(y, slope, first + i * step, hitter, game)[0]
        low, high = min(low, arrival), max(high, arrival)
    stretch = (high - low) / 2 - flight * defender.speed - defender.reach
    if stretch > 0:
        return WIN + 100 * depth + stretch
    if depth == 0:
        return stretch
    stand, best = np.round((low + high) / 2 / defender.speed) * defender.speed, -np.inf
    for i in range(count):
        arrival, onward = shot(y, slope, first + i * step, hitter, game)
        reply = _threat(arrival, onward, speed, stand, flight, defender, hitter, game, depth - 1)
        best = max(best, -reply)
        if best > WIN:
            break
    return best if abs(best) > WIN else stretch


@subkernel
def _receive(
    y: float, slope: float, speed: float, frames: float, own: float, other: float, game: Physics
) -> float:
    """Return the place at which to meet the ball."""
    first, step, count = _places(y, own, frames, game.own)
    if count <= 0 or frames > 2 + 2 * game.own.reach / game.own.speed:
        return y  # from here every place stays within reach
    speed = min(speed * game.speed_up, game.top_speed)
    flight, pace = flight_frames(speed, game), game.other.speed
    soon = flight_frames(speed * game.speed_up**LOOK_AHEAD, game)
    depth = LOOK_AHEAD if soon * min(pace, game.own.speed) < game.wall else 0
    best, best_place = -np.inf, y
    for i in range(count):
        place = first + i * step
        arrival, onward = shot(y, slope, place, game.own, game)
        margin = flight * pace + game.other.reach - abs(arrival - other)
        time = flight + frames
        threat = _threat(arrival, onward, speed, other, time, game.other, game.own, game, depth)
        value = -margin - (threat if abs(threat) > WIN else 0.25 * threat)
        if margin < 0:  # a winner, unless the opponent moves that way before the ball is hit
            value += 3 * WIN * min(-margin / (frames * pace), 1.0) + WIN / 2
        if value > best:
            best, best_place = value, place
    return best_place


@subkernel
def _wait(
    y: float, slope: float, speed: float, frames: float, other: float, game: Physics
) -> float:
    """Return the place midway between the extreme shots that the opponent can still reach.

    When they cannot all be covered, the ones nearest to where it stands now come first.
    """
    first, step, count = _places(y, other, frames, game.other)
    flight = flight_frames(speed * game.speed_up, game)
    cover = 2 * ((flight - 1) * game.own.speed + game.own.reach)
    low, high = game.wall, -game.wall
    below = int(min(max(np.ceil((other - first) / step), 0), max(count, 0)))
    above = below - 1  # the next places to try, on either side of it
    for _ in range(count):
        upper, lower = first + step * above, first + step * below
        takes_upper = below == count or (above >= 0 and abs(upper - other) <= abs(lower - other))
        above, below = above - takes_upper, below + (not takes_upper)
        arrival = shot(y, slope, upper if takes_upper else lower, game.other, game)[0]
        if max(high, arrival) - min(low, arrival) <= cover:
            low, high = min(low, arrival), max(high, arrival)
    return (low + high) / 2


@kernel
def _plan(positions: np.ndarray, drawn: np.ndarray, frameskip: int) -> np.ndarray:
    actions = np.zeros(len(positions), np.int64)
    for i in range(len(positions)):
        x, y, vx, vy, own, other = positions[i]
        game = physics_from(drawn[i], 0)
        if abs(vx) < 0.1:  # a handicap has hidden the ball's speed
            continue
        distance = game.contact - x if vx > 0 else game.contact + x
        y, slope = fly(y, vy / abs(vx), distance, game)
        frames = max(np.ceil(distance / abs(vx) - 1e-5), 1.0)
        if vx < 0:
            goal = _receive(y, slope, -vx, frames, own, other, game)
        else:
            goal = _wait(y, slope, vx, frames, other, game)
        slack = game.own.speed * min(frameskip, frames) / 2
        actions[i] = UP if goal < own - slack else DOWN if goal > own + slack else STAY
    return actions


class PlannerPolicy(Policy):
    def __init__(self, frameskip: int, rules: Rules, side: int) -> None:
        """`act` goes by these `rules`, from this `side`. In a game, `decide` reads the game's."""
        super().__init__(frameskip)
        self.rules, self.side = rules, side

    def note_unknown_rules(self, rules: Rules) -> None:
        if others := rules.changed_beyond(MODELLED_RULES):
            note(f"its plans do not take {', '.join(others)} into account.")

    def act(self, obs: Any) -> np.ndarray:
        batch = self.checked(obs)
        drawn = middle_rules(self.rules, self.side).repeat(len(batch), axis=0)
        return _plan(in_pixels(batch), drawn, self.frameskip)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        return _plan(in_pixels(obs), turn.court.drawn_rules(turn.side, turn.rows), self.frameskip)


class Planner(Player):
    """Searches the rules for the shot that leaves the opponent least."""

    built_in_name = "planner"
    Settings = PlayerSettings

    @property
    def works_from_flights(self) -> bool:
        return True

    def policy(self, sample: bool = False) -> Policy:
        return PlannerPolicy(self.settings.frameskip, *self.assumed_rules)
