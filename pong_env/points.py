"""The results of finished points."""

from dataclasses import dataclass

import numpy as np

from . import layout as at
from .rules import Rules


@dataclass(frozen=True)
class Points:
    """Finished points, in the order in which they ended. Every array is [points]."""

    log: np.ndarray

    def __len__(self) -> int:
        return len(self.log)

    @property
    def games(self) -> np.ndarray:
        return self.log[:, at.GAME]

    @property
    def frames(self) -> np.ndarray:
        return self.log[:, at.AGE]

    @property
    def missed_by(self) -> np.ndarray:
        """The whole pixels between the ball and the loser's reach."""
        return self.log[:, at.MISS]

    def won(self, side: int) -> np.ndarray:
        return self.log[:, at.STATUS] == at.LEFT_WON + side

    @property
    def drawn(self) -> np.ndarray:
        return self.log[:, at.STATUS] == at.DRAWN

    def score(self, side: int) -> np.ndarray:
        """Return 1 for each win, ½ for each draw and 0 for each loss."""
        return 0.5 + 0.5 * self.won(side) - 0.5 * self.won(1 - side)

    def hits(self, side: int) -> np.ndarray:
        return self.log[:, at.HITS + side]

    def owners(self, side: int) -> np.ndarray:
        return self.log[:, at.OWNER + side]

    def members(self, side: int) -> np.ndarray:
        return self.log[:, at.MEMBER + side]

    def bonus(self, side: int) -> np.ndarray:
        """Return what a variant's code has added to the rewards."""
        return self.log[:, at.LOGGED_BONUS + side].view(np.float32)

    @property
    def variant_paid(self) -> bool:
        return bool(self.bonus(0).any() or self.bonus(1).any())

    def rewards(self, side: int, rules: Rules) -> np.ndarray:
        win, loss, hit = rules.rewards(side)
        ending = win * self.won(side) + loss * self.won(1 - side)
        return ending + hit * self.hits(side) + self.bonus(side)
