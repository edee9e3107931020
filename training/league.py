"""A pool of opponents: the live learner, its own snapshots, and any other players."""

import copy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..players.base import Learner, Player
from ..players.checkpoint import Code, pack, unpack
from ..players.loading import Entrant
from ..players.policy import Lineup, Policy
from ..utils.settings import Settings

LIVE = 0  # the live learner's key


class LeagueSettings(Settings):
    sampling: Literal["pfsp", "uniform", "latest"] = Field(
        "pfsp", description="how opponents are drawn; pfsp favours those that the learner loses to"
    )
    size: int = Field(8, ge=1, le=256, description="most snapshots in the pool")
    every: int = Field(25, ge=1, description="epochs between snapshots")
    uniform_share: float = Field(0.1, ge=0, le=1, description="share of pfsp's draws made evenly")
    memory: float = Field(2000, ge=1, description="points over which old results fade")


def pfsp(win_rates: np.ndarray, uniform_share: float) -> np.ndarray:
    """Prioritised fictitious self-play: odds by (1 − win rate)², plus an even share."""
    hard = (1 - win_rates) ** 2
    even = np.full(len(hard), 1 / len(hard))
    return (1 - uniform_share) * hard / hard.sum() + uniform_share * even if hard.any() else even


@dataclass
class Member:
    role: Literal["live", "snapshot", "guest", "retired"]
    weight: float = 1.0
    score: float = 0.0  # the learner's fading total against it
    points: float = 0.0
    player: dict[str, Any] | None = None  # packed

    @property
    def win_rate(self) -> float:
        return (self.score + 0.5) / (self.points + 1)


class League:
    def __init__(self, settings: LeagueSettings, learner: Learner, code: Code, device: str) -> None:
        self.settings, self.learner, self.device = settings, learner, device
        self.code = [learner, *learner.code.values(), *code]
        self.members: dict[int, Member] = {LIVE: Member("live")}
        self.policies: dict[int, Policy] = {}

    def found(self, guests: list[Entrant]) -> None:
        """Start a new pool."""
        for guest in guests:
            self.code += [guest.player, *guest.player.code.values()]
            self._add(Member("guest", guest.usage.weight), guest.player)
        self._add(Member("snapshot"), self.learner)

    def _add(self, member: Member, player: Player) -> None:
        member.player = copy.deepcopy(pack(player, playing_only=True))
        self._seat(max(self.members) + 1, member)

    def _seat(self, key: int, member: Member) -> None:
        self.members[key] = member
        if member.player:
            # A user's module is copied, or unpacking would load old weights into the live one.
            code = [copy.deepcopy(c) if hasattr(c, "state_dict") else c for c in self.code]
            player = unpack(member.player, "the league's pool", code, device=self.device)
            self.policies[key] = player.policy(sample=True)

    def _keys(self, *roles: str) -> list[int]:
        return [key for key, member in self.members.items() if member.role in roles]

    def odds(self) -> dict[int, float]:
        keys = self._keys("live", "snapshot", "guest")
        if self.settings.sampling == "latest":
            keys = [*self._keys("guest"), self._keys("snapshot")[-1]]
        odds = np.array([self.members[key].weight for key in keys])
        if self.settings.sampling == "pfsp":
            rates = np.array([self.members[key].win_rate for key in keys])
            odds *= pfsp(rates, self.settings.uniform_share)
        return dict(zip(keys, (odds / odds.sum()).tolist(), strict=True))

    def lineup(self, live: Policy) -> Lineup:
        return Lineup({LIVE: live, **self.policies}, self.odds())

    def record(self, against: dict[int, tuple[float, int]]) -> None:
        for key, (score, points) in against.items():
            member, kept = self.members[key], (1 - 1 / self.settings.memory) ** points
            member.score, member.points = kept * member.score + score, kept * member.points + points

    def take_snapshot(self, playing: set[int]) -> None:
        """Add the learner as it is now, retiring the easiest snapshot if the pool is full.

        A retired snapshot is kept until it is not among those `playing` a point.
        """
        self._add(Member("snapshot"), self.learner)
        older = self._keys("snapshot")[:-1]
        older.sort(key=lambda key: self.members[key].win_rate)
        for key in older[self.settings.size - 1 :]:
            self.members[key].role = "retired"
        for key in set(self._keys("retired")) - playing:
            del self.members[key], self.policies[key]

    def metrics(self) -> dict[str, float]:
        rates = [self.members[key].win_rate for key in self._keys("snapshot", "guest")]
        return {"pool_size": len(rates), "pool_worst_win_rate": min(rates)}

    def state(self) -> list[dict[str, Any]]:
        return [{"key": key, **vars(member)} for key, member in self.members.items()]

    def load(self, state: list[dict[str, Any]]) -> None:
        for saved in state:
            self._seat(saved["key"], Member(**{k: v for k, v in saved.items() if k != "key"}))
