"""Matches between two players, and the ladder that measures a learner's strength."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..players.core.lineup import Lineup
from ..players.core.policy import Policy
from ..players.human import Human
from ..players.store.labels import tell_apart
from ..players.store.loading import Entrant, load_entrant
from ..players.store.named_code import Code
from ..players.store.player_spec import PlayerLike, PlayerSpec
from ..pong_env.court import Court
from ..pong_env.points import Points
from ..pong_env.rules import SIDES, Rules, RulesLike
from ..pong_env.scores import WINS, Score, default_score
from ..pong_env.variants.saved import agreed_rules
from ..utils.aids import Aids, aids_json, in_words
from ..utils.errors import UserError
from ..utils.files.text_tables import ShownAsTables, TextTable
from ..utils.machine.resources import one_thread
from ..utils.notes import note
from ..utils.seeds import derive
from ..utils.statistics.intervals import wilson
from ..utils.user_code.files import blaming_user_files
from .loop import Loop, period_of
from .traces import points_by_side

LADDER = ("random", "tracker", "predictor", "planner")
LADDER_COLUMNS = ("strength", *(f"vs_{rung}" for rung in LADDER))
MAX_POINTS, MOST_GAMES = 10**8, 2048


@dataclass(frozen=True, repr=False)
class MatchResult(ShownAsTables):
    """The result of a match, from the first player's view."""

    wins: int  # the points that the first player won
    losses: int  # the points that it lost
    draws: int  # the points that reached the frame limit
    frames: int
    rules: Rules
    reward: float  # the first player's reward for each point, on average
    returns: float  # its returns of the ball for each point, on average
    variant_paid: bool = False  # whether a variant's code added to either player's rewards
    labels: tuple[str, str] = dataclasses.field(default=("first", "second"), compare=False)
    aids: dict[str, Aids] = dataclasses.field(default_factory=dict, compare=False)  # first, second

    def between(self, first: Entrant, second: Entrant) -> "MatchResult":
        """Return the result with its players' labels and aids."""
        aids = {"first": first.aids, "second": second.aids}
        return dataclasses.replace(self, labels=(first.label, second.label), aids=aids)

    @property
    def points(self) -> int:
        """The points that were played."""
        return self.wins + self.losses + self.draws

    @property
    def win_rate(self) -> float:
        """The share of the points that the first player won. A draw is not a win."""
        return self.wins / self.points

    @property
    def interval(self) -> tuple[float, float]:
        """The win rate's 95% Wilson interval."""
        return wilson(self.wins, self.points)

    @property
    def scores(self) -> dict[str, float]:
        """Each score by its name."""
        return {"wins": self.win_rate, "reward": self.reward, "returns": self.returns}

    @property
    def scored_by(self) -> Score:
        """What its game is for."""
        return default_score(self.rules, (0, 1), self.variant_paid)

    def in_words(self, first: str, second: str) -> list[str]:
        """Return a sentence on wins and one on rewards. The one that the game is for is first."""
        interval = "95% interval {:.1%} to {:.1%}".format(*self.interval)
        sentences = [
            f"{first} won {self.win_rate:.1%} against {second} ({interval}).",
            f"{first} had a reward of {self.reward:.4g} and {self.returns:.4g} returns a point.",
        ]
        return sentences if self.scored_by is WINS else sentences[::-1]

    def tables(self) -> list[TextTable]:
        counts = {name: f"{getattr(self, name):,}" for name in ("wins", "losses", "draws")}
        caption = " ".join(self.in_words(*self.labels))
        return [TextTable.of(caption, [{"player": self.labels[0]} | counts])]

    def as_json(self) -> dict[str, Any]:
        names = "wins", "losses", "draws", "points", "win_rate", "interval", "labels"
        return {name: getattr(self, name) for name in (*names, "reward", "returns")} | {
            "scored_by": self.scored_by.name,
            "frames_per_point": self.frames / self.points,
            "rules": self.rules.model_dump(),
            **aids_json(self.aids),
        }


