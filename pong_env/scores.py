"""What a game is for: winning it, earning its reward, or keeping the ball in play."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..utils.statistics.intervals import AMOUNT, NUMBER, RATE, Scale
from .rules import Rules

ScoreName = Literal["wins", "reward", "returns"]


class Score(NamedTuple):
    """What players are ranked by."""

    name: ScoreName
    words: str
    column: str  # of metrics.csv, where it follows a player's name
    scale: Scale


WINS = Score("wins", "win rate", "win_rate", RATE)
REWARD = Score("reward", "reward for each point", "return", NUMBER)
RETURNS = Score("returns", "returns for each point", "rally_length", AMOUNT)
SCORES = {score.name: score for score in (WINS, REWARD, RETURNS)}


def default_score(rules: Rules, sides: Iterable[int], variant_paid: bool = False) -> Score:
    """Return wins, unless winning pays one of these sides no more than losing or a variant paid."""
    pays_to_win = all(win > loss for win, loss, _ in map(rules.rewards, sides))
    return WINS if pays_to_win and not variant_paid else REWARD
