"""One side of a batch of games: who owns which, and asking them for actions."""

import numpy as np

from ..players.policy import Lineup, Policy, Turn
from ..pong_env import kernels as k
from ..pong_env.court import Court, Points, checked_actions
from ..pong_env.view import Eyes
from ..utils.state import Stateful
from .recorder import Recorder


class Seat(Stateful):
    rebuilt = ("court", "side", "total_games", "lineup", "deciders", "scripts", "_draw")

    def __init__(self, court: Court, side: int) -> None:
        self.court, self.side = court, side
        self.total_games = court.games  # over all shards, which share a population's fixtures
        self.eyes, self.recorder = Eyes(side), Recorder(court, side)
        self.lineup = Lineup({})
        self.deciders: list[tuple[int, Policy]] = []
        self.scripts: list[tuple[int, int, int, int]] = []
        self._draw: tuple[np.ndarray, np.ndarray] | None = None
        # For a population: the generation, each game's next fixture, and the members' scores.
        self.generation: int | None = None
        self.next_fixture = np.zeros(0, np.int64)
        self.scores = np.zeros((2, 0))

    def take(self, lineup: Lineup) -> None:
        if lineup is self.lineup:
            return
        self.lineup, self._draw = lineup, None
        policies = lineup.policies.items()
        self.deciders = [(key, policy) for key, policy in policies if policy.script is None]
        self.scripts = [
            (self.side, key, policy.script, policy.frameskip)
            for key, policy in policies
            if policy.script is not None
        ]
        if lineup.odds:
            bounds = np.cumsum(list(lineup.odds.values()))
            self._draw = np.array(list(lineup.odds)), bounds / bounds[-1]
        elif len(lineup.policies) == 1:  # as when a two-memory player stops learning mid-point
            self.court.counts[k.OWNER + self.side] = next(iter(lineup.policies))
        if lineup.record == "nothing":
            self.recorder.clear()
        if lineup.fixtures and lineup.fixtures.seed != self.generation:
            self.generation = lineup.fixtures.seed
            self.next_fixture = self.court.first + np.arange(self.court.games)
            self.scores = np.zeros((2, lineup.fixtures.members))

    def fixtures_left(self) -> np.ndarray | None:
        """How many of this generation's points each game has yet to start. None is no limit."""
        fixtures = self.lineup.fixtures
        if fixtures is None or fixtures.trials is None:
            return None
        unplayed = fixtures.members * fixtures.trials - self.next_fixture
        return np.maximum(-(-unplayed // self.total_games), 0)

    def deal_members(self, games: np.ndarray) -> None:
        """Give each new point its fixture: a member, and the serve that all members meet."""
        if self.generation is None:
            return
        members = self.court.counts[k.MEMBER + self.side]
        members[games] = -1
        if (fixtures := self.lineup.fixtures) is None or self.lineup.resting:
            return
        if fixtures.trials is not None:
            games = games[self.next_fixture[games] < fixtures.members * fixtures.trials]
        numbers = self.next_fixture[games]
        self.next_fixture[games] = numbers + self.total_games
        members[games] = fixtures.member(numbers)
        self.court.use_serves(games, fixtures.ticket(numbers))

    def deal_owners(self, games: np.ndarray) -> None:
        """The draw follows from the serve, so members on one serve also meet one opponent."""
        if self._draw is not None:
            keys, bounds = self._draw
            draws = k.uniforms(self.court.keys[k.TICKET][games], 4 + self.side)
            self.court.counts[k.OWNER + self.side][games] = keys[
                bounds.searchsorted(draws, "right")
            ]

    def score(self, points: Points) -> None:
        if self.generation is not None:
            members, size = points.members(self.side), self.scores.shape[1]
            rewards = points.rewards(self.side, self.court.rules)[members >= 0]
            self.scores[0] += np.bincount(members[members >= 0], rewards, size)
            self.scores[1] += np.bincount(members[members >= 0], minlength=size)

    def decide(self, tick: int) -> None:
        court, side, recording = self.court, self.side, self.lineup.record != "nothing"
        if recording:
            if tick % self.deciders[0][1].frameskip:
                return
            self.recorder.open()
        for key, policy in self.deciders:
            games = k.due(court.counts, side, key, policy.frameskip)
            if not len(games):
                continue
            obs = self.eyes.observe(court, policy.view, games)
            actions = policy.decide(obs, Turn(court, side, games))
            actions = checked_actions(actions, len(games), type(policy).__name__ + "'s")
            court.counts[k.ACTION + side][games] = actions
            court.tally[k.DECISIONS + side] += len(games)
            if recording:
                self.recorder.decided(games, obs)

    def settle(self, tick: int) -> None:
        """Close the recorded decisions whose frames are over."""
        if self.recorder.is_open and tick % self.deciders[0][1].frameskip == 0:
            self.recorder.close(self.observe)

    def observe(self, games: np.ndarray) -> np.ndarray:
        """What the recorded player sees. All its policies share one view."""
        return self.eyes.observe(self.court, self.deciders[0][1].view, games)