def check_points(points: int) -> None:
    if not isinstance(points, int) or not 1 <= points <= MAX_POINTS:
        raise UserError(f"points should be a whole number from 1 to {MAX_POINTS:,}, not {points}.")


def games_that_fit(policies: Sequence[Policy]) -> int:
    """Return how many games can be played at once with 64 MB of observations."""
    return 2**26 // max(policy.view.layout().nbytes for policy in policies)


def play_points(left: Policy, right: Policy, points: int, seed: int, rules: Rules) -> Points:
    """Start exactly `points` points and play each to its end, so that long ones count too."""
    games, logs = min(points, MOST_GAMES, games_that_fit([left, right])), []
    serves = points // games + (np.arange(games) < points % games)
    at_once = min(policy.most_games or games for policy in (left, right))
    for first in range(0, games, at_once):
        court = Court(min(at_once, games - first), seed, rules, first)
        court.limit_serves(serves[first : first + at_once])
        Loop.between(court, left, right).run()
        logs.append(court.take_points().log)
    return Points(np.concatenate(logs))


def play_match(
    first: Policy,
    second: Policy,
    points: int,
    seed: int,
    rules: Rules,
    home: int | None = None,
    paid_as: int | None = None,
) -> MatchResult:
    """Play half of the points on each side or, with `home`, all with the first on that side.

    With `paid_as`, the first player has that side's rewards wherever it stands.
    """
    wins = losses = frames = returns = 0
    reward, variant_paid = 0.0, False
    for side, count in enumerate(points_by_side(points, home)):
        left, right = (second, first) if side else (first, second)
        own_rules = rules.seen_from(paid_as not in (None, side))
        for start in range(0, count, 10**6):  # playing in batches bounds the log of points
            stream = derive(seed, "match", side, start)
            played = play_points(left, right, min(count - start, 10**6), stream, rules)
            wins += int(played.won(side).sum())
            losses += int(played.won(1 - side).sum())
            frames += int(played.frames.sum())
            returns += int(played.hits(side).sum())
            reward += float(played.rewards(side, own_rules).sum())
            variant_paid |= played.variant_paid
    ends = wins, losses, points - wins - losses
    return MatchResult(*ends, frames, rules, reward / points, returns / points, variant_paid)


def contestants(
    specs: Sequence[PlayerLike | PlayerSpec],
    rules: RulesLike,
    seed: int,
    code: Code = (),
    humans: bool = False,
) -> tuple[list[Entrant], Rules]:
    """Load the players, and choose the rules: those given, or else their recorded physics."""
    given = None if rules is None else Rules.of(rules)
    entrants = [
        load_entrant(spec, seed=derive(seed, "player", i), code=code, assumed=given and (given, 0))
        for i, spec in enumerate(specs)
    ]
    refuse_humans([] if humans else entrants)
    tell_apart(entrants, SIDES if len(entrants) == 2 else ())
    agreed = given or agreed_rules(entrant.rules.physics() for entrant in entrants if entrant.rules)
    for entrant in entrants:
        entrant.enter_match(agreed, entrant.label)
    for sentence in in_words({one.options.label or one.kind: one.aids for one in entrants}):
        note(sentence)
    return entrants, agreed


def saved_rewards(entrants: Sequence[Entrant], physics: Rules) -> tuple[Rules, int | None]:
    """Return the rules of the first of two players that is saved, with their rewards.

    Also return the side whose rewards are the first player's own, if either is saved.
    """
    for place, entrant in enumerate(entrants):
        if entrant.rules and entrant.spec.trained_in:
            return entrant.rules, entrant.spec.trained_in[1] ^ place
    return physics, None


def refuse_humans(entrants: Sequence[Entrant]) -> None:
    if any(isinstance(entrant.player, Human) for entrant in entrants):
        raise UserError("A human needs a window. Try `pongbox play` or `pongbox watch`.")


