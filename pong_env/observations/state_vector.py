"""The state observation: eight numbers, scaled, and mirrored so that each side plays as left."""

import numpy as np

from ...utils.machine.jit import kernel
from ..layout import PADDLE, PADDLE_VY, VX, VY, X, Y, f32, u64


@kernel
def state_vectors(state: np.ndarray, side: int, games: np.ndarray | None) -> np.ndarray:
    """Return the state observations, float32 [n, 8], of `games` or of all games."""
    x, y, vx, vy = state[X], state[Y], state[VX], state[VY]
    own, own_vy = state[PADDLE + side], state[PADDLE_VY + side]
    other, other_vy = state[PADDLE + 1 - side], state[PADDLE_VY + 1 - side]
    mirror, count = f32(1 - 2 * side), len(x) if games is None else len(games)
    out = np.empty(count * 8, f32)
    for i in range(count):
        game = u64(i if games is None else games[i])
        out[8 * i] = x[game] * mirror * f32(1 / 128)
        out[8 * i + 1] = y[game] * f32(1 / 128)
        out[8 * i + 2] = vx[game] * mirror * f32(1 / 16)
        out[8 * i + 3] = vy[game] * f32(1 / 16)
        out[8 * i + 4] = own[game] * f32(1 / 128)
        out[8 * i + 5] = own_vy[game] * f32(1 / 4)
        out[8 * i + 6] = other[game] * f32(1 / 128)
        out[8 * i + 7] = other_vy[game] * f32(1 / 4)
    return out.reshape(count, 8)


@kernel
def in_pixels(obs: np.ndarray) -> np.ndarray:
    """Convert state observations to float64 [n, 6]: ball x, y, vx and vy, own y, opponent y."""
    out = np.empty((len(obs), 6))
    for i in range(len(obs)):
        out[i, 0], out[i, 1] = 128.0 * obs[i, 0], 128.0 * obs[i, 1]
        out[i, 2], out[i, 3] = 16.0 * obs[i, 2], 16.0 * obs[i, 3]
        out[i, 4], out[i, 5] = 128.0 * obs[i, 4], 128.0 * obs[i, 6]
    return out


@kernel
def delayed_state(
    state: np.ndarray, past: np.ndarray, ages: np.ndarray, games: np.ndarray, delay: int
) -> np.ndarray:
    """Return the state of `games`, [field, n], `delay` frames ago or else at the serve."""
    out = np.empty((past.shape[2], len(games)), f32)
    for i, game in enumerate(games):
        slot = max(ages[game] - delay, 0) % past.shape[1]
        for field in range(len(out)):
            out[field, i] = past[game, slot, field] if ages[game] else state[field, game]
    return out


def widened(obs: np.ndarray, width: int) -> np.ndarray:
    """Return state observations with zeros for the inputs of a variant that is not in force."""
    if obs.shape[-1] >= width:
        return obs
    return np.concatenate([obs, np.zeros((*obs.shape[:-1], width - obs.shape[-1]), f32)], axis=-1)
