"""The rules that a user may vary."""

import functools
import importlib
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, model_validator

from ..utils.errors import UserError, unknown
from ..utils.settings import Settings, as_text, parse_pairs, plain_name
from ..utils.user_code.files import class_of, file_name, find_class, names_code, split_reference
from .rule_values import AS_LEFT, PER_SIDE, number_or_range, per_side, with_changes
from .variants.traits import Traits

RULES_VERSION = 1
FRAMES_PER_SECOND = 50
SIDES = ("left", "right")
VARIANTS = ("gravity", "spin", "wall", "wind", "shrink")  # each is a file in variants/built_in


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

SpeedUp = Annotated[float | str, number_or_range(1, 8)]
Speed = Annotated[
    float | str,
    number_or_range(0, 64, above=True),
    Field(description="pixels that the paddle moves in a frame, or a range"),
]
Height = Annotated[
    float | str,
    number_or_range(2, 256),
    Field(description="the paddle's height in pixels, or a range"),
]


def _reward(default: float, event: str) -> Any:
    return Field(default, ge=-1e6, le=1e6, description=f"reward for {event}")


class Rules(Settings):
    """A per-side rule given without its side, such as `hit_reward`, sets both.

    A range such as `paddle_height="24..56"` is drawn at each serve; without a side, once for both.
    """

    variant: str | None = Field(
        None, description=f"code that changes the game: {', '.join(VARIANTS)} or FILE.py"
    )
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

    def __new__(cls, **values: Any) -> Self:
        kind: Any = kind_of_rules(values.get("variant")) if cls is Rules else cls
        return super().__new__(kind)

    def __init__(self, **values: Any) -> None:
        super().__init__(**per_side(values) | {"variant": self.variant_name()})

    def __hash__(self) -> int:
        return hash(tuple(vars(self)[name] for name in Rules.model_fields))

    @classmethod
    def variant_name(cls) -> str | None:
        """Return how `variant=` names this class."""
        return None

    @staticmethod
    def of(given: "RulesLike", base: "Rules | None" = None) -> "Rules":
        """Return `base`, or the defaults, with the changes in a mapping or `key=value,…` text.

        Another variant than the base's starts with its own settings at their defaults.
        """
        if isinstance(given, type) and issubclass(given, Rules):
            given = {"variant": given}
        if isinstance(given, str):
            given = Rules() if plain_name(given) == "default" else parse_pairs(given)
        if isinstance(given, Rules):
            return given
        if not isinstance(given, Mapping | None):
            raise UserError(f"Rules are given as key=value pairs, not as {given!r}.")
        changes = per_side({plain_name(key): value for key, value in (given or {}).items()})
        base = base or Rules()
        kind = kind_of_rules(changes.pop("variant")) if "variant" in changes else None
        base = base.with_code([], kind) if kind else base.playable()
        kind = kind or type(base)
        if others := sorted(changes.keys() - kind.model_fields.keys()):
            error = unknown("rule", others[0], [*PER_SIDE, *kind.model_fields])
            raise UserError(f"{error}{' A variant has rules of its own.' * (kind is Rules)}")
        kept = (base if type(base) is kind else base.without_variant()).model_dump(
            exclude={"variant"}, exclude_defaults=True
        )
        return kind.parse(with_changes(kept, changes), "rules")

    @property
    def traits(self) -> Traits:
        return Traits()

    @property
    def is_playable(self) -> bool:
        """False for a save's variant whose code the user has not named."""
        return True

    def playable(self) -> Self:
        """Return the rules, or raise a UserError that says which code to name."""
        return self

    def with_code(self, code: Iterable[Any], in_force: "type[Rules] | None" = None) -> "Rules":
        """Return a save's rules with their variant's class, if it is in `code` or is in force."""
        return self

    def without_variant(self) -> "Rules":
        return Rules(**{name: getattr(self, name) for name in Rules.model_fields} | _NO_VARIANT)

    @property
    def variant_settings(self) -> dict[str, Any]:
        """The variant's name and its own settings."""
        return {k: v for k, v in self if k == "variant" or k not in Rules.model_fields}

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
        fields = Rules.model_fields.items()
        return self.model_copy(update={k: v.default for k, v in fields if k.endswith("_reward")})

    def seen_from(self, side: int) -> "Rules":
        """Return the rules as a side sees them, which is with its own paddle on the left."""
        return _swapped(self) if side else self

    @property
    def favour_a_side(self) -> bool:
        """Whether one side may win more easily, as it may under any variant."""
        return bool(self.variant) or self.physics().seen_from(1) != self.physics()

    @property
    def has_own_variant(self) -> bool:
        """Whether the variant is a user's. Built-in ones pay nothing, and treat the sides alike."""
        return self.variant not in (None, *VARIANTS)

    @property
    def are_about_winning(self) -> bool:
        """Whether the left player is paid for winning alone. A user's variant may pay for more."""
        win, loss, hit = self.rewards(0)
        return win > max(loss, 0) and not hit and not self.has_own_variant

    @property
    def are_about_cooperating(self) -> bool:
        """Whether the left player loses by either side's miss, and nothing else pays."""
        win, loss, hit = self.rewards(0)
        return win < 0 and loss < 0 and not hit and not self.has_own_variant

    def changed_beyond(self, modelled: Collection[str]) -> list[str]:
        """Return the rules in force that are not `modelled`, and are not rewards.

        Whatever works the game out for itself, as the solver does, lists the rules that it models.
        Any other rule is harmless while it has the value that it had before it was a rule.
        """
        return [
            name
            for name, neutral in Rules.older_values().items()
            if name not in modelled and not name.endswith("_reward")
            if getattr(self, name) != neutral
        ]

    def rewards(self, side: int) -> tuple[float, ...]:
        """Return the rewards for a win, a loss and a return."""
        return tuple(getattr(self, f"{SIDES[side]}_{name}") for name in PER_SIDE[2:])

    def __str__(self) -> str:
        changes = self.changes_from(Rules()) | self.variant_settings
        changes["variant"] = self.variant and file_name(self.variant)
        pairs = (
            f"{key}={as_text(value).removesuffix('.0' * isinstance(value, float))}"
            for key, value in changes.items()
            if value or key not in ("variant", "swap_sides")
        )
        return ",".join(pairs) or "default"


