"""Learners that meet each other, each other's snapshots, and any other players."""

import copy
from collections.abc import Callable, Collection, Mapping

import numpy as np

from ...players.core.lineup import Lineup
from ...players.core.policy import Policy
from ...players.store.checkpoint import pack, unpack
from ...players.store.loading import Entrant
from ...players.store.named_code import NamedCode
from ...utils.statistics.nash import nash_weights
from ...utils.storage.saved_parts import Tree
from ..planning.run_spec import RunSpec
from .pool import Member, Pool, code_of
from .sampling import exploiter_odds, pfsp, with_even_share
from .scheme import SelfPlay

# An exploiter has done its job once it scores this against the left learner, over so many points.
EXPLOITED, EVIDENCE = 0.7, 200


class League(SelfPlay):
    """Each learner plays left in its own games, where each point's opponent is drawn anew."""

    def __init__(self, spec: RunSpec, entrants: dict[str, Entrant]) -> None:
        super().__init__(spec, entrants)
        assert spec.league
        self.settings, self.pool = spec.league, Pool(spec.rules, spec.config.device)
        self.settings.note_unused()
        self.hosts = list(entrants)
        self.restarts = {name: 0 for name, one in entrants.items() if one.options.exploiter}
        # While a host plays, these are the other learners as they stand, and the pool's
        # equilibrium.
        self._others: dict[int, Policy] = {}
        self._equilibrium: dict[int, float] = {}

    def found(self, guests: list[Entrant], epoch: int = 0) -> None:
        """Start a new pool."""
        self.pool.add(Member("live", "left"))
        for guest in guests:
            self.pool.add_frozen(Member("guest", None, weight=guest.options.weight), guest.player)
        self._take_snapshots(["left"], epoch)
        self._admit_new_rivals(epoch)

    def load(self, tree: Tree, code: NamedCode, epoch: int) -> None:
        """Go on with a saved pool. `code` is for the guests; a snapshot's is its learner's own."""
        self.restarts |= {name: n for name, n in tree["restarts"].items() if name in self.restarts}
        self.pool.load(
            tree["pool"], lambda name: code_of(self.entrants[name].player) if name else code
        )
        self._admit_new_rivals(epoch)

    def _admit_new_rivals(self, epoch: int) -> None:
        for name in self.rivals:
            if self.pool.keys("live", "exploiter", of=name):
                continue
            if name in self.restarts:
                beginning = copy.deepcopy(pack(self.entrants[name].player))
                self.pool.add(Member("exploiter", name, packed=beginning))
            else:
                self.pool.add(Member("live", name))
                self._take_snapshots([name], epoch)

    def before_games(self, host: str) -> None:
        met = ["left"] if host in self.restarts else self.hosts
        self._others = {
            self.pool.live_key(name): self.entrants[name].frozen_policy()
            for name in met
            if name != host and name not in self.restarts
        }
        if self.settings.sampling == "nash" and host not in self.restarts:
            keys = [*self._others, *self.pool.keys("snapshot", "guest")]
            self._equilibrium = dict(zip(keys, nash_weights(self.pool.payoffs(keys)), strict=True))

    def odds(self, host: str) -> dict[int, float]:
        """Return the chance of each opponent in a host's next point, by key."""
        pool, s = self.pool, self.settings
        if host in self.restarts:
            keys = [pool.live_key("left"), *pool.keys("snapshot", of="left")]
            rates = pool.win_rates(host, keys)
            return dict(zip(keys, exploiter_odds(rates[0], rates[1:]).tolist(), strict=True))
        keys = pool.keys("live", "snapshot", "guest")
        if s.sampling == "latest":
            newest = [key for name in self.hosts for key in pool.keys("snapshot", of=name)[-1:]]
            keys = [*self._others, *pool.keys("guest"), *newest]
        odds = np.array([pool.members[key].weight for key in keys])
        if s.sampling == "pfsp":
            odds *= pfsp(pool.win_rates(host, keys), s.uniform_share)
        elif s.sampling == "nash":
            weights = np.array([self._equilibrium.get(key, 0.0) for key in keys])
            odds *= with_even_share(weights, s.uniform_share)
        return dict(zip(keys, (odds / odds.sum()).tolist(), strict=True))

    def lineups(self, host: str, own: Mapping[str, Lineup]) -> tuple[Lineup, Lineup]:
        if host in self.restarts:
            keys = self.pool.keys("snapshot", "retired", of="left")
            policies = {key: self.pool.policies[key] for key in keys}
        else:
            itself = self.live(host, own[host]).policies[0]
            policies = {self.pool.live_key(host): itself, **self.pool.policies}
        return own[host], Lineup(dict(sorted((policies | self._others).items())), self.odds(host))

    def all_policies(self) -> list[Policy]:
        return [*super().all_policies(), *self.pool.policies.values()]

    def sides_of(self, name: str, lineup: Lineup) -> list[int]:
        return [0]

    def is_learning(self, side: int, learning: Collection[str]) -> bool:
        return side == 0 and super().is_learning(side, learning)

    def record(self, host: str, against: dict[int, tuple[float, int]]) -> None:
        self.pool.record(host, against, self.settings.memory)

    def end_epoch(self, epoch: int, playing: Callable[[], set[int]]) -> list[str]:
        done = [name for name in self.restarts if self._has_exploited(name)]
        is_due = epoch % self.settings.every == 0
        regular = [name for name in self.hosts if is_due and name not in self.restarts]
        if regular or done:
            self._take_snapshots([*regular, *done], epoch)
            self.pool.remove_retired(playing())
        for name in done:
            self._restart(name)
        return done

    def _take_snapshots(self, names: list[str], epoch: int) -> None:
        self.pool.take_snapshots({name: self.entrants[name].player for name in names}, epoch)
        for name in names:
            self.pool.retire(name, "left" if name in self.restarts else name, self.settings.size)

    def _has_exploited(self, name: str) -> bool:
        result = self.pool.members[self.pool.live_key(name)].against(self.pool.live_key("left"))
        enough = min(EVIDENCE, self.settings.memory / 2)
        return result.points >= enough and result.win_rate >= EXPLOITED

    def _restart(self, name: str) -> None:
        """Make an exploiter the player that it began as, but with its present settings."""
        member, entrant = self.pool.members[self.pool.live_key(name)], self.entrants[name]
        old, beginning = entrant.player, copy.deepcopy(member.packed)
        assert beginning
        beginning["settings"] = old.settings.model_dump(mode="json")
        code, device = code_of(old, True), self.pool.device
        entrant.player = unpack(beginning, "the exploiter", code, old.assumed_rules, device=device)
        if entrant.learner and entrant.player._flip != old._flip:
            entrant.learner.add_sign_input()
        member.results = {}
        self.restarts[name] += 1

    def metrics(self) -> dict[str, float]:
        rates = self.pool.win_rates("left", self.pool.keys("snapshot", "guest"))
        restarts = {f"{name}_restarts": count for name, count in self.restarts.items()}
        return {"pool_size": len(rates), "pool_worst_win_rate": float(rates.min()), **restarts}

    def to_tree(self) -> Tree:
        return {
            "kind": "league",
            "settings": dict(self.settings),
            "guests": self.spec.guests,
            "restarts": self.restarts,
            "pool": self.pool.to_tree(),
        }
