"""The rules that a user may vary."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from ..utils.errors import UserError, unknown
from ..utils.settings import Settings, parse_pairs, plain_name

RULES_VERSION = 1
FRAMES_PER_SECOND = 50
SIDES = ("left", "right")
PER_SIDE = ("paddle_speed", "paddle_height", "win_reward", "loss_reward", "hit_reward")


def side_index(side: str) -> int:
    if side not in SIDES:
        raise unknown("side", str(side), SIDES)
    return SIDES.index(side)


def _speed() -> Any:
    return Field(4.0, gt=0, le=64, description="pixels that the paddle moves in a frame")


def _height() -> Any:
    return Field(40.0, ge=2, le=256, description="the paddle's height in pixels")


def _reward(default: float, event: str) -> Any:
    return Field(default, ge=-1e6, le=1e6, description=f"reward for {event}")


class Rules(Settings):
    """A per-side rule given without its side, such as `hit_reward`, sets both."""

    speed_up: float = Field(1.15, ge=1, le=8, description="a return multiplies the speed by this")
    frame_limit: int = Field(2000, ge=1, le=100_000, description="a point this long is a draw")
    left_paddle_speed: float = _speed()
    right_paddle_speed: float = _speed()
    left_paddle_height: float = _height()
    right_paddle_height: float = _height()
    left_win_reward: float = _reward(1.0, "winning a point")
    right_win_reward: float = _reward(1.0, "winning a point")
    left_loss_reward: float = _reward(-1.0, "losing a point")
    right_loss_reward: float = _reward(-1.0, "losing a point")
    left_hit_reward: float = _reward(0.0, "returning the ball")
    right_hit_reward: float = _reward(0.0, "returning the ball")

    def __init__(self, **values: Any) -> None:
        super().__init__(**_per_side(values))

    @classmethod
    def of(cls, given: "RulesLike", base: "Rules | None" = None) -> Self:
        """`base`, or the defaults, with the changes in a mapping or in `key=value,…` text."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str):
            given = {} if plain_name(given) == "default" else parse_pairs(given)
        if not isinstance(given, Mapping | None):
            raise UserError(f"Rules are given as key=value pairs, not as {given!r}.")
        changes = _per_side({plain_name(key): value for key, value in (given or {}).items()})
        for key in changes.keys() - cls.model_fields.keys():
            raise unknown("rule", key, [*PER_SIDE, *cls.model_fields])
        return cls.parse({**(base.model_dump() if base else {}), **changes}, "rules")

    def physics(self) -> "Rules":
        """These rules with the default rewards."""
        return Rules(**{key: value for key, value in self if not key.endswith("_reward")})

    def rewards(self, side: int) -> tuple[float, ...]:
        """The rewards for a win, a loss and a return."""
        return tuple(getattr(self, f"{SIDES[side]}_{name}") for name in PER_SIDE[2:])

    def __str__(self) -> str:
        changes = self.changes_from(Rules())
        return ",".join(f"{key}={value:g}" for key, value in changes.items()) or "default"


RulesLike = Rules | Mapping[str, Any] | str | None


def _per_side(values: Mapping[str, Any]) -> dict[str, Any]:
    both = {f"{side}_{key}": values[key] for key in PER_SIDE if key in values for side in SIDES}
    return both | {key: value for key, value in values.items() if key not in PER_SIDE}
