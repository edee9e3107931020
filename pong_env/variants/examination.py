"""Playing a variant before anything else does: to refuse bad code, and to find out its traits.

Beside some ordinary games, the same games are played again, upside down and with the sides swapped.
"""

import functools
import pickle
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...utils.seeds import seeded_globals
from ...utils.user_code.hooks import GLOBAL_DRAW, fault_in, global_generators, refusal_of
from .. import kernels
from .. import layout as at
from ..court import Court
from ..rules import with_paddles_swapped
from ..streams import VARIANT_STREAMS
from .hooks import Hooks, mirrored_shapes, sides_swapped
from .traits import Traits, VariantInputs

if TYPE_CHECKING:
    from .variant import Variant

GAMES, FRAMES, LOOK_EVERY = 128, 300, 6
INSTEAD = "Draw from game.uniform or game.normal, and keep whatever lasts in `values`."
_DATA = int, float, list, dict, set, np.ndarray, np.random.Generator
_TWIN_FAULTS = (
    "the same game goes differently when it is played again.",
    "one game depends on the others that are played beside it.",
)
_VERTICAL = [at.Y, at.VY, at.PADDLE, at.PADDLE + 1, at.PADDLE_VY, at.PADDLE_VY + 1]


class _WatchedHooks(Hooks):
    """Refuses a method that draws from a global generator, or changes something on `self`."""

    def call(self, method: str, work: np.ndarray, keys: np.ndarray, *args: int) -> Any:
        untouched, hook = work.copy(), getattr(self.variant, method)
        watched = {GLOBAL_DRAW: global_generators, "it keeps state on self.": self._own_state}
        before = [look() for look in watched.values()]
        given = super().call(method, work, keys, *args)
        for (reason, look), then in zip(watched.items(), before, strict=True):
            if (now := look()) != then:
                again = [self.game(method, untouched, keys), *args]
                has_changed = lambda: look() != now  # noqa: B023, E731
                raise fault_in(hook, again, f"{reason} {INSTEAD}", has_changed)
        return given

    def _own_state(self) -> bytes:
        own = (cls for cls in type(self.variant).__mro__ if hasattr(cls, "methods"))
        shared = [
            one
            for cls in own
            for name, one in vars(cls).items()
            if not name.startswith(("__", "model_")) and isinstance(one, _DATA)
        ]
        return pickle.dumps([vars(self.variant), self.variant.__pydantic_private__, shared])


def _upside_down(state: np.ndarray) -> np.ndarray:
    flipped = state.copy()
    flipped[_VERTICAL] *= -1
    flipped[at.CHOICE : at.CHOICE + 2] = _up_for_down(state[at.CHOICE : at.CHOICE + 2])
    return flipped


def _up_for_down(actions: np.ndarray) -> np.ndarray:
    return (3 - actions) % 3


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((abs(first - second) <= 0.01).all())


class _Mirror:
    """Plays each frame of a court's games in a mirror, for as long as the two agree."""

    def __init__(self, variant: "Variant", mirror: Callable[[np.ndarray], np.ndarray]) -> None:
        self.mirror, self.is_sideways = mirror, mirror is sides_swapped
        rules = with_paddles_swapped(variant) if self.is_sideways else variant
        hooks = Hooks(rules)
        self.court = court = Court(GAMES, 0, rules, hooks=hooks)
        plain = Court(GAMES, 0, variant, hooks=hooks)
        games = kernels.serve(plain.state, plain.counts, plain.keys, plain.ranges)
        court.state[:], court.counts[:], court.keys[:] = (
            mirror(plain.state),
            plain.counts,
            plain.keys,
        )
        hooks.serve(court.state, court.keys, games)
        self.agrees = True

    def follow(self, other: Court) -> None:
        """Take up the other court's positions and actions, so that rounding cannot add up."""
        own = self.court
        own.state[: at.VALUES], own.counts[:] = self.mirror(other.state)[: at.VALUES], other.counts
        if self.is_sideways:
            own.actions[:], own.hits[:] = other.actions[::-1], other.hits[::-1]
        else:
            own.actions[:] = _up_for_down(other.actions)

    def compare(self, other: Court) -> None:
        self.agrees &= _close(self.mirror(self.court.state)[: at.VALUES], other.state[: at.VALUES])


