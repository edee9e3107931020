"""What zero's value network takes and gives for a flight.

It sees each flight with the ball arriving on its way down, flipped if need be. Its outputs are the
receiver's values by distance from the ball, with output CENTRE for the position nearest to it.
"""

import numpy as np

from ...pong_env.motion import CONTACT, TOP_SLOPE, TOP_SPEED, WALL
from ...pong_env.solving.flights import CENTRE, POSITIONS, Flights, nearest_position, within_reach
from ...pong_env.solving.search import Grid
from ...utils.machine.jit import kernel
from .flip import flight_sign

f32, u64 = np.float32, np.uint64
Grids = tuple[Grid, Grid]
GENERAL, SHOTS = 8, 13
INPUTS = GENERAL + SHOTS


@kernel
def network_inputs(flights: Flights, grids: Grids) -> np.ndarray:
    """Return float32 [n, INPUTS]: the arrival, the hitter's place, and about where returns land."""
    inputs, period = np.empty((len(flights.y), INPUTS), f32), f32(4) * WALL
    for i in range(len(inputs)):
        sign, receiver, speed = flight_sign(flights.vy[i]), flights.receiver[i], flights.speed[i]
        y, slope, grid = sign * flights.y[i], sign * flights.vy[i] / speed, grids[receiver]
        place = f32(nearest_position(y, grid) - CENTRE) * grid.step
        hitter = sign * f32(flights.hitter[i] - CENTRE) * grids[1 - receiver].step
        inputs[i, 0], inputs[i, 1] = y * f32(2) / WALL, slope * f32(2.5) - f32(1.5)
        inputs[i, 2], inputs[i, 3] = speed * f32(4) / TOP_SPEED - f32(2.5), hitter * f32(2) / WALL
        inputs[i, 4] = f32(min(flights.frames[i], 24)) * f32(0.3) - f32(5)
        inputs[i, 5] = f32(2 * receiver - 1) * f32(grids[0] != grids[1])
        inputs[i, 6] = min(max((y - place) / grid.step, f32(-0.5)), f32(0.5)) * f32(2)
        inputs[i, 7] = max(abs(y) + grid.reach - grid.edge, f32(0)) / grid.reach
        for shot in range(SHOTS):
            spot = place + f32(shot - SHOTS // 2) * grid.reach / f32(SHOTS // 2)
            onward = min(max(slope + (y - spot) / grid.reach, -TOP_SLOPE), TOP_SLOPE)
            unfolded = y + onward * f32(2) * CONTACT + WALL
            lands = WALL - abs(unfolded - np.floor(unfolded / period) * period - f32(2) * WALL)
            is_possible = (abs(y - spot) <= grid.reach) & (abs(spot) <= grid.edge)
            inputs[i, GENERAL + shot] = (lands - hitter) / WALL * f32(is_possible)
    return inputs


@kernel
def as_values(outputs: np.ndarray, flights: Flights, grids: Grids) -> np.ndarray:
    """Return the values by position, [n, POSITIONS]. A position that is out of reach is lost."""
    flat = outputs.reshape(-1)
    for at in range(len(flat)):
        flat[at] /= np.sqrt(f32(1) + flat[at] * flat[at])
    values = np.full(outputs.shape, -1, f32)
    for i in range(len(values)):
        grid, sign = grids[flights.receiver[i]], int(flight_sign(flights.vy[i]))
        first, last = within_reach(flights.y[i], flights.frames[i], grid)
        ball = nearest_position(flights.y[i], grid)
        for position in range(first, last + 1):
            output = min(max(CENTRE + sign * (position - ball), 0), POSITIONS - 1)
            values[i, u64(position)] = outputs[i, u64(output)]
    return values


@kernel
def as_targets(values: np.ndarray, flights: Flights, grids: Grids) -> tuple[np.ndarray, np.ndarray]:
    """Arrange values by output, as `as_values` reads them. Also return 1 where each is in reach."""
    targets, counts = np.zeros(values.shape, f32), np.zeros(values.shape, f32)
    for i in range(len(values)):
        grid, sign = grids[flights.receiver[i]], int(flight_sign(flights.vy[i]))
        first, last = within_reach(flights.y[i], flights.frames[i], grid)
        ball = nearest_position(flights.y[i], grid)
        for position in range(first, last + 1):
            output = CENTRE + sign * (position - ball)
            if 0 <= output < POSITIONS:
                targets[i, output], counts[i, output] = values[i, position], 1
    return targets, counts
