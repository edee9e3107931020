"""How one ball moves and is returned. The game and the solver share this arithmetic."""

import numpy as np

from ..utils.machine.jit import subkernel

f32 = np.float32
WALL, CONTACT, TOP_SPEED, TOP_SLOPE = f32(124), f32(104), f32(16), f32(1.5)


@subkernel
def move_across(x: f32, vx: f32) -> tuple[f32, f32]:
    """Return the ball's next x, and the share of the frame for which it flies."""
    line = CONTACT if vx > f32(0) else -CONTACT
    share = (line - x) / vx if vx != f32(0) else f32(2)
    return line if share <= f32(1) else x + vx, min(share, f32(1))


@subkernel
def move_down(y: f32, vy: f32, share: f32) -> tuple[f32, f32]:
    """Return the ball's next y and vy."""
    new_y = y + vy * share
    inside = min(max(new_y, -WALL), WALL)
    return inside + (inside - new_y), -vy if inside != new_y else vy


@subkernel
def hit_offset(y: f32, paddle: f32, reach: f32) -> f32:
    """Return where the ball meets a paddle. Within ±1 the ball is returned."""
    return (y - paddle) / reach


@subkernel
def rebound(
    speed: f32, vy: f32, offset: f32, speed_up: f32, top_slope: f32 = TOP_SLOPE
) -> tuple[f32, f32]:
    """Return the speed in x, and vy, with which a ball is returned."""
    faster = min(speed_up * speed, TOP_SPEED)
    return faster, min(max(vy / speed + offset, -top_slope), top_slope) * faster
