"""Running a variant's four methods on a court's arrays, and checking what they give."""

from typing import Any

import numpy as np

from ...utils.errors import UserError
from ...utils.user_code.hooks import call_hook, fault_in, refusal_of
from .. import layout as at
from ..rules import with_paddles_swapped
from ..streams import VARIANT_STREAMS
from . import kernels
from .code import VariantCode
from .game import ROWS, Game
from .traits import Traits

MOST_GIVEN = 256  # inputs, or shapes, for one game
_BY_SIDE = (
    *(at.PADDLE, at.PADDLE_VY, at.ACTION_PROB, at.REWARD, at.PADDLE_SPEED, at.PADDLE_HEIGHT),
    *(at.CHOICE, at.RETURNED, at.HITS_SO_FAR, at.EARNED, at.BONUS, at.WINS),
)


def sides_swapped(state: np.ndarray) -> np.ndarray:
    """Return a state, [rows, n], as a mirror on the net shows it. A variant's values stay."""
    order = np.arange(len(state))
    for row in _BY_SIDE:
        order[row : row + 2] = row + 1, row
    mirrored = state[order]
    mirrored[[at.X, at.VX]] *= -1
    return mirrored


class Hooks:
    """A variant's code, as a court runs it. Each `state` is float32 [rows, n]."""

    def __init__(self, variant: VariantCode, traits: Traits | None = None) -> None:
        """`traits` are not known while the variant is being examined."""
        self.swaps_sides, self.traits = variant.swap_sides, traits or Traits()
        # Code that sees the court in a mirror has to see its own settings there too.
        self.variant = with_paddles_swapped(variant) if self.swaps_sides else variant
        self.methods, self.used = variant.methods(), set[str]()
        self.places, initial = dict(ROWS), []
        for name, value in variant.values.items():
            first, numbers = at.VALUES + len(initial), np.ravel(value).tolist()
            self.places[name] = slice(first, first + len(numbers)) if np.ndim(value) else first
            initial += numbers
        self.rows = at.VALUES + len(initial)
        self._at_serve = np.array([0] * (at.VALUES - at.STATE_ROWS) + initial, np.float32)[:, None]
        self._bounds = kernels.limits(self.rows)
        self._widths: dict[str, int] = {}  # how many inputs, and shapes, it gave at first
        if traits:
            self._widths = {"inputs": traits.input_count, "shapes": traits.shapes}

    def serve(self, state: np.ndarray, keys: np.ndarray, games: np.ndarray) -> None:
        """Draws follow from the serve, so that whoever meets a serve again meets the same."""
        state[at.STATE_ROWS :, games] = self._at_serve
        if "serve" in self.methods:
            work = self._changed("serve", state, games, keys[at.SERVE_KEY])
            if work[at.EARNED : at.EARNED + 2].any() or work[at.WINS : at.WINS + 2].any():
                reason = "only frame() may give a reward or end a point."
                raise refusal_of(self.variant.serve, reason)
            kernels.take_back(state, games, work)

    def frame(
        self,
        state: np.ndarray,
        counts: np.ndarray,
        keys: np.ndarray,
        rules: np.ndarray,
        tally: np.ndarray,
        log: np.ndarray,
        logged: int,
    ) -> None:
        """Follow up an ordinary frame, before which the log had `logged` entries."""
        games, work = kernels.live_games(state, counts, rules, log[logged : tally[at.LOGGED]])
        if "frame" in self.methods and len(games):
            work = self._changed("frame", state, games, keys[at.POINT], work)
            kernels.take_back_and_end(state, games, work, counts, rules, tally, log)

    def inputs(self, state: np.ndarray, keys: np.ndarray, side: int) -> np.ndarray:
        """Return a side's further inputs, float32 [n, k]."""
        return self._given("inputs", state, keys, (), side ^ self.swaps_sides)

    def shapes(self, state: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the rectangles to draw, float32 [n, k, 4]."""
        shapes = self._given("shapes", state, keys, (4,))
        return mirrored_shapes(shapes) if self.swaps_sides else shapes

    def call(self, method: str, work: np.ndarray, keys: np.ndarray, *args: int) -> Any:
        return call_hook(getattr(self.variant, method), self.game(method, work, keys), *args)

    def game(self, method: str, work: np.ndarray, keys: np.ndarray) -> Game:
        return Game(work, keys, self.places, [VARIANT_STREAMS[method], 0], self.used)

    def _as_seen(self, state: np.ndarray) -> np.ndarray:
        return sides_swapped(state) if self.swaps_sides else state

    def _changed(
        self,
        method: str,
        state: np.ndarray,
        games: np.ndarray,
        keys: np.ndarray,
        work: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return these games' columns of the state as a method leaves them."""
        work, keys = self._as_seen(state.take(games, 1) if work is None else work), keys[games]
        self.call(method, work, keys)
        if (row := kernels.row_at_fault(work, self._bounds)) < 0:
            return self._as_seen(work)
        again = self._as_seen(state.take(games, 1))
        raise fault_in(
            getattr(self.variant, method),
            [self.game(method, again, keys)],
            self._what_is_wrong(work, row),
            lambda: kernels.row_at_fault(again, self._bounds) >= 0,
        )

    def _what_is_wrong(self, work: np.ndarray, row: int) -> str:
        numbers, (low, high) = np.arange(self.rows), self._bounds[row]
        name = next(name for name, place in self.places.items() if row in numbers[place].ravel())
        value = work[row][~((work[row] >= low) & (work[row] <= high))][0]
        if not np.isfinite(value):
            return f"it makes game.{name} {value}, which is not finite."
        outside = ", which puts the ball outside the court" * (row in (at.X, at.Y))
        return f"it makes game.{name} {value:g}{outside}. Keep it from {low:g} to {high:g}."

    def _given(
        self, method: str, state: np.ndarray, keys: np.ndarray, rest: tuple[int, ...], *args: int
    ) -> np.ndarray:
        """Return what `inputs` or `shapes` gives, which has to be [n, k, *rest]."""
        if method not in self.methods or not len(keys):
            return np.zeros((len(keys), self._widths.get(method, 0), *rest), np.float32)
        (work := self._as_seen(state).view()).flags.writeable = False
        given = self.call(method, work, keys, *args)
        try:
            return self._checked(method, given, len(keys), rest)
        except UserError as error:
            hook, game = getattr(self.variant, method), self.game(method, work, keys)
            raise fault_in(hook, [game, *args], str(error)) from None

    def _checked(self, method: str, given: Any, count: int, rest: tuple[int, ...]) -> np.ndarray:
        try:
            with np.errstate(over="ignore"):
                array = np.array(given, np.float32, order="C")
        except (TypeError, ValueError):
            array = None
        if array is None or given is None:
            raise UserError(f"it should return an array of numbers, not {type(given).__name__}.")
        width = self._widths.get(method, array.shape[1] if array.ndim > 1 else 1)
        if array.shape != (count, width, *rest):
            wanted = ", ".join(map(str, ["games", self._widths.get(method, "k"), *rest]))
            raise UserError(f"it should return [{wanted}], not {array.shape} for {count} games.")
        if width > MOST_GIVEN:
            raise UserError(
                f"it gives {width:,} {method} for a game, and the limit is {MOST_GIVEN}."
            )
        if not np.isfinite(array).all():
            raise UserError("it returns a value that is not finite.")
        if rest and array[..., 2:].min(initial=0) < 0:
            raise UserError("it returns a width or a height below 0.")
        self._widths[method] = width
        return array


def mirrored_shapes(shapes: np.ndarray) -> np.ndarray:
    """Return shapes as the right player sees them."""
    return shapes * np.array([-1, 1, 1, 1], np.float32)
