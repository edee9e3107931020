"""The game, compiled, for many games at once.

A frame is a few passes over the games, each simple enough to vectorise, and then one pass for the
rare balls on a contact line.
"""

import numpy as np

from ..utils.machine.jit import kernel, subkernel
from .decisions import run_script
from .layout import (
    ACTION,
    AGE,
    BEND,
    DECISIONS,
    DOWN,
    DRAW,
    DRAWN,
    FRAME_LIMIT,
    FRAMES,
    GAME,
    HIGH,
    HIT,
    HITS,
    INERTIA,
    LEFT_WON,
    LIVE,
    LOGGED,
    LOSS,
    LOW,
    MISS,
    MOVE,
    OVERHANG,
    OWNER,
    PADDLE,
    PADDLE_HEIGHT,
    PADDLE_SPEED,
    PADDLE_VY,
    POINT,
    QUOTA,
    REWARD,
    RIGHT_WON,
    RULE,
    SERVE_KEY,
    SERVES,
    SLOPE_KEPT,
    SPEED_UP,
    STATE_ROWS,
    STATUS,
    STREAM,
    TOP_SLOPE,
    UNLIMITED,
    UP,
    VX,
    VY,
    WIN,
    X,
    Y,
    f32,
    i32,
    u64,
)
from .motion import CONTACT, hit_offset, move_across, move_down, rebound
from .streams import STICKY, frame_key, mix, uniform


