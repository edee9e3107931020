"""Kinds of observation, and their spaces."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...utils.errors import UserError
from ..court import Court
from ..physics import ranges_table
from ..rules import SIDES, Rules
from ..streams import normal_table
from .foresight import PLAIN, SIZE, with_foresight
from .observer import Observer
from .sight import Sight

if TYPE_CHECKING:
    from gymnasium import spaces

# These names are in alphabetical order too, since Gymnasium sorts a Dict's keys when it batches
# them.
PARTS = {"ball": slice(0, 4), "me": slice(4, 6), "opponent": slice(6, 8)}
VARIANT_PART = {"variant": slice(PLAIN, None)}


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class View(Sight):
    """How a player sees the court, with the spaces and samples of its observations."""

    def box(self, rules: Rules | None = None) -> "spaces.Box":
        """Return the space of one observation as an array."""
        from gymnasium import spaces

        rules = rules or Rules()
        if self.kind == "pixels":
            box = spaces.Box(0, 255, (self.stack, self.size, self.size), np.uint8)
        else:
            fastest = max(rules.bounds(f"{side}_paddle_speed")[1] for side in SIDES) / 4
            is_exact = fastest == 1 and not len(ranges_table(rules)) and not rules.paddle_inertia
            fastest *= 1 if is_exact else 1.001  # other speeds may round upward
            steepest = max(rules.top_slope, 1.5)
            high = np.array([1, 1, 1, steepest, 1, fastest, 1, fastest], np.float32)
            if rules.variant:  # its code may do whatever keeps the ball and paddles in the court
                high = np.array([1, 1, 8, 8, 2, 128, 2, 128], np.float32)
            high = np.pad(high, (0, self.width - PLAIN), constant_values=np.inf)
            if self.handicaps.noise:
                high += np.float32(1.001 * self.handicaps.noise * normal_table()[-1])
            high = np.tile(high, (self.stack, 1)) if self.stack > 1 else high
            box = spaces.Box(-high, high)
        if self.transform:
            box = self.transform.space(box)
            if not isinstance(box, spaces.Box):
                raise UserError(f"{type(self.transform).__name__}.space() should return a Box.")
        if self.foresight:
            if box.shape[-1:] != (PLAIN,) or box.dtype != np.float32:
                raise UserError("foresight needs a transform to keep the state's eight values.")
            more = [(0, 0)] * (len(box.shape) - 1) + [(0, SIZE)]
            low, high = (
                np.pad(bound, more, constant_values=limit)
                for bound, limit in ((box.low, -np.inf), (box.high, np.inf))
            )
            box = spaces.Box(low, high)
        return box

    def space(self, rules: Rules | None = None) -> "spaces.Space[Any]":
        """Return the space of one observation as `present` gives it."""
        from gymnasium import spaces

        box = self.box(rules)
        if self.kind != "dict":
            return box
        parts = self.parts.items()
        return spaces.Dict({k: spaces.Box(box.low[..., at], box.high[..., at]) for k, at in parts})

    @property
    def parts(self) -> dict[str, slice]:
        """The columns of the state that each part of a `dict` observation has."""
        return PARTS | VARIANT_PART if self.inputs else PARTS

    def under(self, rules: Rules) -> "View":
        """Return the view of a player that trains under these rules, with any variant's inputs."""
        return dataclasses.replace(
            self, inputs=None if self.kind == "pixels" else rules.traits.inputs
        )

    def layout(self) -> Layout:
        """Return one observation's shape and dtype, checked against what a transform gives."""
        box = self.box()
        layout = Layout(box.shape, np.dtype(box.dtype))
        if self.transform and ((obs := self.samples(2)).shape[1:], obs.dtype) != layout:
            raise UserError(
                f"{type(self.transform).__name__} declares {layout.dtype} {layout.shape} but "
                f"gives {obs.dtype} {obs.shape[1:]}. Make its space() match."
            )
        return layout

    def samples(self, count: int) -> np.ndarray:
        """Return observations of `count` games, some frames after the serve."""
        court, observer = Court(count, 0, Rules()), Observer(0)
        court.keep_past(self.handicaps.delay)
        court.serve()
        for frame in range(3):
            court.actions[:] = np.add.outer([frame // 2, 1], np.arange(count)) % 3
            observer.observe(court, self)
            court.advance(9)
        return observer.observe(court, self)

    def from_outside(self) -> "View":
        """Return the view that a caller outside a game has to supply.

        Foresight is added for the caller.
        """
        return dataclasses.replace(self, foresight=None)

    def completed(self, obs: np.ndarray) -> np.ndarray:
        """Fit observations from outside a game to the view.

        Foresight is added, and a variant's inputs are dropped if the view has none.
        """
        is_plain = self.kind != "pixels" and not (self.transform or self.inputs or self.foresight)
        if is_plain and obs.ndim > 1:
            return obs[..., :PLAIN]
        if self.foresight and obs.shape[-1:] == (PLAIN,):
            return with_foresight(np.array(obs, np.float32, order="C"), self.foresight)
        return obs

    def present(self, obs: np.ndarray) -> Any:
        """Return one observation or a batch in the form that `space` describes."""
        if self.kind != "dict":
            return obs
        return {name: obs[..., at].copy() for name, at in self.parts.items()}


def as_array(obs: Any) -> np.ndarray:
    """Undo `View.present`."""
    if isinstance(obs, Mapping):
        names = [*PARTS, *VARIANT_PART.keys() & obs.keys()]
        return np.concatenate([obs[name] for name in names], axis=-1)
    return np.asarray(obs)
