"""The results of finished points."""

from dataclasses import dataclass

import numpy as np

from . import kernels as k
from .rules import Rules

CREDITED_RETURNS = 4


@dataclass(frozen=True)
class Points:
    """Finished points, in the order in which they ended. Every array is [points]."""

    log: np.ndarray

    def __len__(self) -> int:
        return len(self.log)

    @property
    def games(self) -> np.ndarray:
        return self.log[:, k.GAME]

    @property
    def frames(self) -> np.ndarray:
        return self.log[:, k.AGE]

    def won(self, side: int) -> np.ndarray:
        return self.log[:, k.STATUS] == k.LEFT_WON + side

    @property
    def drawn(self) -> np.ndarray:
        return self.log[:, k.STATUS] == k.DRAWN

    def score(self, side: int) -> np.ndarray:
        """Return 1 for each win, ½ for each draw and 0 for each loss."""
        return 0.5 + 0.5 * self.won(side) - 0.5 * self.won(1 - side)

    def hits(self, side: int) -> np.ndarray:
        return self.log[:, k.HITS + side]

    def owners(self, side: int) -> np.ndarray:
        return self.log[:, k.OWNER + side]

    def members(self, side: int) -> np.ndarray:
        return self.log[:, k.MEMBER + side]

    def rewards(self, side: int, rules: Rules) -> np.ndarray:
        win, loss, hit = rules.rewards(side)
        return win * self.won(side) + loss * self.won(1 - side) + hit * self.hits(side)

    def shaped_rewards(self, side: int, rules: Rules, shaping: float) -> np.ndarray:
        """Return the rewards, with a lost point made less bad by its first few returns.

        Those make up for at most `shaping` of half the gap to a win. Later returns, and those in a
        point that is won or drawn, earn nothing, so a long rally does not pay.
        """
        win, loss, _ = rules.rewards(side)
        import os

        N, W, M = (float(os.environ.get(n, d)) for n, d in (("CR", 4), ("MW", 1), ("MS", 128)))
        near = W * np.maximum(1 - (self.log[:, k.MISS] - 24) / M, 0)
        progress = (np.minimum(self.hits(side), N) + near) / (N + W)
        return self.rewards(side, rules) + shaping * (win - loss) / 2 * progress * self.won(
            1 - side
        )
