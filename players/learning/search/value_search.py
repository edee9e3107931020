"""Searching the game's flights with a learnt value at the leaves."""

import numpy as np

from ....models.network import Network
from ....pong_env.observations.state_vector import in_pixels
from ....pong_env.physics import DOWN, STAY, UP, Physics
from ....pong_env.rules import Rules
from ....pong_env.solving import flights as fl
from ....pong_env.solving.flights import POSITIONS, Flights
from ....pong_env.solving.judge import MOVES, grids_of, is_a_position
from ....pong_env.solving.search import Grid, arrival
from ....utils.errors import UserError
from ....utils.machine.jit import kernel
from ...inputs.flight_inputs import as_values, network_inputs

f32 = np.float32
NEAR = 0.3  # a return whose value is within this of the best one's has some promise
SPAN = 8  # frames for which a game's tables are worked out at a time
MOST_LEAVES = 4096  # flights that are searched together, few enough to stay in the cache


@kernel
def arriving(positions: np.ndarray, side: int) -> Flights:
    """Return the flight that each of a side's positions is in. Without one, `frames` is 0."""
    floats, ints = np.zeros((3, len(positions)), f32), np.zeros((3, len(positions)), np.int64)
    for i in range(len(positions)):
        x, y = f32(positions[i, 0]), f32(positions[i, 1])
        vx, vy = f32(positions[i, 2]), f32(positions[i, 3])
        if is_a_position(x, y, vx, vy):
            floats[0, i], floats[1, i], ints[2, i] = arrival(x, y, vx, vy)
            floats[2, i], ints[0, i] = abs(vx), side if vx < 0 else 1 - side
    return Flights(floats[0], floats[1], floats[2], ints[0], ints[1], ints[2])


