"""A league's members, and their running results against each other."""

import copy
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ...players.core.player import Player, policy_of
from ...players.core.policy import Policy
from ...players.store.checkpoint import pack, unpack
from ...players.store.named_code import NamedCode
from ...pong_env.rules import Rules
from ...utils.storage.saved_parts import TO_PLAY, Tree, check_keys

Role = Literal["live", "exploiter", "snapshot", "guest", "retired"]


class Result(NamedTuple):
    """A total of results that fades with time. A draw scores a half."""

    score: float = 0.0
    points: float = 0.0

    @property
    def win_rate(self) -> float:
        return (self.score + 0.5) / (self.points + 1)


@dataclass
class Member:
    role: Role
    learner: str | None  # the name of the learner that it is, or is a snapshot of
    epoch: int | None = None  # the epoch at which a snapshot was taken
    weight: float = 1.0
    # Results are by the opponent's key. A snapshot keeps those that its learner had when it was
    # taken.
    results: dict[int, Result] = field(default_factory=dict)
    # The saved form of a member that is frozen, or of an exploiter as it began.
    packed: Tree | None = None

    def against(self, key: int) -> Result:
        return self.results.get(key, Result())


class Pool:
    """A league's members by key. A game remembers its opponent's key, so no key is used twice."""

    def __init__(self, rules: Rules | None = None, device: str = "cpu") -> None:
        self.rules, self.device = rules or Rules(), device
        self.members: dict[int, Member] = {}
        self.policies: dict[int, Policy] = {}  # the policies of the members that are frozen

    def keys(self, *roles: Role, of: str | None = None) -> list[int]:
        """Return the keys of the members with these roles, oldest first.

        With `of`, return only that learner's.
        """
        members = self.members.items()
        return [key for key, one in members if one.role in roles and of in (None, one.learner)]

    def live_key(self, learner: str) -> int:
        return self.keys("live", "exploiter", of=learner)[0]

    def add(self, member: Member) -> int:
        self.members[key := max(self.members, default=-1) + 1] = member
        return key

    def add_frozen(self, member: Member, player: Player) -> int:
        member.packed = copy.deepcopy(pack(player, TO_PLAY))
        self._thaw(key := self.add(member), code_of(player))
        return key

    def _thaw(self, key: int, code: NamedCode) -> None:
        member = self.members[key]
        assert member.packed
        player = unpack(
            member.packed, "the league's pool", code, (self.rules, 1), TO_PLAY, self.device
        )
        member.packed = pack(player, TO_PLAY)  # the member may have been saved in an older format
        self.policies[key] = policy_of(player, sample=True)

    def take_snapshots(self, players: Mapping[str, Player], epoch: int) -> None:
        """Add a snapshot of each player.

        Results against a live learner carry over only to a snapshot taken at the same time.
        """
        twins = {
            self.live_key(name): self.add_frozen(Member("snapshot", name, epoch), player)
            for name, player in players.items()
        }
        for live, snapshot in twins.items():
            self.members[snapshot].results = {
                twins.get(key, key): result
                for key, result in self.members[live].results.items()
                if key != live and (key in twins or key in self.policies)
            }

    def retire(self, learner: str, judge: str, size: int) -> None:
        """Keep `size` of a learner's snapshots: the newest, and those hardest for `judge`."""
        results = self.members[self.live_key(judge)]
        older = self.keys("snapshot", of=learner)[:-1]
        older.sort(key=lambda key: results.against(key).win_rate)
        for key in older[size - 1 :]:
            self.members[key].role = "retired"

    def remove_retired(self, playing: set[int]) -> None:
        """Remove the retired members, except those that are `playing` a point."""
        for key in set(self.keys("retired")) - playing:
            del self.members[key], self.policies[key]
            for member in self.members.values():
                member.results.pop(key, None)

    def record(self, learner: str, against: dict[int, tuple[float, int]], memory: float) -> None:
        member = self.members[self.live_key(learner)]
        for key, (score, points) in against.items():
            old, kept = member.against(key), (1 - 1 / memory) ** points
            member.results[key] = Result(kept * old.score + score, kept * old.points + points)

    def win_rates(self, learner: str, keys: list[int]) -> np.ndarray:
        member = self.members[self.live_key(learner)]
        return np.array([member.against(key).win_rate for key in keys])

    def payoffs(self, keys: list[int]) -> np.ndarray:
        """Return wins less losses per point of each row against each column, or 0 if unmet."""
        places, table = (
            {key: at for at, key in enumerate(keys)},
            np.zeros((len(keys), len(keys), 2)),
        )
        for row, key in zip(table, keys, strict=True):
            if met := {j: one for j, one in self.members[key].results.items() if j in places}:
                results = np.fromiter(itertools.chain.from_iterable(met.values()), float)
                row[[places[j] for j in met]] = results.reshape(-1, 2)
        leads, points = 2 * table[..., 0] - table[..., 1], table[..., 1]
        return (leads - leads.T) / (points + points.T + 1)

    def to_tree(self) -> list[Tree]:
        return [
            {"key": key, "role": one.role, "learner": one.learner, "epoch": one.epoch}
            | {"weight": one.weight, "player": one.packed}
            | {"results": [[other, *result] for other, result in one.results.items()]}
            for key, one in self.members.items()
        ]

    def load(self, tree: list[Tree], code: Callable[[str | None], NamedCode]) -> None:
        """Load a saved pool.

        `code` gives what a learner's snapshots need or, for None, what the guests need.
        """
        for one in tree:
            check_keys(one, ["key", "role", "learner", "epoch", "weight", "player", "results"])
            results = {other: Result(*result) for other, *result in one["results"]}
            self.members[one["key"]] = Member(
                one["role"], one["learner"], one["epoch"], one["weight"], results, one["player"]
            )
            if one["role"] not in ("live", "exploiter"):
                self._thaw(one["key"], code(one["learner"]))


def code_of(player: Player, to_train: bool = False) -> NamedCode:
    """Return the code that a save of this player needs."""
    return NamedCode([player, *player.code.values()], to_train)
