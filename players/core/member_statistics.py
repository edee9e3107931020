"""Plain statistics of each member's play in one generation."""

import numpy as np

from ...pong_env.court import Court
from ...pong_env.points import Points
from ...utils.machine.jit import kernel

WIDE_MISS = 128  # pixels. A wider miss counts as this wide.
# The rows of the sums. Saves hold them in this order.
REWARD, POINTS, SLOPES, OUTGOING, INCOMING, CHOICES = 0, 1, 2, 3, 4, 5
WINS, MISSES, MISSED_BY, RETURNS, FRAMES, ROWS = 8, 9, 10, 11, 12, 13


class Statistics:
    """How each member played. Every array is float64, with an entry for each member."""

    def __init__(self, sums: np.ndarray) -> None:
        self.sums = sums  # [ROWS, members]

    @classmethod
    def of_nothing(cls, members: int) -> "Statistics":
        return cls(np.zeros((ROWS, members)))

    @property
    def points(self) -> np.ndarray:
        """The points that it finished."""
        return self.sums[POINTS]

    @property
    def reward(self) -> np.ndarray:
        """Its total reward in those."""
        return self.sums[REWARD]

    @property
    def wins(self) -> np.ndarray:
        """The points that it won."""
        return self.sums[WINS]

    @property
    def misses(self) -> np.ndarray:
        """The points that it lost."""
        return self.sums[MISSES]

    @property
    def miss_distance(self) -> np.ndarray:
        """The mean pixels by which it missed in those, each up to 128."""
        return self.sums[MISSED_BY] / np.maximum(self.misses, 1)

    @property
    def returns(self) -> np.ndarray:
        """The balls that it returned in its points."""
        return self.sums[RETURNS]

    @property
    def frames(self) -> np.ndarray:
        """The frames that its points lasted."""
        return self.sums[FRAMES]

    @property
    def slope(self) -> np.ndarray:
        """The mean |vy / vx| of its returns, over the decisions while they flew."""
        return self.sums[SLOPES] / np.maximum(self.sums[OUTGOING], 1)

    @property
    def action_shares(self) -> np.ndarray:
        """[members, 3]: how often its network chose stay, up and down, before any up-down flip."""
        counts = self.sums[CHOICES : CHOICES + 3]
        return (counts / np.maximum(counts.sum(axis=0), 1)).T

    def add_points(self, points: Points, side: int) -> None:
        lost = points.won(1 - side)
        self.add(
            points.members(side),
            {
                WINS: points.won(side),
                MISSES: lost,
                MISSED_BY: points.missed_by.clip(0, WIDE_MISS) * lost,
                RETURNS: points.hits(side),
                FRAMES: points.frames,
            },
        )

    def add_rewards(self, members: np.ndarray, rewards: np.ndarray) -> None:
        """Count some finished points, each with its total reward."""
        self.add(members, {REWARD: rewards, POINTS: np.ones(len(members))})

    def add(self, members: np.ndarray, amounts: dict[int, np.ndarray]) -> None:
        """Add to some rows. A member of -1 is none."""
        counted = members >= 0
        for row, amount in amounts.items():
            self.sums[row] += np.bincount(members[counted], amount[counted], self.sums.shape[1])

    def add_decisions(
        self, court: Court, side: int, games: np.ndarray, choices: np.ndarray
    ) -> None:
        members, hits = court.members[side], court.hits[side]
        _add_decisions(self.sums, court.ball, hits, members, side, games, choices)


@kernel
def _add_decisions(
    sums: np.ndarray,
    ball: np.ndarray,
    hits: np.ndarray,
    members: np.ndarray,
    side: int,
    games: np.ndarray,
    choices: np.ndarray,
) -> None:
    for i, game in enumerate(games):
        vx, vy, member = ball[2, game], ball[3, game], members[game]
        if member < 0:
            continue
        sums[CHOICES + choices[i], member] += 1
        if (vx < 0) != side:
            sums[INCOMING, member] += 1
        elif hits[game] and vx:
            sums[SLOPES, member] += abs(vy / vx)
            sums[OUTGOING, member] += 1