@kernel
def _most_promising(values: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    """Return each flight's `width` returns that come nearest the best, wherever the waiter is."""
    chosen = np.zeros(len(values), np.bool_)
    lowest, promise = np.empty(POSITIONS, f32), np.empty(POSITIONS, f32)
    for i in range(len(starts) - 1):
        own = values[starts[i] : starts[i + 1]]
        lowest[:], promise[:] = 1, 0
        for n in range(len(own)):
            for position in range(POSITIONS):
                lowest[position] = min(lowest[position], own[n, position])
        for n in range(len(own)):
            for position in range(POSITIONS):
                promise[n] += max(lowest[position] + f32(NEAR) - own[n, position], f32(0))
        for _ in range(min(width, len(own))):
            n = np.argmax(promise[: len(own)])
            chosen[starts[i] + n], promise[n] = True, -1
    return np.flatnonzero(chosen)


class ValueSearch:
    """A value network under some rules. Grid 0 is the left paddle's.

    With a `width`, only so many returns of each flight are searched on, and the network values
    the rest.
    """

    def __init__(
        self, network: Network, weights: np.ndarray, rules: Rules, discount: float, width: int = 0
    ) -> None:
        self.network, self.weights, self.discount = network, weights, f32(discount)
        self.width = width
        self.grids, self.speed_up = searchable_grids(rules), f32(Physics.of(rules).speed_up)

    def returns_of(self, flights: Flights) -> tuple[Flights, np.ndarray]:
        return fl.returns_of(flights, self.grids, self.speed_up)

    def inputs(self, flights: Flights) -> np.ndarray:
        return network_inputs(flights, self.grids)

    def values(self, flights: Flights, depth: int) -> np.ndarray:
        """Return the flights' values, [n, POSITIONS], from a search of `depth` more returns."""
        if not depth or not len(flights.y):
            outputs = self.network.forward(self.weights, self.inputs(flights))
            return as_values(outputs, flights, self.grids)
        parts, size = [], MOST_LEAVES // 16
        for start in range(0, len(flights.y), size):
            returns, starts = self.returns_of(some := flights.take(slice(start, start + size)))
            if depth > 1 and self.width:
                values = self.values(returns, 0)
                best = _most_promising(values, starts, self.width)
                values[best] = self.values(returns.take(best), depth - 1)
            else:
                values = self.values(returns, depth - 1)
            parts.append(fl.back_up(some, returns, starts, values, self.grids, self.discount))
        return np.concatenate(parts)


def searchable_grids(rules: Rules) -> tuple[Grid, Grid]:
    if len(set(rules.bounds("speed_up"))) > 1:
        raise UserError("zero has to know the speed_up, so it cannot be drawn from a range.")
    try:
        return grids_of(rules)
    except UserError as error:
        raise UserError(f"zero searches the solver's positions. {error}") from None


@kernel
def _read_tables(
    positions: np.ndarray,
    flights: Flights,
    slots: np.ndarray,
    side: int,
    grids: tuple[Grid, Grid],
    discount: f32,
    memo: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> np.ndarray:
    """Return the payoffs of this frame, [n, own move, reply], working out tables as needed."""
    values, returned, made_at, tables = memo
    payoffs = np.zeros((len(positions), 3, 3), f32)
    for i, slot in enumerate(slots):
        if not flights.frames[i]:
            continue
        receives, frames = flights.receiver[i] == side, flights.frames[i]
        own = fl.nearest_position(positions[i, 4], grids[side])
        other = fl.nearest_position(positions[i, 5], grids[1 - side])
        places = (other, own) if receives else (own, other)
        ahead = made_at[slot, 0] - frames
        down, across = places[0] - made_at[slot, 1], places[1] - made_at[slot, 2]
        if not max(abs(down), abs(across)) <= ahead < SPAN:
            made_at[slot, 0], made_at[slot, 1], made_at[slot, 2] = frames, places[0], places[1]
            ahead = down = across = 0
            receiver, waiter = grids[flights.receiver[i]], grids[1 - flights.receiver[i]]
            first, count = returned[slot, 0], returned[slot, 1]
            fl.coming_tables(
                values[slot, :count],
                first,
                receiver,
                waiter,
                discount,
                frames,
                places,
                tables[slot],
            )
        for a in range(3):
            for b in range(3):
                waits, gets = (MOVES[b], MOVES[a]) if receives else (MOVES[a], MOVES[b])
                value = tables[slot, ahead, SPAN + down + waits, SPAN + across + gets]
                payoffs[i, a, b] = value if receives else -value
    return payoffs


@kernel
def _early_moves(
    positions: np.ndarray,
    flights: Flights,
    slots: np.ndarray,
    side: int,
    grids: tuple[Grid, Grid],
    memo: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    moves = np.full(len(positions), STAY)
    for i, slot in enumerate(slots):
        receives, frames = flights.receiver[i] == side, flights.frames[i]
        own = fl.nearest_position(positions[i, 4], grids[side])
        other = fl.nearest_position(positions[i, 5], grids[1 - side])
        receiver, waiter = (own, other) if receives else (other, own)
        (first, count), grid = memo[1][slot], grids[1 - flights.receiver[i]]
        edge = fl.first_position(grid)
        low, high = max(receiver - frames, first), min(receiver + frames + 1, first + count)
        top, bottom = max(waiter - frames, edge), min(waiter + frames + 1, edge + grid.positions)
        target = first if receives and frames else own
        if frames and low < high:
            # The waiter's values, [receiver's place, waiter's place], where both can be in time.
            table = memo[0][slot, low - first : high - first, top:bottom]
            worths = np.empty(table.shape[0 if receives else 1])
            for place in range(len(worths)):
                if receives:
                    worths[place] = -table[place].max()
                else:  # the mean decides among places that all lose to some return
                    worths[place] = table[:, place].min() + 0.1 * table[:, place].mean()
            # Many places are often as good. Their middle leaves a student the most room for error,
            # and what is left of a tie goes toward the centre, so that neither wall is favoured.
            best = np.flatnonzero(worths > worths.max() - 1e-5) + (low if receives else top)
            target = best[(np.abs(best - best.mean()) + 1e-3 * np.abs(best - fl.CENTRE)).argmin()]
        moves[i] = UP if target < own else DOWN if target > own else STAY
    return moves


class Evaluator:
    """Gives one side's payoffs on each frame. It searches once for each flight in each slot."""

    def __init__(self, search: ValueSearch, depth: int, side: int, slots: int) -> None:
        self.search, self.depth, self.side = search, depth, side
        most = min(max(int(2 * grid.reach / grid.step) + 2 for grid in search.grids), POSITIONS)
        self._keys = np.full((slots, 4), np.nan, f32)
        self._values = np.zeros((slots, most, POSITIONS), f32)  # of each return of the flight
        # the first position that returns the ball, and how many do
        self._returned = np.zeros((slots, 2), np.int64)
        self._made_at = np.zeros((slots, 3), np.int64)  # the frames and positions of `_tables`
        self._tables = np.zeros((slots, SPAN, 2 * SPAN + 1, 2 * SPAN + 1), f32)

    def payoffs(self, obs: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected result of each pair of moves, [n, own, reply], and the usual move.

        The usual move is toward the ball when receiving, and otherwise to stay.
        """
        flights = arriving(positions := in_pixels(obs), self.side)
        keys = np.array(flights[:4], f32).T
        new = np.flatnonzero((keys != self._keys[slots]).any(axis=1) & (flights.frames > 0))
        new = new[np.unique(slots[new], return_index=True)[1]]  # frames may share a flight's slot
        if len(new):
            self._search(flights.take(new), slots[new])
            self._keys[slots[new]] = keys[new]
        memo = self._values, self._returned, self._made_at, self._tables
        known = self.side, self.search.grids, self.search.discount
        receives = (flights.receiver == self.side) & (flights.frames > 0)
        gaps = (flights.y - positions[:, 4]) * receives
        usual = np.where(gaps < -12, UP, np.where(gaps > 12, DOWN, STAY))
        return _read_tables(positions, flights, slots, *known, memo), usual

    def early_moves(self, obs: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Return the moves straight toward the best place for the contact. Call `payoffs` first.

        That place does best against anywhere that the other paddle can still get to.
        """
        flights = arriving(positions := in_pixels(obs), self.side)
        memo = self._values, self._returned
        return _early_moves(positions, flights, slots, self.side, self.search.grids, memo)

    def _search(self, flights: Flights, slots: np.ndarray) -> None:
        returns, starts = self.search.returns_of(flights)
        counts = np.diff(starts)
        numbers = np.arange(starts[-1]) - starts[:-1].repeat(counts)
        self._values[slots.repeat(counts), numbers] = self.search.values(returns, self.depth - 1)
        self._returned[slots] = np.stack(
            [np.append(returns.hitter, 0)[starts[:-1]], counts], axis=1
        )
        self._made_at[slots] = -1
