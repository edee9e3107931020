"""Bouncing the ball off rectangles, by following its whole path through a frame."""

import numpy as np

from ...utils.machine.jit import kernel, subkernel
from .. import layout as at
from ..motion import CONTACT, WALL

HALF_BALL, MOST_BOUNCES = 4.0, 64
NOTHING, COURT_WALL = -1, -2  # what the ball may meet, beside a rectangle's number


@kernel
def bounce(work: np.ndarray, rectangles: np.ndarray) -> np.ndarray:
    """Bounce each game's ball off `rectangles`, [games, k, 4]. Return those hit, [games, k]."""
    hits = np.zeros(rectangles.shape[:2], np.bool_)
    ball = np.empty(4)  # x, y, vx and vy
    for game in range(len(rectangles)):
        ball[:] = work[at.X : at.VY + 1, game]
        boxes, hit = rectangles[game], hits[game]
        # The frame that has just been played is played again, unless a serve or a paddle ended it.
        was_returned = work[at.RETURNED, game] or work[at.RETURNED + 1, game]
        time = 0.0 if was_returned or work[at.FRAME, game] == 0 else 1.0
        _go_back(ball, time)
        is_changed = _fly(ball, boxes, hit, time, False)
        if not is_changed:
            ball[:] = work[at.X : at.VY + 1, game]
        # A paddle's miss would end the point before the next call, so that flight is followed now.
        if abs(ball[0] + ball[2]) >= CONTACT:
            is_changed |= _fly(ball, boxes, hit, _time_to_paddle(ball), True)
        if is_changed:
            work[at.X : at.VY + 1, game] = ball
    return hits


@subkernel
def _go_back(ball: np.ndarray, time: float) -> None:
    ball[0] -= time * ball[2]
    ball[1] -= time * ball[3]
    if abs(ball[1]) > WALL:
        ball[1], ball[3] = 2 * WALL * np.sign(ball[1]) - ball[1], -ball[3]


@subkernel
def _time_to_paddle(ball: np.ndarray) -> float:
    return (CONTACT * np.sign(ball[2]) - ball[0]) / ball[2] if ball[2] else 0.0


@subkernel
def _fly(
    ball: np.ndarray, boxes: np.ndarray, hit: np.ndarray, time: float, stops_at_hit: bool
) -> bool:
    """Move the ball for `time` frames, and return whether a rectangle has changed its path.

    With `stops_at_hit`, it is left where it last hit one, or else where it was.
    """
    is_changed, kept = _push_out(ball, boxes, hit), (ball[0], ball[1], ball[2], ball[3])
    for _ in range(MOST_BOUNCES):
        wait, met, axis = _next_contact(ball, boxes, time)
        ball[0] += wait * ball[2]
        ball[1] += wait * ball[3]
        time -= wait
        if met == NOTHING:
            break
        ball[2 + axis] *= -1
        if met != COURT_WALL:
            is_changed = hit[met] = True
            kept = ball[0], ball[1], ball[2], ball[3]
            if stops_at_hit and axis == 0:
                break
    if stops_at_hit:
        ball[0], ball[1], ball[2], ball[3] = kept
    return is_changed


@subkernel
def _next_contact(ball: np.ndarray, boxes: np.ndarray, time: float) -> tuple[float, int, int]:
    """Return when the ball next meets anything within `time`, what it meets, and on which axis."""
    met, met_axis = NOTHING, 1
    to_wall = (WALL * np.sign(ball[3]) - ball[1]) / ball[3] if ball[3] else np.inf
    if to_wall < time:
        time, met = to_wall, COURT_WALL
    for number in range(len(boxes)):
        # The ball is inside a rectangle while it is between both pairs of its sides.
        enters, leaves, entry_axis = -np.inf, np.inf, 0
        for axis in range(2):
            gap, speed = boxes[number, axis] - ball[axis], ball[2 + axis]
            reach = boxes[number, 2 + axis] / 2 + HALF_BALL
            if not boxes[number, 2 + axis] or (not speed and abs(gap) >= reach):
                leaves = -np.inf
            elif speed:
                middle, half = gap / speed, reach / abs(speed)
                if middle - half > enters:
                    enters, entry_axis = middle - half, axis
                leaves = min(leaves, middle + half)
        if -1e-6 <= enters < leaves and max(enters, 0.0) < time + 1e-9 * (met == NOTHING):
            time, met, met_axis = max(enters, 0.0), number, entry_axis
    return max(time, 0.0), met, met_axis


@subkernel
def _push_out(ball: np.ndarray, boxes: np.ndarray, hit: np.ndarray) -> bool:
    """Put a ball that a rectangle has moved onto at its nearest side. Return whether it was."""
    was_inside = False
    for number in range(len(boxes)):
        across, down = ball[0] - boxes[number, 0], ball[1] - boxes[number, 1]
        depth_across = boxes[number, 2] / 2 + HALF_BALL - abs(across)
        depth_down = boxes[number, 3] / 2 + HALF_BALL - abs(down)
        if min(depth_across, depth_down, boxes[number, 2], boxes[number, 3]) <= 0:
            continue
        has_room = abs(ball[1] + (depth_down if down > 0 else -depth_down)) <= WALL
        axis = int(depth_down < depth_across and has_room)
        outward = 1.0 if (down if axis else across) > 0 else -1.0
        ball[axis] += outward * (depth_down if axis else depth_across)
        if outward * ball[2 + axis] < 0:
            ball[2 + axis] *= -1
            hit[number] = True
        was_inside = True
    return was_inside