class _Examination:
    def __init__(self, variant: "Variant") -> None:
        self.variant, self.hooks = variant, _WatchedHooks(variant)
        self.court = Court(GAMES, 0, variant, hooks=self.hooks)
        # One twin has all the games. The other has half of them, and has no need of the rest.
        self.twins = [
            Court(GAMES - first, 0, variant, first, Hooks(variant)) for first in (0, GAMES // 2)
        ]
        for court in (self.court, *self.twins):
            court.serve()
        self.flipped, self.swapped = _Mirror(variant, _upside_down), _Mirror(variant, sides_swapped)
        # Whether each input may yet stay as it is upside down, and whether it may change sign.
        self.keeps_sign = self.changes_sign = np.array(True)
        self.drawn = Court(GAMES, 0, variant.without_variant())
        self.drawn.serve()

    def run(self) -> Traits:
        court, rng = self.court, np.random.default_rng(0)
        self._compare(looks=True)
        # Some games skip ahead, so that what happens only late in a point is seen too.
        court.ages[::4] = np.linspace(0, self.variant.frame_limit - 1, GAMES // 4)
        for frame in range(1, FRAMES + 1):
            self._steer(rng)
            for twin in self.twins:
                twin.state[: at.VALUES] = court.state[: at.VALUES, twin.first :]
                twin.counts[:] = court.counts[:, twin.first :]
            for mirror in self._mirrors():
                mirror.follow(court)
            for one in (court, *self.twins, *(mirror.court for mirror in self._mirrors())):
                one.advance(1)
            self._compare(looks=frame % LOOK_EVERY == 0)
        return self._traits()

    def _mirrors(self) -> list[_Mirror]:
        return [mirror for mirror in (self.flipped, self.swapped) if mirror.agrees]

    def _steer(self, rng: np.random.Generator) -> None:
        """Have the paddles follow the ball clumsily. In half of the games they hardly ever miss."""
        court = self.court
        aims = court.ball[1] + rng.normal(0, 0.25, (2, GAMES)) * court.paddle_heights
        court.actions[:] = np.where(abs(aims - court.paddles) < 8, 0, 1 + (aims > court.paddles))
        court.paddles[:, ::2] = aims[:, ::2].clip(-100, 100)

    def _compare(self, looks: bool) -> None:
        court, variant = self.court, self.variant
        seen = _looks(court) if looks else []
        # A draw that is made only when some game needs it depends on the others, and harms nothing.
        draws = {f"draws {stream}" for stream in VARIANT_STREAMS.values()} & self.hooks.used
        changer = "frame" if court.ages.any() and "frame" in self.hooks.methods else "serve"
        methods = changer, "inputs", "inputs", "shapes"
        for twin, reason in zip(self.twins[: 1 if draws else 2], _TWIN_FAULTS, strict=False):
            again = [twin.state.T, *(_looks(twin) if looks else [])]
            for method, own, other in zip(methods, [court.state.T, *seen], again, strict=False):
                if not _close(own[twin.first :], other):
                    raise refusal_of(getattr(variant, method), f"{reason} {INSTEAD}")
        for mirror in self._mirrors():
            mirror.compare(court)
            if looks and mirror.agrees:
                self._compare_looks(mirror, seen)

    def _compare_looks(self, mirror: _Mirror, seen: list[np.ndarray]) -> None:
        *inputs, shapes = _looks(mirror.court)
        shapes = mirrored_shapes(shapes) if mirror.is_sideways else shapes * [1, -1, 1, 1]
        mirror.agrees &= _close(np.sort(shapes, axis=1), np.sort(seen[2], axis=1))
        if not mirror.is_sideways:
            own, other = np.concatenate(seen[:2]), np.concatenate(inputs)
            self.keeps_sign = self.keeps_sign & (abs(own - other) <= 0.01).all(axis=0)
            self.changes_sign = self.changes_sign & (abs(own + other) <= 0.01).all(axis=0)
            mirror.agrees &= bool((self.keeps_sign | self.changes_sign).all())

    def _traits(self) -> Traits:
        inputs, _, shapes = _looks(self.court)
        signs = np.where(self.keeps_sign | (not self.flipped.agrees), 1.0, -1.0)
        source = next(cls for cls in type(self.variant).__mro__ if "inputs" in vars(cls)).__name__
        own_state = {
            "`values`": bool(self.variant.values),
            "game.frames": "frames" in self.hooks.used,
            "the paddles' heights or speeds": not np.array_equal(
                self.court.drawn, self.drawn.drawn
            ),
        }
        return Traits(
            self.flipped.agrees,
            self.swapped.agrees,
            VariantInputs(source, tuple(np.broadcast_to(signs, inputs.shape[1]).tolist()))
            if inputs.shape[1]
            else None,
            shapes.shape[1],
            next((name for name, is_used in own_state.items() if is_used), None),
        )


def _looks(court: Court) -> list[np.ndarray]:
    """Return each side's inputs, and the shapes."""
    assert court.hooks
    inputs = [court.hooks.inputs(court.state, court.point_keys, side) for side in (0, 1)]
    return [*inputs, court.shapes()]


@functools.lru_cache(maxsize=64)
def examine(variant: "Variant") -> Traits:
    """Return a variant's traits, or raise a UserError if its code is unfit to play."""
    with seeded_globals(0, with_torch=False):
        return _Examination(variant).run()
