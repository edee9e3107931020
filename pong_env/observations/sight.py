"""What a player is to be shown, which is all that an observer needs to know of it."""

import dataclasses
import functools
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...utils.errors import UserError, unknown
from ..physics import Physics
from ..variants.traits import VariantInputs
from .foresight import PLAIN
from .handicaps import Handicaps
from .transforms import Transform

KINDS = ("state", "dict", "pixels")


@dataclass(frozen=True)
class Sight:
    """How a player sees the court. Inside the loop a `dict` observation is the state vector."""

    kind: str = "state"
    size: int = 32
    stack: Any = None  # by default 2 images, or 1 state
    transform: Transform | None = None
    handicaps: Handicaps = dataclasses.field(default_factory=Handicaps)
    foresight: Physics | None = None  # if it has foresight, the physics to assume outside a game
    inputs: VariantInputs | None = None  # they follow the state, and read 0 in any other game

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("observation", str(self.kind), KINDS)
        if self.stack is None:
            object.__setattr__(self, "stack", 2 if self.kind == "pixels" else 1)
        if self.kind == "pixels" and "velocities" in self.handicaps.hidden:
            raise UserError("An image holds no velocities to hide. To hide motion, use stack=1.")
        for name, value, low, high in (("size", self.size, 4, 256), ("stack", self.stack, 1, 8)):
            if not isinstance(value, int | np.integer) or not low <= value <= high:
                raise UserError(f"{name} should be a whole number from {low} to {high}: {value}.")
        if self.transform and self.kind == "dict":
            raise UserError("A transform works on arrays. Use it with obs=state or obs=pixels.")
        if self.foresight and self.kind != "state":
            raise UserError(f"foresight needs obs=state, not obs={self.kind}.")

    @property
    def width(self) -> int:
        """The values in a plain state observation."""
        return PLAIN + (len(self.inputs.signs) if self.inputs else 0)

    @functools.cached_property
    def is_altered(self) -> bool:
        return self.handicaps.alter_sight

    @functools.cached_property
    def wants_turn(self) -> bool:
        """Whether the view's transform takes a `turn`."""
        return self.transform is not None and "turn" in inspect.signature(self.transform).parameters