@blaming_user_files()
def match(
    first: PlayerLike,
    second: PlayerLike,
    *,
    points: int = 2000,
    seed: int = 0,
    rules: RulesLike = None,
    code: Code = (),
) -> MatchResult:
    """Play two specs or players against each other. Neither is changed."""
    check_points(points)
    entrants, agreed = contestants([first, second], rules, seed, code)
    own, other = entrants
    # The two players of one run are no strangers, so they stay on the sides that they trained on.
    are_partners = own.file and other.file and own.file.parent == other.file.parent
    home = own.home_side(agreed)
    if not are_partners or home == other.home_side(agreed):
        home = None
    agreed, paid_as = saved_rewards(entrants, agreed) if rules is None else (agreed, None)
    with one_thread():
        result = play_match(own.policy(), other.policy(), points, seed, agreed, home, paid_as)
    return result.between(own, other)


def _one_point_each(
    policies: tuple[Sequence[Policy], Sequence[Policy]], owners: np.ndarray, seed: int, rules: Rules
) -> Points:
    """Play many pairings at once. `owners`, int [2, games], picks each game's two policies."""
    everyone, logs = [*policies[0], *policies[1]], []
    size = min(games_that_fit(everyone), 2**16)
    for first in range(0, owners.shape[1], size):
        batch = owners[:, first : first + size]
        court = Court(batch.shape[1], seed, rules, first)
        loop = Loop(court, period_of(everyone))
        loop.seat(*(Lineup(dict(enumerate(side))) for side in policies))
        court.owners[:] = batch
        court.limit_serves(1)
        loop.run()
        logs.append(court.take_points().log)
    return Points(np.concatenate(logs))


def round_robin(
    policies: Sequence[Policy], points: int, rules: Rules, homes: Sequence[int | None]
) -> np.ndarray:
    """Play a small, even number of points for each pair, all at once. Return `wins[i, j]`.

    A player stays on its side in `homes`, unless that is None or its opponent's too.
    """
    owners = np.array(np.nonzero(1 - np.eye(len(policies)))).repeat(points // 2, axis=1)
    left, right = np.array([0.5 if home is None else home for home in homes])[owners]
    owners = np.where(left > right, owners[::-1], owners)
    played = _one_point_each((policies, policies), owners, 0, rules)
    wins = np.zeros((len(policies), len(policies)))
    for side in (0, 1):
        np.add.at(wins, (played.owners(side), played.owners(1 - side)), played.won(side))
    return wins


def climb_ladder(
    policy: Policy, side: int, points: int, seed: int, rules: Rules
) -> dict[str, float]:
    """Return the win rate against each scripted player, and their mean as `strength`.

    Return nothing if a variant paid in those points, since winning is then not what it is for.
    """
    rungs = [load_entrant(name).policy() for name in LADDER]
    owners = np.zeros((2, points * len(rungs)), np.int32)
    owners[1 - side] = np.arange(len(rungs)).repeat(points)
    policies = (rungs, [policy]) if side else ([policy], rungs)
    played = _one_point_each(policies, owners, derive(seed, "ladder"), rules)
    if played.variant_paid:
        return {}
    rates = np.bincount(played.owners(1 - side), played.won(side)) / points
    against = {f"vs_{name}": float(rate) for name, rate in zip(LADDER, rates, strict=True)}
    return {"strength": float(rates.mean())} | against


def game_score(player: Entrant, rules: Rules, has_own_rewards: bool = True) -> Score:
    """Return what a player's game is for. Some points show whether a user's variant pays."""
    rules, side = saved_rewards([player], rules) if has_own_rewards else (rules, None)
    pays = rules.has_own_variant and not climb_ladder(player.policy(), side or 0, 32, 0, rules)
    return default_score(rules, [side or 0], pays)
