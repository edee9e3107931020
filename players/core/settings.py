"""The settings that all kinds of player have.

Each type here carries a range and a help text, for a field such as `games: Games = 8`.
"""

import contextlib
import functools
import inspect
import itertools
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from ...pong_env.observations.handicaps import Delay, Flicker, Hide, Noise, Sticky
from ...pong_env.rules import Rules
from ...utils.notes import note
from ...utils.settings import RESERVED, Older, Settings, plain_name

_FLAG = TypeAdapter(bool, config={"defer_build": True})

CODE_SETTINGS = ("model", "transform")  # these may name a user's file, or be given as objects
PLAYER_SETTINGS = ("init", "teacher")  # these name another player, or are given one

Preset = Literal["plain", "self-play", "race", "cooperation"]
Frameskip = Annotated[int, Field(ge=1, le=32, description="frames for which each action is held")]
Obs = Annotated[Literal["state", "dict", "pixels"], Field(description="what it sees")]
Size = Annotated[int, Field(ge=4, le=256, description="an image's width and height in pixels")]
Stack = Annotated[
    int, Field(ge=1, le=8, description="observations seen at once, oldest first (pixels: 2)")
]
Foresight = Annotated[
    bool,
    Field(description="add inputs worked out from the rules, such as where shots will land"),
    RESERVED,
]
TransformName = Annotated[
    str | None, Field(description="changes what it sees: hide_opponent, or FILE.py:CLASS")
]
Games = Annotated[int, Field(ge=1, le=2**22, description="games that it prefers to play at once")]
Update = Annotated[
    Literal["rollout", "epoch"],
    Field(description="learn after each rollout, or once per epoch from whole points"),
]
Steps = Annotated[int, Field(ge=1, le=4096, description="decisions per game between updates")]


def is_true(value: Any) -> bool:
    """Read a flag before it has been validated. Its field will say if it is not a flag."""
    with contextlib.suppress(ValidationError):
        return _FLAG.validate_python(value)
    return False


def as_spec_text(value: Any) -> Any:
    """Let a setting that names a player be given as a path or a run too."""
    if hasattr(value, "as_spec"):
        return str(value.as_spec())
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class PlayerSettings(Settings):
    frameskip: Frameskip = 1
    stack: Stack = 1
    delay: Delay = 0
    hide: Hide = None
    noise: Noise = 0.0
    flicker: Flicker = 0.0
    sticky: Sticky = 0.0

    # What a saved player cannot change, because it was built from it.
    fixed: ClassVar[tuple[str, ...]] = ()
    # The settings that may name a class in a user's file.
    code_settings: ClassVar[tuple[str, ...]] = ()
    # The ranges that `pongbox tune` searches, by setting: "low..high", or a list "a,b,c".
    search_space: ClassVar[dict[str, str]] = {}

    @classmethod
    @functools.cache
    def reserved(cls) -> frozenset[str]:
        """Return the handicaps, aids and the like that have pongbox's meaning in this class."""
        return frozenset(name for name, one in cls.model_fields.items() if RESERVED in one.metadata)

    def if_reserved(self, name: str) -> Any:
        """Return a setting, or None if the class lacks it or uses its name for something else."""
        return getattr(self, name) if name in self.reserved() else None

    def network_shape(self) -> dict[str, Any]:
        """Return the settings that a player takes over when it starts from this one's network."""
        names = {*self.fixed, "frameskip"} - {"init", "preset", "value_head", "teacher"}
        return self.model_dump(include=names)

    def defaults_under(self, rules: Rules, given: Collection[str]) -> dict[str, Any]:
        """Return the defaults that follow from the rules, as the player's side sees them."""
        return {}

    def unused(self) -> dict[str, str]:
        return {"stack": "on a player that goes by the present frame alone"}

    def note_unused(self) -> None:
        super().note_unused()
        bases = [base for base in type(self).__mro__ if issubclass(base, PlayerSettings)]
        for name in sorted({name for base in bases for name in base.reserved()} - self.reserved()):
            note(f"{name} is a setting of its own class, so pongbox's {name} is off.")


