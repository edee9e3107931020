"""The rules that a user may vary."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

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


DRAWN_RULES = (
    "speed_up",
    "left_paddle_speed",
    "right_paddle_speed",
    "left_paddle_height",
    "right_paddle_height",
)
# As a rule of the right paddle, this value means that it shares the left paddle's draw.
AS_LEFT = "left"


def _number_or_range(low: float, high: float, above: bool = False) -> BeforeValidator:
    """Return a validator for a number or a range.

    A range is kept as text, `24..56`, and TOML may give it as a pair.
    """

    def check(value: Any) -> float | str:
        if value == AS_LEFT:
            return value
        parts = (
            value if isinstance(value, list | tuple) else str(value).replace("…", "..").split("..")
        )
        try:
            ends = [float(part) for part in parts]
        except (TypeError, ValueError):
            ends = []
        if len(ends) not in (1, 2) or ends != sorted(ends) or "..." in str(value):
            raise ValueError("it should be a number, or a range from low to high such as 24..56")
        if not all(low <= end <= high for end in ends) or (above and ends[0] == low):
            raise ValueError(
                f"it should be {'above' if above else 'at least'} {low} and at most {high}"
            )
        return (
            ends[0]
            if ends[0] == ends[-1]
            else "..".join(repr(end).removesuffix(".0") for end in ends)
        )

    return BeforeValidator(check)


SpeedUp = Annotated[float | str, _number_or_range(1, 8)]
Speed = Annotated[
    float | str,
    _number_or_range(0, 64, above=True),
    Field(description="pixels that the paddle moves in a frame, or a range"),
]
Height = Annotated[
    float | str,
    _number_or_range(2, 256),
    Field(description="the paddle's height in pixels, or a range"),
]


def _reward(default: float, event: str) -> Any:
    return Field(default, ge=-1e6, le=1e6, description=f"reward for {event}")


class Rules(Settings):
    """A per-side rule given without its side, such as `hit_reward`, sets both.

    A range such as `paddle_height="24..56"` is drawn at each serve; without a side, once for both.
    """

    speed_up: SpeedUp = Field(1.15, description="a return multiplies the speed by this; or a range")
    frame_limit: int = Field(2000, ge=1, le=100_000, description="a point this long is a draw")
    left_paddle_speed: Speed = 4.0
    right_paddle_speed: Speed = 4.0
    left_paddle_height: Height = 40.0
    right_paddle_height: Height = 40.0
    left_win_reward: float = _reward(1.0, "winning a point")
    right_win_reward: float = _reward(1.0, "winning a point")
    left_loss_reward: float = _reward(-1.0, "losing a point")
    right_loss_reward: float = _reward(-1.0, "losing a point")
    left_hit_reward: float = _reward(0.0, "returning the ball")
    right_hit_reward: float = _reward(0.0, "returning the ball")
    paddle_inertia: float = Field(
        0.0, ge=0, le=0.95, description="share of its velocity that a paddle keeps, so it coasts"
    )
    paddle_overhang: float = Field(
        0.0, ge=0, le=0.5, description="share of a paddle's height that can slide past a wall"
    )
    slope_kept: float = Field(
        1.0, ge=0, le=1, description="share of the ball's slope that a return keeps"
    )
    bend: float = Field(
        1.0, ge=0, le=8, description="slope that a return from the paddle's tip adds"
    )
    top_slope: float = Field(1.5, ge=0, le=4, description="the steepest slope of a return")

    def __init__(self, **values: Any) -> None:
        super().__init__(**_per_side(values))

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    @classmethod
    def of(cls, given: "RulesLike", base: "Rules | None" = None) -> Self:
        """Return `base`, or the defaults, with the changes in a mapping or `key=value,…` text."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str):
            given = {} if plain_name(given) == "default" else parse_pairs(given)
        if not isinstance(given, Mapping | None):
            raise UserError(f"Rules are given as key=value pairs, not as {given!r}.")
        changes = _per_side({plain_name(key): value for key, value in (given or {}).items()})
        if others := sorted(changes.keys() - cls.model_fields.keys()):
            raise unknown("rule", others[0], [*PER_SIDE, *cls.model_fields])
        return cls.parse(_changed(base.model_dump() if base else {}, changes), "rules")

    @model_validator(mode="after")
    def _only_right_follows_left(self) -> Self:
        for name in DRAWN_RULES:
            if getattr(self, name) == AS_LEFT and not name.startswith("right"):
                raise ValueError(f"{name} should be a number, or a range such as 24..56.")
        return self

    def source_of(self, name: str) -> str:
        """Return the rule whose draw one of DRAWN_RULES takes: its own, or the left paddle's."""
        return name.replace("right", "left") if getattr(self, name) == AS_LEFT else name

    def bounds(self, name: str) -> tuple[float, float]:
        """Return the least and the most that a rule can be."""
        ends = str(getattr(self, self.source_of(name))).split("..")
        return float(ends[0]), float(ends[-1])

    def physics(self) -> "Rules":
        """Return these rules with the default rewards."""
        return Rules(**{key: value for key, value in self if not key.endswith("_reward")})

    def seen_from(self, side: int) -> "Rules":
        """Return the rules as a side sees them, which is with its own paddle on the left."""
        return _swapped(self) if side else self

    @property
    def favour_a_side(self) -> bool:
        """Whether the paddles differ. Rewards do not count, since they decide no point."""
        return self.physics().seen_from(1) != self.physics()

    def changed_beyond(self, modelled: Collection[str]) -> list[str]:
        """Return the rules in force that are not `modelled`, and are not rewards.

        Whatever works the game out for itself, as the solver does, lists the rules that it models.
        Any other rule is harmless while it has the value that it had before it was a rule.
        """
        return [
            name
            for name, neutral in self.older_values().items()
            if name not in modelled and not name.endswith("_reward")
            if getattr(self, name) != neutral
        ]

    def rewards(self, side: int) -> tuple[float, ...]:
        """Return the rewards for a win, a loss and a return."""
        return tuple(getattr(self, f"{SIDES[side]}_{name}") for name in PER_SIDE[2:])

    def __str__(self) -> str:
        changes = self.changes_from(Rules())
        return (
            ",".join(
                f"{key}={value if isinstance(value, str) else repr(value).removesuffix('.0')}"
                for key, value in changes.items()
            )
            or "default"
        )


