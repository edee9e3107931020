"""A pool of opponents: the live learner, its own snapshots, and any other players."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..players.core.learner import Learner
from ..players.core.lineup import Lineup
from ..players.core.player import Player, policy_of
from ..players.core.policy import Policy
from ..players.store.checkpoint import pack, unpack
from ..players.store.loading import Entrant
from ..players.store.named_code import NamedCode
from ..utils.declared import TO_PLAY, Tree, check_keys
from ..utils.errors import UserError
from ..utils.settings import Settings
from .opponents import SelfPlay

LIVE = 0  # the live learner's key


class LeagueSettings(Settings):
    sampling: Literal["pfsp", "uniform", "latest"] = Field(
        "pfsp", description="how opponents are drawn; pfsp favours those that the learner loses to"
    )
    size: int = Field(8, ge=1, le=256, description="most snapshots in the pool")
    every: int = Field(25, ge=1, description="epochs between snapshots")
    uniform_share: float = Field(0.1, ge=0, le=1, description="share of pfsp's draws made evenly")
    memory: float = Field(2000, ge=1, description="points over which old results fade")

    def unused(self) -> dict[str, str]:
        return {} if self.sampling == "pfsp" else {"uniform_share": "without sampling=pfsp"}


def pfsp(win_rates: np.ndarray, uniform_share: float) -> np.ndarray:
    """Prioritised fictitious self-play: odds by (1 − win rate)², plus an even share."""
    hard = (1 - win_rates) ** 2
    even = np.full(len(hard), 1 / len(hard))
    return (1 - uniform_share) * hard / hard.sum() + uniform_share * even if hard.any() else even


@dataclass
class Opponent:
    role: Literal["live", "snapshot", "guest", "retired"]
    weight: float = 1.0
    score: float = 0.0  # the learner's fading total against it
    points: float = 0.0
    packed: Tree | None = None

    @property
    def win_rate(self) -> float:
        return (self.score + 0.5) / (self.points + 1)


class League(SelfPlay):
    """The learner plays left, and each point's opponent is drawn from the pool."""

    kind = "league"

    def __init__(self, left: Entrant, settings: LeagueSettings, device: str) -> None:
        if not isinstance(left.player, Learner):
            raise UserError(
                f"A league is made of a learner's snapshots, and {left.label} is not one."
            )
        super().__init__(left)
        self.settings, self.learner, self.device = settings, left.player, device
        self.pool: dict[int, Opponent] = {LIVE: Opponent("live")}
        self.policies: dict[int, Policy] = {}
        self.notices += settings.remarks()
        self.guests: list[dict[str, Any]] = []  # their specs, as tables

    def found(self, guests: list[Entrant]) -> None:
        """Start a new pool."""
        for guest in guests:
            self._add(Opponent("guest", guest.options.weight), guest.player)
            self.notices += [f"pool, {guest.label}: {notice}" for notice in guest.player.notices]
            if isinstance(guest.player, Learner) and not guest.player.updates and not guest.file:
                self.notices.append(
                    f"{guest.label} in the pool is untrained, and stays so: a pool's players are "
                    "frozen. Name a saved run for a trained one."
                )
        self._add(Opponent("snapshot"), self.learner)
        self.guests = [guest.as_table() for guest in guests]

    def _add(self, opponent: Opponent, player: Player) -> None:
        opponent.packed = copy.deepcopy(pack(player, TO_PLAY))
        self._seat(max(self.pool) + 1, opponent, _code_of(player))

    def _seat(self, key: int, opponent: Opponent, code: NamedCode) -> None:
        self.pool[key] = opponent
        if opponent.packed:
            player = unpack(
                opponent.packed, "the league's pool", code, roles=TO_PLAY, device=self.device
            )
            opponent.packed = pack(player, TO_PLAY)  # in today's format
            self.policies[key] = policy_of(player, sample=True)

    def _keys(self, *roles: str) -> list[int]:
        return [key for key, opponent in self.pool.items() if opponent.role in roles]

    def odds(self) -> dict[int, float]:
        keys = self._keys("live", "snapshot", "guest")
        if self.settings.sampling == "latest":
            keys = [*self._keys("guest"), self._keys("snapshot")[-1]]
        odds = np.array([self.pool[key].weight for key in keys])
        if self.settings.sampling == "pfsp":
            rates = np.array([self.pool[key].win_rate for key in keys])
            odds *= pfsp(rates, self.settings.uniform_share)
        return dict(zip(keys, (odds / odds.sum()).tolist(), strict=True))

    def lineups(self, own: Mapping[str, Lineup]) -> tuple[Lineup, Lineup]:
        live = self.live(own["left"]).policies[0]
        return own["left"], Lineup({LIVE: live, **self.policies}, self.odds())

    def all_policies(self) -> list[Policy]:
        return [*super().all_policies(), *self.policies.values()]

    def sides_of(self, name: str, lineup: Lineup) -> list[int]:
        return [0]

    def is_learning(self, side: int, learning: Collection[str]) -> bool:
        return side == 0 and super().is_learning(side, learning)

    def record(self, against: dict[int, tuple[float, int]]) -> None:
        for key, (score, points) in against.items():
            one, kept = self.pool[key], (1 - 1 / self.settings.memory) ** points
            one.score, one.points = kept * one.score + score, kept * one.points + points

    def end_epoch(self, epoch: int, playing: Callable[[], set[int]]) -> None:
        if epoch % self.settings.every == 0:
            self.take_snapshot(playing())

    def take_snapshot(self, playing: set[int]) -> None:
        """Add the learner as it is now, retiring the easiest snapshot if the pool is full.

        A retired snapshot is kept until it is not among those `playing` a point.
        """
        self._add(Opponent("snapshot"), self.learner)
        older = self._keys("snapshot")[:-1]
        older.sort(key=lambda key: self.pool[key].win_rate)
        for key in older[self.settings.size - 1 :]:
            self.pool[key].role = "retired"
        for key in set(self._keys("retired")) - playing:
            del self.pool[key], self.policies[key]

    def metrics(self) -> dict[str, float]:
        rates = [self.pool[key].win_rate for key in self._keys("snapshot", "guest")]
        return {"pool_size": len(rates), "pool_worst_win_rate": min(rates)}

    def tables(self) -> dict[str, Any]:
        right = {"player": self.kind} | dict(self.settings)
        return super().tables() | {"right": right, "pool": self.guests}

    def to_tree(self) -> Tree:
        pool = [
            {"key": key, "role": one.role, "weight": one.weight, "score": one.score}
            | {"points": one.points, "player": one.packed}
            for key, one in self.pool.items()
        ]
        return {
            "kind": self.kind,
            "settings": dict(self.settings),
            "guests": self.guests,
            "pool": pool,
        }

    def load_pool(self, tree: Tree, code: NamedCode) -> None:
        """`code` is for the guests. A snapshot's is the learner's own."""
        self.guests = tree["guests"]
        for one in tree["pool"]:
            check_keys(one, ["key", "role", "weight", "score", "points", "player"])
            opponent = Opponent(
                one["role"], one["weight"], one["score"], one["points"], one["player"]
            )
            self._seat(
                one["key"], opponent, code if one["role"] == "guest" else _code_of(self.learner)
            )


def _code_of(player: Player) -> NamedCode:
    """A user's module is copied, or unpacking would load old weights into the live one."""
    return NamedCode([player, *(copy.deepcopy(thing) for thing in player.code.values())])