class SeeingSettings(PlayerSettings):
    obs: Obs = "state"
    size: Size = 32
    transform: TransformName = None
    foresight: Foresight = False

    fixed = ("obs", "size", "stack", "transform", "foresight", "init", "variant_inputs", "preset")
    code_settings = ("transform",)

    # A player's other defaults: with obs=pixels, then with model=cnn too, and with foresight=true.
    pixel_defaults: ClassVar[dict[str, Any]] = {}
    cnn_defaults: ClassVar[dict[str, Any]] = {}
    foresight_defaults: ClassVar[dict[str, Any]] = {}
    # The defaults of each preset that it has beside `plain`.
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    @classmethod
    def other_defaults(cls) -> dict[str, dict[str, Any]]:
        cases = {"pixels": cls.pixel_defaults, "cnn": cls.cnn_defaults}
        return cases | {"foresight": cls.foresight_defaults} | cls.presets

    @classmethod
    def defaults_with(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        defaults = cls.foresight_defaults if is_true(values.get("foresight", False)) else {}
        if values.get("obs") == "pixels":
            is_cnn = plain_name(str(values.get("model"))) == "cnn"
            defaults = cls.pixel_defaults | (cls.cnn_defaults if is_cnn else {})
        return defaults | cls.preset_values(values.get("preset"))

    @classmethod
    def preset_values(cls, preset: Any) -> dict[str, Any]:
        """Return a preset's defaults. A subclass that declares a setting keeps its own default."""
        subclasses = itertools.takewhile(lambda base: "presets" not in vars(base), cls.__mro__)
        own = {name for base in subclasses for name in inspect.get_annotations(base)}
        values = cls.presets.get(str(preset), {}) if "preset" in cls.reserved() else {}
        return {name: value for name, value in values.items() if name not in own}

    @model_validator(mode="before")
    @classmethod
    def _use_other_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        stack = {"stack": 2} if values.get("obs") == "pixels" else {}
        return stack | cls.defaults_with(values) | values

    def unused(self) -> dict[str, str]:
        reasons: dict[str, str] = {} if self.obs == "pixels" else {"size": "without obs=pixels"}
        if getattr(self, "update", None) == "epoch":
            reasons["steps"] = "with update=epoch"
        return reasons


class LearningSettings(SeeingSettings):
    """What the trainer needs to know of any learner."""

    preset: Annotated[Preset | None, Older(None), RESERVED] = Field(
        None, description="a set of defaults; without one, a run chooses by opponent and game"
    )
    frameskip: Frameskip = 4
    games: Games = 256
    update: Update = "rollout"
    init: Annotated[str | None, BeforeValidator(as_spec_text), RESERVED] = Field(
        None, description="a saved player whose network this one starts from"
    )
    reward: Annotated[str | None, RESERVED] = Field(
        None, description="FILE.py with a reward(step) that it learns from in place of the game's"
    )
    variant_inputs: bool = Field(True, description="add a variant's own inputs to the state")

    # With the built-in input encoding: the settings that switch it off by naming a user's code.
    encoding_needs: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _has_the_preset(self) -> Self:
        if (preset := self.if_reserved("preset")) not in (
            None,
            *(known := ["plain", *self.presets]),
        ):
            raise ValueError(f"This player has no preset={preset}. It has: {', '.join(known)}.")
        return self

    @property
    def suits_presets(self) -> bool:
        """Whether it is what the presets were tuned for: a new MLP, with the game's rewards."""
        return not (self.defaults_with(dict(self)) or self.init or self.reward)

    def suits_a_race(self, games: int, others: Collection["LearningSettings"]) -> bool:
        """Return whether `race` was tuned for it, beside these learners in so many games."""
        return False

    @property
    def discount_per_decision(self) -> float:
        """γ per decision, by the setting `gamma_per_frame` or `gamma`. Without either it is 1."""
        per_frame = getattr(self, "gamma_per_frame", None)
        return getattr(self, "gamma", 1.0) if per_frame is None else per_frame**self.frameskip

    @property
    def rollout_steps(self) -> int | None:
        """The decisions per game between updates, or None for a learner without rollouts."""
        return getattr(self, "steps", None)


class LearnerSettings(LearningSettings):
    steps: Steps = 16