@subkernel
def _flags(games: int) -> np.ndarray:
    return np.zeros((games + 7) // 8 * 8, np.uint8)


@subkernel
def _flagged(flags: np.ndarray) -> np.ndarray:
    """Return the places of the flags that are set.

    Flags are rare, so they are tested eight at a time.
    """
    words = flags.view(u64)
    marked, games = np.empty(len(words), np.int64), np.empty(len(flags), np.int64)
    count = found = u64(0)
    for word in range(len(words)):
        marked[count] = word
        count += u64(words[word] != 0)
    for word in marked[:count]:
        for game in range(8 * word, 8 * word + 8):
            games[found] = game
            found += u64(flags[u64(game)])
    return games[:found]


@kernel
def place_balls(state: np.ndarray, keys: np.ndarray, ranges: np.ndarray, games: np.ndarray) -> None:
    for game in games:
        serve_key = keys[SERVE_KEY, game]
        for row in range(REWARD):
            state[row, game] = 0
        state[Y, game] = f32(128) * uniform(serve_key, 0) - f32(64)
        state[VX, game] = 3 if uniform(serve_key, 1) < 0.5 else -3
        state[VY, game] = f32(6) * uniform(serve_key, 2) - f32(3)
        for i in range(len(ranges)):
            share = uniform(mix(serve_key, 3), int(ranges[i, DRAW]))
            state[int(ranges[i, RULE]), game] = ranges[i, LOW] + share * (
                ranges[i, HIGH] - ranges[i, LOW]
            )


@subkernel
def _start_points(
    state: np.ndarray, counts: np.ndarray, keys: np.ndarray, ranges: np.ndarray, games: np.ndarray
) -> None:
    for game in games:
        keys[POINT, game] = keys[SERVE_KEY, game] = mix(keys[STREAM, game], counts[SERVES, game])
        for row in range(OWNER):
            counts[row, game] = 0
        counts[SERVES, game] += 1
        counts[QUOTA, game] = max(counts[QUOTA, game] - 1, UNLIMITED)
    place_balls(state, keys, ranges, games)


@kernel
def serve(
    state: np.ndarray, counts: np.ndarray, keys: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """Start a point in every game that is waiting and has quota left. Return those games."""
    status, quota = counts[STATUS], counts[QUOTA]
    waiting = _flags(len(status))
    for game in range(len(status)):
        waiting[game] = (status[game] != i32(LIVE)) & (quota[game] != i32(0))
    games = _flagged(waiting)
    _start_points(state, counts, keys, ranges, games)
    return games


@subkernel
def _move_paddles(
    state: np.ndarray, status: np.ndarray, side: int, actions: np.ndarray, rules: np.ndarray
) -> None:
    inertia, inside = rules[side, INERTIA], f32(0.5) - rules[side, OVERHANG]
    y, vy = state[PADDLE + side], state[PADDLE_VY + side]
    speeds, heights = state[PADDLE_SPEED + side], state[PADDLE_HEIGHT + side]
    for game in range(len(y)):
        old, old_vy, live = y[game], vy[game], status[game] == i32(LIVE)
        push = f32(actions[game] == i32(DOWN)) - f32(actions[game] == i32(UP))
        edge = f32(128) - heights[game] * inside
        step = push * speeds[game]
        if inertia:
            step += inertia * (old_vy - step)
        new = min(max(old + step, -edge), edge)
        y[game] = new if live else old
        vy[game] = new - old if live else old_vy


@subkernel
def _move_balls(state: np.ndarray, counts: np.ndarray, limit: int, flags: np.ndarray) -> int:
    """Move and bounce the balls, and flag those on a line or out of time.

    Return the frames played.
    """
    xs, ys, vxs, vys = state[X], state[Y], state[VX], state[VY]
    status, ages = counts[STATUS], counts[AGE]
    played = 0
    for game in range(len(xs)):
        x, y, vx, vy, live = xs[game], ys[game], vxs[game], vys[game], status[game] == i32(LIVE)
        new_x, share = move_across(x, vx)
        new_y, new_vy = move_down(y, vy, share)
        xs[game] = new_x if live else x
        ys[game] = new_y if live else y
        vys[game] = new_vy if live else vy
    for game in range(len(xs)):
        live = status[game] == i32(LIVE)
        ages[game] += live
        played += live
        flags[game] = live & ((abs(xs[game]) == CONTACT) | (ages[game] >= i32(limit)))
    return played


@subkernel
def _reach(state: np.ndarray, side: int, game: int) -> f32:
    """Return the distance from a paddle's centre within which it returns the ball."""
    return state[PADDLE_HEIGHT + side, game] / f32(2) + f32(4)


@subkernel
def _meet_paddles(
    state: np.ndarray, counts: np.ndarray, rules: np.ndarray, games: np.ndarray
) -> None:
    for game in games.view(u64):  # an unsigned index needs no check for counting from the end
        x, vx = state[X, game], state[VX, game]
        if abs(x) != CONTACT or x * vx <= 0:  # a variant may hold a returned ball on its line
            continue
        side = int(vx > 0)
        offset = hit_offset(state[Y, game], state[PADDLE + side, game], _reach(state, side, game))
        if abs(offset) <= 1:
            kept, bent = rules[side, SLOPE_KEPT] * state[VY, game], rules[side, BEND] * offset
            speed, state[VY, game] = rebound(
                abs(vx), kept, bent, state[SPEED_UP, game], rules[side, TOP_SLOPE]
            )
            state[VX, game] = speed * f32(1 - 2 * side)
            state[REWARD + side, game] += rules[side, HIT]
            counts[HITS + side, game] += 1
        else:
            state[REWARD + side, game] += rules[side, LOSS]
            state[REWARD + 1 - side, game] += rules[1 - side, WIN]
            counts[STATUS, game] = RIGHT_WON - side


@subkernel
def play_frame(
    state: np.ndarray, counts: np.ndarray, rules: np.ndarray, left: np.ndarray, right: np.ndarray
) -> tuple[int, np.ndarray]:
    """Play a frame.

    Return how many games were live, and those that reached a contact line or the limit.
    """
    flags, limit = _flags(state.shape[1]), int(rules[0, FRAME_LIMIT])
    _move_paddles(state, counts[STATUS], 0, left, rules)
    _move_paddles(state, counts[STATUS], 1, right, rules)
    played = _move_balls(state, counts, limit, flags)
    eventful = _flagged(flags)
    _meet_paddles(state, counts, rules, eventful)
    for game in eventful:
        if (counts[AGE, game] >= limit) & (counts[STATUS, game] == LIVE):
            counts[STATUS, game] = DRAWN
    return played, eventful


@subkernel
def _keep_past(state: np.ndarray, counts: np.ndarray, past: np.ndarray) -> None:
    for game in range(len(past)):
        if counts[STATUS, game] == LIVE:
            slot = np.uint32(counts[AGE, game]) % np.uint32(past.shape[1])
            for field in range(past.shape[2]):
                past[game, slot, field] = state[field, game]


@subkernel
def _stick(counts: np.ndarray, keys: np.ndarray, stickies: np.ndarray) -> int:
    """Set each paddle's move to its action or, by chance, its last move.

    Return the first row of the moves.
    """
    for side in range(2):
        for game in range(counts.shape[1]):
            move, age = counts[ACTION + side, game], counts[AGE, game]
            for i in range(len(stickies)):
                if stickies[i, 0] == side and stickies[i, 1] == counts[OWNER + side, game]:
                    draw = uniform(frame_key(keys[POINT, game], STICKY, side, age), 0)
                    last = counts[MOVE + side, game] * (age > 0)
                    move = last if draw < stickies[i, 2] else move
            counts[MOVE + side, game] = move
    return MOVE


@subkernel
def log_point(
    state: np.ndarray, counts: np.ndarray, game: int, tally: np.ndarray, log: np.ndarray
) -> None:
    for field in range(GAME):
        log[tally[LOGGED], field] = counts[field, game]
    loser = int(counts[STATUS, game] == LEFT_WON)
    gap = abs(state[Y, game] - state[PADDLE + loser, game])
    log[tally[LOGGED], GAME] = game
    log[tally[LOGGED], MISS] = gap - _reach(state, loser, game)
    tally[LOGGED] += 1


@kernel
def advance(
    state: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    rules: np.ndarray,
    scripts: np.ndarray,
    stickies: np.ndarray,
    past: np.ndarray,
    frames: int,
    tally: np.ndarray,
    log: np.ndarray,
) -> None:
    """Play `frames` frames of every live game. A game whose point ends stays as it ended.

    `scripts` has a row (side, owner, script, frameskip) for each scripted player, and `stickies`
    one (side, owner, chance) for each sticky one. `past` is [game, age % frames kept, field].
    Finished points are appended to `log`, which needs a free row per game.
    """
    for _ in range(frames):
        for row in scripts:
            tally[DECISIONS + row[0]] += run_script(state, counts, keys, row)
        if past.shape[1]:
            _keep_past(state, counts, past)
        moves = _stick(counts, keys, stickies) if len(stickies) else ACTION
        played, eventful = play_frame(state, counts, rules, counts[moves], counts[moves + 1])
        tally[FRAMES] += played
        for game in eventful:
            if counts[STATUS, game] != LIVE:
                log_point(state, counts, game, tally, log)


@subkernel
def _ending(status: np.int32) -> tuple[bool, bool]:
    """Return whether a game with this status is terminated, and whether it is truncated."""
    return (status == i32(LEFT_WON)) | (status == i32(RIGHT_WON)), status == i32(DRAWN)


@kernel
def end_flags(status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which of a flat array of statuses are terminated, and which are truncated."""
    terminated, truncated = np.empty(len(status), np.bool_), np.empty(len(status), np.bool_)
    for i in range(len(status)):
        terminated[i], truncated[i] = _ending(status[i])
    return terminated, truncated


@kernel
def step_and_serve(
    state: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    rules: np.ndarray,
    ranges: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
    ended: np.ndarray,
    finals: np.ndarray,
) -> int:
    """Play one frame of games that are all live, and serve those that end. Return how many ended.

    Those are listed in `ended`, and their states in `finals`. `results` are the rewards, terminated
    and truncated, all zero so far.
    """
    rewards, terminated, truncated = results
    count = 0
    for game in play_frame(state, counts, rules, left, right)[1].view(u64):
        for side in range(2):
            rewards[side, game], state[REWARD + side, game] = state[REWARD + side, game], 0
        status = counts[STATUS, game]
        terminated[game], truncated[game] = _ending(status)
        ended[count] = game
        for row in range(STATE_ROWS):
            finals[count, row] = state[row, game]
        count += status != LIVE
    _start_points(state, counts, keys, ranges, ended[:count])
    return count
