"""Playing a variant before anything else does, to refuse code that does not repeat.

Some games can show that code is broken. They cannot show that it treats up and down or the two
sides alike, so nothing of that kind is concluded from them.
"""

import functools
import pickle
from typing import Any

import numpy as np

from ...utils.seeds import seeded_globals
from ...utils.user_code.hooks import GLOBAL_DRAW, fault_in, global_generators, refusal_of
from .. import layout as at
from ..court import Court
from ..streams import VARIANT_STREAMS
from .code import VariantCode
from .hooks import Hooks
from .traits import Traits, VariantInputs

GAMES, FRAMES, LOOK_EVERY = 128, 300, 6
INSTEAD = "Draw from game.uniform or game.normal, and keep whatever lasts in `values`."
_DATA = int, float, list, dict, set, np.ndarray, np.random.Generator
_TWIN_FAULTS = (
    "the same game goes differently when it is played again.",
    "one game depends on the others that are played beside it.",
)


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


def _close(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((abs(first - second) <= 0.01).all())


class _Examination:
    def __init__(self, variant: VariantCode) -> None:
        self.variant, self.hooks = variant, _WatchedHooks(variant)
        self.court = Court(GAMES, 0, variant, hooks=self.hooks)
        # One twin has all the games. The other has half of them, and has no need of the rest.
        self.twins = [
            Court(GAMES - first, 0, variant, first, Hooks(variant)) for first in (0, GAMES // 2)
        ]
        for court in (self.court, *self.twins):
            court.serve()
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
            for one in (court, *self.twins):
                one.advance(1)
            self._compare(looks=frame % LOOK_EVERY == 0)
        return self._traits()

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

    def _traits(self) -> Traits:
        inputs, _, shapes = _looks(self.court)
        source = next(cls for cls in type(self.variant).__mro__ if "inputs" in vars(cls)).__name__
        own_state = {
            "`values`": bool(self.variant.values),
            "game.frames": "frames" in self.hooks.used,
            "the paddles' heights or speeds": not np.array_equal(
                self.court.drawn, self.drawn.drawn
            ),
        }
        return Traits(
            VariantInputs(source, (1.0,) * inputs.shape[1]) if inputs.shape[1] else None,
            shapes.shape[1],
            next((name for name, is_used in own_state.items() if is_used), None),
        )


def _looks(court: Court) -> list[np.ndarray]:
    """Return each side's inputs, and the shapes."""
    assert court.hooks
    inputs = [court.hooks.inputs(court.state, court.point_keys, side) for side in (0, 1)]
    return [*inputs, court.shapes()]


@functools.lru_cache(maxsize=64)
def examine(variant: VariantCode) -> Traits:
    """Return a variant's traits, or raise a UserError if its code is unfit to play."""
    with seeded_globals(0, with_torch=False):
        return _Examination(variant).run()
