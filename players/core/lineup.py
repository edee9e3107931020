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
    window: int = 0
    watches_decisions: bool = False  # whether the statistics take in each decision too
    # Against members, the opponent in each round, in which every member has `spread` trials: the
    # member so many places on or, from `members` up, that number's past elite.
    opponents: tuple[int, ...] = ()
    is_opponent: bool = False  # whether this is the side that those play

    @property
    def seats(self) -> int:
        """How many may play: the members, and any past elites."""
        return max([self.members - 1, *self.opponents]) + 1

    @property
    def total(self) -> int | None:
        return self.per_member and self.members * self.per_member

    def member(self, trials: np.ndarray) -> np.ndarray:
        members = trials // self.spread % self.members
        if not self.is_opponent:
            return members
        rounds = trials // (self.spread * self.members) % len(self.opponents)
        met = np.array(self.opponents)[rounds]
        return np.where(met < self.members, (members + met) % self.members, met)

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
    gamma: float = 1.0  # the learner's discount, which that reward is told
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
