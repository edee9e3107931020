"""A player that learns."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

from ...utils.declared import saved
from ...utils.seeds import seeded_globals
from ...utils.settings import setting
from .experience import Experience, Rollouts, experience_of, one_after_another, side_by_side
from .lineup import Lineup
from .player import Player, PlayerSettings, SeeingSettings

Metrics = dict[str, float]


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


class Learner(Player):
    """A player that learns. Write `build`, `policy` and `learn`."""

    Settings = RolloutSettings
    whole_points: ClassVar[bool] = False  # hold decisions back until their point has ended
    shard_games: ClassVar[int] = 512  # enough games to make one Python call worth its cost
    epoch_frames: ClassVar[Mapping[str, int]] = {"state": 250_000, "pixels": 100_000}

    epochs: int = saved("epochs")
    decisions: int = saved("decisions", "progress")
    updates: int = saved("updates", "progress")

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
