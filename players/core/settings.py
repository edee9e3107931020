"""The settings that all kinds of player have.

Each type here carries a range and a help text, for a field such as `games: Games = 8`.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from ...utils.settings import Settings

CODE_SETTINGS = ("model", "transform")  # these may name a user's file, or be given as objects

Frameskip = Annotated[int, Field(ge=1, le=32, description="frames for which each action is held")]
Obs = Annotated[Literal["state", "dict", "pixels"], Field(description="what it sees")]
Size = Annotated[int, Field(ge=4, le=256, description="an image's width and height in pixels")]
Stack = Annotated[int, Field(ge=1, le=8, description="images in a pixel observation")]
TransformName = Annotated[
    str | None, Field(description="changes what it sees: hide_opponent, or FILE.py:CLASS")
]
Games = Annotated[int, Field(ge=1, le=2**22, description="games that it prefers to play at once")]
Update = Annotated[
    Literal["rollout", "epoch"],
    Field(description="learn in its own rhythm, or once per epoch from whole points"),
]
Steps = Annotated[int, Field(ge=1, le=4096, description="decisions per game between updates")]


class PlayerSettings(Settings):
    frameskip: Frameskip = 1

    # What a saved player cannot change, because its weights depend on it.
    fixed: ClassVar[tuple[str, ...]] = ()


class SeeingSettings(PlayerSettings):
    obs: Obs = "state"
    size: Size = 32
    stack: Stack = 2
    transform: TransformName = None

    fixed = ("obs", "size", "stack", "transform")

    @model_validator(mode="before")
    @classmethod
    def _use_pixel_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {**cls.pixel_defaults, **values} if values.get("obs") == "pixels" else values

    def unused(self) -> dict[str, str]:
        reasons: dict[str, str] = (
            {} if self.obs == "pixels" else dict.fromkeys(("size", "stack"), "without obs=pixels")
        )
        if getattr(self, "update", None) == "epoch":
            reasons["steps"] = "with update=epoch"
        return reasons


class LearnerSettings(SeeingSettings):
    frameskip: Frameskip = 4
    games: Games = 256
    update: Update = "rollout"
    steps: Steps = 16
