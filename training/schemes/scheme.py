"""Which of a run's players meet, in whose games, and on which side."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ...players.core.learner import Learner
from ...players.core.lineup import Lineup
from ...players.core.player import policy_of
from ...players.core.policy import Policy
from ...players.store.labels import tell_apart
from ...players.store.loading import Entrant
from ...players.store.specs import as_name
from ...pong_env.scores import Score, default_score
from ...utils.storage.saved_parts import Tree
from ..planning.run_spec import RunSpec


class Scheme:
    """A run's players by name. A learner's name heads its columns in metrics.csv.

    A *host* is a player with games of its own, in which it plays left. That is the left player
    and, in a league, each rival.
    """

    names: tuple[str, str]  # who stands for each side in saves and GIFs

    def __init__(self, spec: RunSpec, entrants: dict[str, Entrant]) -> None:
        self.spec, self.entrants = spec, entrants
        self.rivals = [name for name in entrants if name not in self.names]

    @property
    def learners(self) -> dict[str, Learner]:
        return {name: one.learner for name, one in self.entrants.items() if one.learner}

    @property
    def sides(self) -> tuple[Entrant, Entrant]:
        return self.entrants[self.names[0]], self.entrants[self.names[1]]

    def title(self, name_of: Callable[[Entrant], str]) -> list[str]:
        """Return what the two sides are called. The right one may be `self` or `league`."""
        right = self.entrants.get("right")
        return [name_of(self.entrants["left"]), name_of(right) if right else self.spec.scheme]

    def label_players(self) -> None:
        for name in self.rivals:
            rival = self.entrants[name]
            if not rival.options.label and name != as_name(rival.kind):
                rival.options = rival.options.model_copy(update={"label": name})
        tell_apart(list(self.entrants.values()), list(self.entrants))

    def side_of(self, name: str) -> int:
        return int(name == "right")

    def own_side(self, name: str) -> int | None:
        """Return the side from which a player learns, or None if that is both."""
        if not (learner := self.learners.get(name)):
            return self.side_of(name)
        side, *others = self.sides_of(name, learner.lineup(self.spec.games[0].count))
        return None if others else side

    def partner_of(self, name: str) -> str:
        """Return whom a player trains with. In self-play and in a league, that is itself."""
        return self.names[1 - self.side_of(name)] if name in self.names else name

    def default_score(self, variant_paid: bool = False) -> Score:
        sides = (0, 1) if self.spec.scheme == "self" else map(self.side_of, self.learners)
        return default_score(self.spec.rules, sides, variant_paid)

    def before_games(self, host: str) -> None:
        """Called before a host's games are played for an epoch."""

    def lineups(self, host: str, own: Mapping[str, Lineup]) -> tuple[Lineup, Lineup]:
        """Return who plays left and right, given each seated player's lineup.

        A lineup is a new object only if it changed.
        """
        raise NotImplementedError

    def all_policies(self) -> list[Policy]:
        return [entrant.policy() for entrant in self.entrants.values()]

    def sides_of(self, name: str, lineup: Lineup) -> list[int]:
        """Return the sides whose decisions are this player's to learn from."""
        return [self.side_of(name)]

    def is_learning(self, side: int, learning: Collection[str]) -> bool:
        return self.names[side] in learning

    def record(self, host: str, against: dict[int, tuple[float, int]]) -> None:
        """Take note of the host's total score and points against each policy on the right."""

    def end_epoch(self, epoch: int, playing: Callable[[], set[int]]) -> list[str]:
        """Take stock after an epoch, and return the hosts that start afresh.

        `playing` gives the keys of the policies on the right that are in the middle of a point.
        """
        return []

    def metrics(self) -> dict[str, float]:
        return {}

    def to_tree(self) -> Tree:
        return {"kind": self.spec.scheme}


class FixedPair(Scheme):
    """Two players, of which either, both or neither may learn."""

    names = "left", "right"

    def lineups(self, host: str, own: Mapping[str, Lineup]) -> tuple[Lineup, Lineup]:
        return own["left"], own["right"]


class SelfPlay(Scheme):
    """One player on both sides. A population's members meet each other, or its mean or elite."""

    names = "left", "left"
    _live: tuple[Lineup, Lineup] | None = None

    def live(self, host: str, lineup: Lineup) -> Lineup:
        """Return the host as its own opponent.

        This is made again only when the host has a new lineup.
        """
        if self._live is None or self._live[0] is not lineup:
            self._live = lineup, Lineup.of(policy_of(self.entrants[host].player, sample=True))
        return self._live[1]

    def lineups(self, host: str, own: Mapping[str, Lineup]) -> tuple[Lineup, Lineup]:
        left = own[host]
        if not left.trials:
            return left, left
        if not left.trials.opponents:
            return left, self.live(host, left)
        if self._live is None or self._live[0] is not left:
            self._live = left, replace(left, trials=replace(left.trials, is_opponent=True))
        return self._live

    def sides_of(self, name: str, lineup: Lineup) -> list[int]:
        return [0] if lineup.trials and not lineup.trials.opponents else [0, 1]
