"""A league's settings, and the ways to draw opponents from its pool."""

from typing import Literal

import numpy as np
from pydantic import Field

from ...utils.settings import Settings

FAR_BEHIND = 0.2  # an exploiter that scores less also meets older snapshots


class LeagueSettings(Settings):
    sampling: Literal["pfsp", "nash", "uniform", "latest"] = Field(
        "pfsp", description="how opponents are drawn; pfsp favours those that the learner loses to"
    )
    size: int = Field(8, ge=1, le=256, description="most snapshots of each learner in the pool")
    every: int = Field(5, ge=1, description="epochs between snapshots")
    uniform_share: float = Field(
        0.1, ge=0, le=1, description="share of pfsp's or nash's draws made evenly"
    )
    memory: float = Field(2000, ge=1, description="points over which old results fade")

    def unused(self) -> dict[str, str]:
        is_used = self.sampling in ("pfsp", "nash")
        return {} if is_used else {"uniform_share": "without sampling=pfsp or nash"}


def with_even_share(odds: np.ndarray, uniform_share: float) -> np.ndarray:
    """Mix an even share into the odds, which keeps every opponent's results up to date."""
    even = np.full(len(odds), 1 / len(odds))
    return (1 - uniform_share) * odds / odds.sum() + uniform_share * even if odds.any() else even


def pfsp(win_rates: np.ndarray, uniform_share: float) -> np.ndarray:
    """Return the odds of prioritised fictitious self-play: (1 − win rate)², plus an even share."""
    return with_even_share((1 - win_rates) ** 2, uniform_share)


def exploiter_odds(against_live: float, against_snapshots: np.ndarray) -> np.ndarray:
    """Return an exploiter's odds of meeting the live learner, and then each snapshot.

    An exploiter that is far behind plays half of its points against snapshots. It prefers those at
    its own level, by x(1 − x) of its win rate x.
    """
    if against_live >= FAR_BEHIND:
        return np.append(1.0, np.zeros(len(against_snapshots)))
    return np.append(1.0, with_even_share(against_snapshots * (1 - against_snapshots), 0)) / 2