_NO_VARIANT = {"variant": None}
AnyRules = TypeVar("AnyRules", bound=Rules)
RulesLike = Rules | type[Rules] | Mapping[str, Any] | str | None


def kind_of_rules(variant: Any) -> type[Rules]:
    """Return the class that `variant=` names. A file is imported, so a save must not name one."""
    if isinstance(variant, type) and issubclass(variant, Rules):
        return variant
    if names_code(text := as_text(variant).strip()):
        path, name = split_reference(text)
        if path == "<python>":
            raise UserError(f"The variant {name} came from Python. Pass it as rules={name}().")
        return find_class(path, name, lambda cls: issubclass(cls, Rules), "Variant")
    if (name := plain_name(text)) in ("none", "default"):
        return Rules
    if name not in VARIANTS:
        raise unknown("variant", text, [*VARIANTS, "none", "FILE.py"])
    return getattr(importlib.import_module(f".variants.built_in.{name}", __package__), name.title())


def kind_in(given: RulesLike) -> type[Rules] | None:
    """Return the class of the variant that some changes to rules name, if they name one."""
    if isinstance(given, str) and "=" in given:
        given = parse_pairs(given)
    if isinstance(given, Mapping):
        return next(
            (kind_of_rules(v) for k, v in given.items() if plain_name(k) == "variant"), None
        )
    return class_of(given) if issubclass(class_of(given), Rules) else None


@functools.lru_cache
def _swapped(rules: Rules) -> Rules:
    swapped = with_paddles_swapped(rules)
    if not rules.has_own_variant:
        return swapped
    return swapped.model_copy(update={"swap_sides": not dict(rules)["swap_sides"]})


def with_paddles_swapped(rules: AnyRules) -> AnyRules:
    """Return the rules with each side's paddle and rewards given to the other."""
    swaps = {}
    for key in (key.removeprefix("left_") for key in Rules.model_fields if key.startswith("left_")):
        if (right := getattr(rules, f"right_{key}")) != AS_LEFT:
            swaps |= {f"left_{key}": right, f"right_{key}": getattr(rules, f"left_{key}")}
    return rules.model_copy(update=swaps)
