"""Who plays one side of a batch of games."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...pong_env.court import serve_keys
from ...pong_env.observations.view import View
from .own_reward import Reward
from .policy import Policy


@dataclass(frozen=True)
class GenerationSchedule:
    """The points that make up a generation: every member meets the same `per_member` serves.

    With G games, game g plays trials g, g + G, g + 2G and so on. `spread` neighbouring games go
    to one member, which makes its forward pass a batch. Without `per_member` there is no last one.

    With a `window`, the generation lasts that many frames. Each game then keeps one member, which
    takes over the point in progress, so that no frame is spent waiting for the longest point. The
    serves are then the games' own.
    """

    seed: int
    members: int
    per_member: int | None
    spread: int = 1
    shaping: float = 0.0  # as `Points.shaped_rewards` takes it
    window: int = 0
    watches_slopes: bool = False  # whether the slopes of each member's returns are added up
    counts_choices: bool = False  # whether the "choices" that the policy records are counted

    @property
    def total(self) -> int | None:
        return self.per_member and self.members * self.per_member

    def member(self, trials: np.ndarray) -> np.ndarray:
        return trials // self.spread % self.members

    def serve_key(self, trials: np.ndarray) -> np.ndarray:
        serve = trials // (self.spread * self.members) * self.spread + trials % self.spread
        return serve_keys(self.seed, serve)


@dataclass(frozen=True)
class Lineup:
    """Who plays one side. At each serve one of `policies` is drawn by `odds` to own the point."""

    policies: Mapping[int, Policy]
    odds: dict[int, float] | None = None
    # A population has these, since it needs only its members' scores.
    trials: GenerationSchedule | None = None
    record: Literal["nothing", "decisions", "points"] = "nothing"
    resting: bool = False  # a population's members finish their points and start no more
    record_opponent: bool = False  # whether the opponent's actions are recorded too
    teacher: Policy | None = None  # if given, its advice is recorded with each decision
    reward: Reward | None = None  # the learner's own, which takes the place of the game's
    # the view of a side that has no policies, and is moved from outside
    outside: View | None = None

    @classmethod
    def of(cls, policy: Policy) -> "Lineup":
        return cls({0: policy})

    @property
    def views(self) -> dict[int, View]:
        """The view of each policy, by its key."""
        return (
            {0: self.outside}
            if self.outside
            else {key: one.view for key, one in self.policies.items()}
        )

    @property
    def is_learning(self) -> bool:
        return self.record != "nothing" or (self.trials is not None and not self.resting)