RulesLike = Rules | Mapping[str, Any] | str | None


def one_of(saved: Iterable[Rules]) -> Rules:
    """Return the rules that some saved players agree on. Without any, they are the default ones."""
    first, *others = dict.fromkeys(saved) or [Rules()]
    if others:
        raise UserError(
            f"These players were trained under different rules: ({first}) and ({others[0]}). "
            "Choose with --rules key=value,… or --rules default."
        )
    return first


@functools.lru_cache
def _swapped(rules: Rules) -> Rules:
    values = rules.model_dump()
    for key in (key.removeprefix("left_") for key in Rules.model_fields if key.startswith("left_")):
        if (right := values[f"right_{key}"]) != AS_LEFT:
            values |= {f"left_{key}": right, f"right_{key}": values[f"left_{key}"]}
    return Rules(**values)


def _per_side(values: Mapping[str, Any]) -> dict[str, Any]:
    both = {f"{side}_{key}": values[key] for key in PER_SIDE if key in values for side in SIDES}
    for key in PER_SIDE[:2]:
        if isinstance(value := values.get(key), list | tuple) or re.search(r"\.\.|…", str(value)):
            both[f"right_{key}"] = AS_LEFT
    return _changed(both, {key: value for key, value in values.items() if key not in PER_SIDE})


def _changed(rules: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to rules.

    When only the left paddle changes, a right one that shared its range keeps that range.
    """
    kept = {
        f"right_{key}": rules[f"left_{key}"]
        for key in PER_SIDE[:2]
        if rules.get(f"right_{key}") == AS_LEFT
        and f"left_{key}" in changes
        and f"left_{key}" in rules
    }
    return {**rules, **kept, **changes}
