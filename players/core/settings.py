"""The settings that all kinds of player have.

Each type here carries a range and a help text, for a field such as `games: Games = 8`.
"""

import contextlib
import inspect
import os
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from ...pong_env.observations.handicaps import Delay, Flicker, Handicaps, Hide, Noise, Sticky
from ...utils.aids import HINTS
from ...utils.settings import Settings, plain_name

_FLAG = TypeAdapter(bool, config={"defer_build": True})

CODE_SETTINGS = ("model", "transform")  # these may name a user's file, or be given as objects
PLAYER_SETTINGS = ("init", "teacher")  # these name another player, or are given one

Frameskip = Annotated[int, Field(ge=1, le=32, description="frames for which each action is held")]
Obs = Annotated[Literal["state", "dict", "pixels"], Field(description="what it sees")]
Size = Annotated[int, Field(ge=4, le=256, description="an image's width and height in pixels")]
Stack = Annotated[
    int, Field(ge=1, le=8, description="observations seen at once, oldest first (pixels: 2)")
]
Foresight = Annotated[
    bool, Field(description="add inputs worked out from the rules, such as where shots will land")
]
TransformName = Annotated[
    str | None, Field(description="changes what it sees: hide_opponent, or FILE.py:CLASS")
]
Games = Annotated[int, Field(ge=1, le=2**22, description="games that it prefers to play at once")]
Update = Annotated[
    Literal["rollout", "epoch"],
    Field(description="learn in its own rhythm, or once per epoch from whole points"),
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

    # What a saved player cannot change, because its weights depend on it.
    fixed: ClassVar[tuple[str, ...]] = ()
    # The ranges that `pongbox tune` searches, by setting: "low..high", or a list "a,b,c".
    search_space: ClassVar[dict[str, str]] = {}

    @classmethod
    def own_names(cls) -> set[str]:
        """Return the settings that a user's class declares."""
        own = (base for base in cls.__mro__ if not base.__module__.startswith("pongbox."))
        return {name for base in own for name in inspect.get_annotations(base)}

    @classmethod
    def taken_names(cls) -> set[str]:
        """Return the names of handicaps and aids that a user's class has taken for itself."""
        return cls.own_names() & {
            *Handicaps.model_fields,
            "foresight",
            "init",
            "reward",
            "opponents",
            *HINTS,
        }

    def unused(self) -> dict[str, str]:
        return {"stack": "on a player that goes by the present frame alone"}

    def remarks(self) -> list[str]:
        taken = [
            f"{name} is a setting of its own class, so pongbox's {name} is off."
            for name in sorted(self.taken_names())
        ]
        return super().remarks() + taken


class SeeingSettings(PlayerSettings):
    obs: Obs = "state"
    size: Size = 32
    transform: TransformName = None
    foresight: Foresight = False

    fixed = ("obs", "size", "stack", "transform", "foresight", "init", "variant_inputs")

    # A player's other defaults: with obs=pixels, then with model=cnn too, and with foresight=true.
    pixel_defaults: ClassVar[dict[str, Any]] = {}
    cnn_defaults: ClassVar[dict[str, Any]] = {}
    foresight_defaults: ClassVar[dict[str, Any]] = {}
    race_defaults: ClassVar[dict[str, Any]] = {}  # a population's, against another kind of learner
    self_defaults: ClassVar[dict[str, Any]] = {}  # with --right self, from the plain state

    @classmethod
    def other_defaults(cls) -> dict[str, dict[str, Any]]:
        return {
            "pixels": cls.pixel_defaults,
            "cnn": cls.cnn_defaults,
            "foresight": cls.foresight_defaults,
            "race": cls.race_defaults,
            "self": cls.self_defaults,
        }

    @classmethod
    def defaults_with(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        if values.get("obs") == "pixels":
            is_cnn = plain_name(str(values.get("model"))) == "cnn"
            return cls.pixel_defaults | (cls.cnn_defaults if is_cnn else {})
        return cls.foresight_defaults if is_true(values.get("foresight", False)) else {}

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

    frameskip: Frameskip = 4
    games: Games = 256
    update: Update = "rollout"
    init: Annotated[str | None, BeforeValidator(as_spec_text)] = Field(
        None, description="a saved player whose network this one starts from"
    )
    reward: str | None = Field(
        None, description="FILE.py with a reward(step) that it learns from in place of the game's"
    )
    variant_inputs: bool = Field(True, description="add a variant's own inputs to the state")

    @property
    def rollout_steps(self) -> int | None:
        """The decisions per game between updates, or None for a learner without rollouts."""
        return getattr(self, "steps", None)


class LearnerSettings(LearningSettings):
    steps: Steps = 16
