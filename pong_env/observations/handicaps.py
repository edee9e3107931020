"""What limits one player's sight and reactions."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ...utils.settings import RESERVED, Settings

# The columns of a state observation that each thing takes up.
HIDDEN_COLUMNS = {"velocities": [2, 3, 5, 7], "opponent": [6, 7]}


def _hidden_things(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        return value
    words = re.split(r"[+,\s]+", value.lower().strip()) if isinstance(value, str) else value
    if set(words) - {"none", "", *HIDDEN_COLUMNS}:
        raise ValueError("it should be velocities, opponent, velocities+opponent or none")
    return "+".join(name for name in HIDDEN_COLUMNS if name in words) or None


Delay = Annotated[
    int,
    Field(ge=0, le=128, description="it sees the court as it was this many frames ago"),
    RESERVED,
]
Hide = Annotated[
    str | None,
    BeforeValidator(_hidden_things),
    Field(description="what reads 0: velocities, opponent, or velocities+opponent"),
    RESERVED,
]
Noise = Annotated[
    float,
    Field(ge=0, le=100, description="standard deviation of the noise on each value that it sees"),
    RESERVED,
]
Flicker = Annotated[
    float, Field(ge=0, le=1, description="chance that an observation is all zero"), RESERVED
]
Sticky = Annotated[
    float,
    Field(ge=0, le=1, description="chance on each frame that its paddle repeats its last move"),
    RESERVED,
]


class Handicaps(Settings):
    """A player's handicaps. Those that affect its sight apply in this order."""

    delay: Delay = 0
    hide: Hide = None
    noise: Noise = 0.0
    flicker: Flicker = 0.0
    sticky: Sticky = 0.0

    @property
    def hidden(self) -> list[str]:
        return self.hide.split("+") if self.hide else []

    @property
    def alter_sight(self) -> bool:
        return bool(self.delay or self.hide or self.noise or self.flicker)

    @property
    def are_random(self) -> bool:
        return bool(self.noise or self.flicker or self.sticky)

    def without_chance(self) -> "Handicaps":
        """Return the handicaps that suit a still picture, which has neither chance nor a past."""
        return Handicaps(hide=self.hide)
