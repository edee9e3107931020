"""The games as a variant's code sees them."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...utils.errors import UserError, unknown
from .. import layout as at
from ..rules import side_index
from ..streams import frame_normals, frame_uniforms, normal_table
from .bouncing import bounce

Rows = Mapping[str, int | slice]  # where each of a game's arrays is in the state


def _sides(row: int) -> slice:
    return slice(row, row + 2)


ROWS: Rows = {
    "ball_x": at.X,
    "ball_y": at.Y,
    "ball_vx": at.VX,
    "ball_vy": at.VY,
    "paddle_y": _sides(at.PADDLE),
    "paddle_height": _sides(at.PADDLE_HEIGHT),
    "paddle_speed": _sides(at.PADDLE_SPEED),
    "reward": _sides(at.EARNED),
}
MOST_DRAWS = 1024


class Game:
    """Many games at once, in the court's own pixels and frames, with the origin in the middle.

    Each array has an entry for each game. One that is by side is [2, games], with the left first.
    Change an array in place, or assign to it. A variant's `values` are arrays here too.
    """

    ball_x: np.ndarray  # the ball's centre. It meets a paddle at ±104
    ball_y: np.ndarray  # it grows downward, and the ball bounces at ±124
    ball_vx: np.ndarray  # pixels a frame
    ball_vy: np.ndarray  # pixels a frame
    paddle_y: np.ndarray  # by side: the paddle's centre
    paddle_height: np.ndarray  # by side. Each serve resets it
    paddle_speed: np.ndarray  # by side. Each serve resets it
    reward: np.ndarray  # by side: this frame's reward
    _state: np.ndarray
    _keys: np.ndarray
    _rows: Rows
    _stream: list[int]
    _used: set[str]

    def __init__(
        self, state: np.ndarray, keys: np.ndarray, rows: Rows, stream: list[int], used: set[str]
    ) -> None:
        """`stream` is the purpose of its draws, and their count. `used` learns what it is asked."""
        vars(self).update(_state=state, _keys=keys, _rows=rows, _stream=stream, _used=used)

    def __len__(self) -> int:
        return len(self._keys)

    def __getattr__(self, name: str) -> np.ndarray:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._rows:
            raise AttributeError(self._unknown(name))
        return self._state[self._rows[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._rows:
            is_ours = hasattr(Game, name)
            raise UserError(f"game.{name} can only be read." if is_ours else self._unknown(name))
        array = self._changeable()[self._rows[name]]
        try:
            array[...] = value
        except ValueError:
            shapes = f"has shape {array.shape}, and is given {np.shape(value)}"
            raise UserError(f"game.{name} {shapes}.") from None

    def __repr__(self) -> str:
        lines = (f"  {name}: {getattr(self, name)}" for name in self._rows)
        return "\n".join([f"{len(self)} games", *lines])

    @property
    def frames(self) -> np.ndarray:
        """The frames since the serve. It can only be read, like the next three."""
        self._used.add("frames")
        return _read_only(self._state[at.FRAME], np.int32)

    @property
    def paddle_vy(self) -> np.ndarray:
        """By side: how far the paddle moved on this frame."""
        return _read_only(self._state[_sides(at.PADDLE_VY)], np.float32)

    @property
    def action(self) -> np.ndarray:
        """By side: 0 for stay, 1 for up and 2 for down."""
        return _read_only(self._state[_sides(at.CHOICE)], np.int32)

    @property
    def returned(self) -> np.ndarray:
        """By side: whether the paddle returned the ball on this frame."""
        return _read_only(self._state[_sides(at.RETURNED)], np.bool_)

    def uniform(self, count: int | None = None) -> np.ndarray:
        """Draw from 0 to 1, from each game's own stream: [games], or else [games, count]."""
        numbers = frame_uniforms(*self._next_draw(count))
        return numbers[:, 0] if count is None else numbers

    def normal(self, count: int | None = None) -> np.ndarray:
        """Draw standard normal numbers, as `uniform` does."""
        numbers = frame_normals(*self._next_draw(count), normal_table())
        return numbers[:, 0] if count is None else numbers

    def end(self, where: Any, winner: Any) -> None:
        """End the points `where`, bool [games], with the usual rewards.

        `winner` is 0 or "left", 1 or "right", an array of sides [games], or None for a draw.
        """
        wins, where = self._changeable()[_sides(at.WINS)], self._mask(where)
        sides = np.asarray(side_index(winner) if isinstance(winner, str) else winner)
        if winner is None:
            wins[:, where] = 1
        elif sides.shape in ((), where.shape) and ((sides == 0) | (sides == 1) | ~where).all():
            np.copyto(wins, [1 - sides * where, sides * where], where=where)
        else:
            raise UserError("game.end's winner should be 0, 1, None, or a side for each game.")

    def bounce(self, rectangles: Any) -> np.ndarray:
        """Bounce the ball off any side or end of some rectangles, and return those that it hit.

        They are [games, k, 4], as `shapes` returns them, or [k, 4] for all games. One with no width
        or no height is not there. The result is bool [games, k]. Call this once in `frame`.
        """
        boxes = np.asarray(rectangles, np.float32)
        boxes = boxes if boxes.ndim == 3 else np.tile(boxes, (len(self), 1, 1))
        if (
            boxes.shape[::2] != (len(self), 4)
            or not np.isfinite(boxes).all()
            or (boxes[..., 2:] < 0).any()
        ):
            raise UserError(
                "game.bounce takes [games, k, 4] or [k, 4] numbers: each centre's x and y, and a "
                f"width and a height of at least 0. It is given the shape {np.shape(rectangles)}."
            )
        return bounce(self._changeable(), np.array(boxes, order="C"))

    @contextlib.contextmanager
    def only(self, where: Any) -> Iterator["Game"]:
        """Narrow the games to those `where`, as in `with game.only(mask) as some:`."""
        chosen = np.flatnonzero(self._mask(where))
        state = self._state.take(chosen, axis=1)
        state.flags.writeable = self._state.flags.writeable
        yield Game(state, self._keys[chosen], self._rows, self._stream, self._used)
        if state.flags.writeable:
            self._state[:, chosen] = state

    def _next_draw(self, count: int | None) -> tuple[np.ndarray, np.ndarray, int, int, int]:
        if not isinstance(count := 1 if count is None else count, int | np.integer) or not (
            0 <= count <= MOST_DRAWS
        ):
            raise UserError(f"A draw takes how many numbers each game gets, up to {MOST_DRAWS:,}.")
        purpose, earlier = self._stream
        self._stream[1] += 1
        self._used.add(f"draws {purpose}")
        frames = self._state[at.FRAME].astype(np.int32)
        return self._keys + np.uint64(earlier), frames, purpose, 0, int(count)

    def _changeable(self) -> np.ndarray:
        if not self._state.flags.writeable:
            raise UserError("Only serve() and frame() may change the game.")
        return self._state

    def _mask(self, where: Any) -> np.ndarray:
        if (mask := np.asarray(where)).dtype != np.bool_ or mask.shape not in ((), (len(self),)):
            raise UserError(f"where should be bool ({len(self)},), not {mask.dtype} {mask.shape}.")
        return np.broadcast_to(mask, len(self))

    def _unknown(self, name: str) -> str:
        names = [*self._rows, *(one for one in vars(Game) if not one.startswith("_"))]
        return f"{unknown('array of the game', name, names)} Declare your own in `values`."


def _read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    (copy := array.astype(dtype)).flags.writeable = False
    return copy
