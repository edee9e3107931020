"""Writing down one side's decisions, and handing them over as experience."""

from collections.abc import Callable
from itertools import takewhile

import numpy as np

from ..players.experience import PER_DECISION, Experience, flat
from ..pong_env import kernels as k
from ..pong_env.court import Court
from ..utils.state import Stateful

Observe = Callable[[np.ndarray], np.ndarray]


class Recorder(Stateful):
    """A row is one decision of every game. It is open from the decision to its last frame."""

    rebuilt = ("court", "side")

    def __init__(self, court: Court, side: int) -> None:
        self.court, self.side = court, side
        self.clear()

    def clear(self) -> None:
        self.is_open = False
        self._start_rollout()
        # Decisions of points that are still being played, by field, and the game of each.
        self.unfinished: dict[str, np.ndarray] = {}

    def _start_rollout(self) -> None:
        self.seen: list[tuple[int, np.ndarray, np.ndarray]] = []  # row, games, observations
        self.counts: list[np.ndarray] = []
        self.rewards: list[np.ndarray] = []
        self.chances: list[np.ndarray] = []
        self.tickets: list[np.ndarray] = []
        self.finals: list[np.ndarray] = []

    def open(self) -> None:
        self.is_open = True
        self.court.state[k.REWARD + self.side] = 0

    def decided(self, games: np.ndarray, obs: np.ndarray) -> None:
        self.seen.append((len(self.rewards), games, obs))

    def close(self, observe: Observe) -> None:
        """A game whose point has ended is not served again before this, so it shows its end."""
        court, row = self.court, len(self.rewards)
        self.is_open = False
        wanted = k.STATUS, k.ACTION + self.side, k.OWNER + self.side, k.OWNER + 1 - self.side
        self.counts.append(court.counts.take(wanted, axis=0))
        self.rewards.append(court.state[k.REWARD + self.side].copy())
        self.chances.append(court.state[k.CHANCE + self.side].copy())
        self.tickets.append(court.keys[k.TICKET].copy())
        if len(drawn := np.flatnonzero(court.counts[k.STATUS] == k.DRAWN)):
            this_row = takewhile(lambda seen: seen[0] == row, reversed(self.seen))
            playing = [games for _, games, _ in this_row]
            if playing and len(drawn := np.intersect1d(drawn, np.concatenate(playing))):
                self.finals.append(observe(drawn))

    def cut(self, observe: Observe) -> Experience | None:
        """Everything since the last cut, as [time, games]. None if nobody decided."""
        if not self.seen:
            self._start_rollout()
            return None
        shape, example = (len(self.rewards), self.court.games), self.seen[0][2]
        full = sum(len(games) for _, games, _ in self.seen) == shape[0] * shape[1]
        obs = (np.empty if full else np.zeros)((*shape, *example.shape[1:]), example.dtype)
        live = np.zeros(shape, np.bool_)
        for row, games, seen in self.seen:
            at = slice(None) if len(games) == shape[1] else games
            obs[row, at], live[row, at] = seen, True
        counts = np.stack(self.counts, axis=1)
        status, actions, owners, opponents = counts if full else counts * live
        terminated, truncated = k.end_flags(status.reshape(-1))
        experience = Experience(
            obs=obs,
            actions=actions.astype(np.int64),
            rewards=np.array(self.rewards),
            terminated=terminated.reshape(shape),
            truncated=truncated.reshape(shape),
            won=status == k.LEFT_WON + self.side,
            live=live,
            chances=np.array(self.chances),
            owners=owners,
            opponents=opponents,
            tickets=np.array(self.tickets),
            last_obs=observe(np.arange(shape[1])),
            final_obs=np.concatenate([example[:0], *self.finals]),
        )
        self._start_rollout()
        return experience

    def cut_points(self, observe: Observe) -> Experience | None:
        """The points that have ended since the last cut, whole, game by game."""
        if (new := self.cut(observe)) is None:
            return None
        rows = np.flatnonzero(new.live)
        fields = {name: flat(getattr(new, name)) for name in PER_DECISION}
        if len(rows) < new.live.size:
            fields = {name: array.take(rows, axis=0) for name, array in fields.items()}
        fields["games"] = rows % self.court.games
        if self.unfinished:
            fields = {
                name: np.concatenate([self.unfinished[name], fields[name]]) for name in fields
            }
        games, places = fields["games"], np.arange(len(fields["games"]))
        ends = np.flatnonzero(fields["terminated"] | fields["truncated"])
        last_end = np.full(self.court.games, -1)
        np.maximum.at(last_end, games[ends], ends)
        is_whole = places <= last_end[games]
        rest, whole = places[~is_whole], places[is_whole]
        self.unfinished = {name: array.take(rest, axis=0) for name, array in fields.items()}
        if not len(whole):
            return None
        small = games[whole].astype(np.min_scalar_type(self.court.games))  # sorts by radix
        order = whole[np.argsort(small, kind="stable")]
        return Experience(
            **{name: fields[name].take(order, axis=0)[:, None] for name in PER_DECISION},
            last_obs=np.zeros_like(new.last_obs[:1]),
            final_obs=new.final_obs[np.argsort(games[fields["truncated"]], kind="stable")],
        )
