"""The Player interface, and the Learner that most players are."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from ..pong_env.transforms import TRANSFORMS, Transform
from ..pong_env.view import View
from ..utils.errors import UserError, unknown
from ..utils.seeds import seeded_globals
from ..utils.settings import Settings, plain_name, setting
from ..utils.state import Stateful
from ..utils.user_code import find_class, reference, split_reference
from .experience import Experience, Rollouts, experience_of, one_after_another, side_by_side
from .policy import Lineup, Policy

Metrics = dict[str, float]
CODE_SETTINGS = ("model", "transform")  # these may name a user's file, or be given as objects


class PlayerSettings(Settings):
    frameskip: int = Field(1, ge=1, le=32, description="frames for which each action is held")

    # What a saved player cannot change, because its weights depend on it.
    fixed: ClassVar[tuple[str, ...]] = ()


class SeeingSettings(PlayerSettings):
    obs: Literal["state", "dict", "pixels"] = Field("state", description="what it sees")
    size: int = Field(32, ge=4, le=256, description="an image's width and height in pixels")
    stack: int = Field(2, ge=1, le=8, description="images in a pixel observation")
    transform: str | None = Field(
        None, description="changes what it sees: hide_opponent, or FILE.py:CLASS"
    )

    fixed = ("obs", "size", "stack", "transform")

    @model_validator(mode="before")
    @classmethod
    def _use_pixel_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {**cls.pixel_defaults, **values} if values.get("obs") == "pixels" else values


class LearnerSettings(SeeingSettings):
    frameskip: int = setting(PlayerSettings, "frameskip", 4)
    games: int = Field(256, ge=1, le=2**22, description="games that it prefers to play at once")
    update: Literal["rollout", "epoch"] = Field(
        "rollout", description="learn in its own rhythm, or once per epoch from whole points"
    )


class RolloutSettings(LearnerSettings):
    steps: int = Field(16, ge=1, le=4096, description="decisions per game between updates")


class DiscountSettings(RolloutSettings):
    gamma: float = Field(0.98, ge=0, le=1, description="discount per decision")
    gamma_per_frame: float | None = Field(
        None, ge=0, le=1, description="replaces gamma, keeping the horizon at any frameskip"
    )

    @property
    def discount(self) -> float:
        return self.gamma if self.gamma_per_frame is None else self.gamma_per_frame**self.frameskip


class Player(Stateful):
    """Anything that can take a side. Keyword arguments are its settings."""

    Settings: ClassVar[type[PlayerSettings]] = SeeingSettings
    rebuilt = ("view", "code", "seed", "device", "notices")

    def __init__(self, **settings: Any) -> None:
        self.code: dict[str, Any] = {
            name: settings[name]
            for name in CODE_SETTINGS
            if not isinstance(settings.get(name), str | None)
        }
        settings |= {name: reference(thing) for name, thing in self.code.items()}
        self.settings: Any = self.Settings.parse(settings, self.name())
        self.view = self._make_view()
        self.seed: int | None = None
        self.device = "cpu"
        self.notices: list[str] = []  # things to tell the user once, before training

    def __repr__(self) -> str:
        changes = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changes.items())})"

    @classmethod
    def name(cls) -> str:
        from .registry import name_of

        return name_of(cls) or cls.__name__

    def start(self, seed: int, device: str = "cpu") -> None:
        """Build the player, unless that has been done."""
        if self.seed is None:
            self.seed, self.device = seed, device
            self.rng = np.random.default_rng(seed)
            with seeded_globals(seed):
                self.build()

    def build(self) -> None:
        """Make the networks and the rest of the state, as attributes. They are saved for you."""

    def policy(self, sample: bool = False) -> Policy:
        """How it plays now: its most likely actions or, with `sample`, as it does in training."""
        raise NotImplementedError

    def user_code(self, name: str, base: type) -> Any:
        """The class or object behind a setting such as `model=file.py:Net`."""
        if name not in self.code:
            path, class_name = split_reference(getattr(self.settings, name))
            if path == "<python>":
                raise UserError(f"The {name} {class_name} came from Python. Pass it as {name}=.")
            found = find_class(path, class_name, lambda cls: issubclass(cls, base), name)
            self.code[name] = found
            self.settings = self.settings.model_copy(update={name: reference(found)})
        thing = self.code[name]
        if not issubclass(thing if isinstance(thing, type) else type(thing), base):
            raise UserError(f"A {name} should be a {base.__name__}, not {thing!r}.")
        return thing

    def _make_view(self) -> View:
        settings = self.settings
        if not isinstance(settings, SeeingSettings):
            return View()
        name = settings.transform
        if name is None:
            transform = None
        elif names_code(name):
            transform = self.user_code("transform", Transform)
        elif (transform := TRANSFORMS.get(plain_name(name))) is None:
            raise unknown("transform", name, [*TRANSFORMS, "FILE.py:CLASS"])
        made = transform() if isinstance(transform, type) else transform
        return View(settings.obs, settings.size, settings.stack, made)


def names_code(value: object) -> bool:
    """Whether a setting's value points to a user's code."""
    return isinstance(value, str) and split_reference(value)[0].endswith((".py", "<python>"))


class Learner(Player):
    """A player that learns. Write `build`, `policy` and `learn`."""

    Settings = RolloutSettings
    whole_points: ClassVar[bool] = False  # hold decisions back until their point has ended
    shard_games: ClassVar[int] = 512  # enough games to make one Python call worth its cost
    epoch_frames: ClassVar[Mapping[str, int]] = {"state": 250_000, "pixels": 100_000}

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.epochs = self.decisions = self.updates = 0

    def learn(self, experience: Experience) -> Metrics:
        """Improve the player, and return numbers for metrics.csv."""
        raise NotImplementedError

    def lineup(self, games: int) -> Lineup:
        """Who plays its `games` games while it learns, and what is recorded of them."""
        record = "points" if self.whole_points else "decisions"
        return Lineup({0: self.policy(sample=True)}, record=record)

    def update(self, rollouts: Rollouts, games: int) -> Metrics:
        """Fetch the experience and `learn` from it. Override this to work where the shards are."""
        if (experience := self.gather(rollouts)) is None:
            return {}
        with seeded_globals(int(self.rng.integers(2**63))):
            metrics = self.learn(experience)
        self.updates += 1
        return {name: float(value) for name, value in (metrics or {}).items()}

    def gather(self, rollouts: Rollouts) -> Experience | None:
        if not (parts := rollouts.map(experience_of)):
            return None
        return one_after_another(parts) if self.whole_points else side_by_side(parts)

    def forget(self) -> None:
        """Drop what is known of rewards that no longer hold: replay, tables, past scores."""

    def sync(self) -> None:
        """Called after each epoch, to bring objects that the user holds up to date."""

    def memory(self) -> int:
        """Roughly the bytes that it will need, apart from the games and their rollouts."""
        return 0

    def frames_per_epoch(self) -> int:
        """An epoch that takes it well under a second, or as near as its rhythm allows."""
        return self.epoch_frames["pixels" if self.view.kind == "pixels" else "state"]
