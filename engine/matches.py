"""Matches between two players, and the ladder that measures a learner's strength."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..players.core.lineup import Lineup
from ..players.core.plain_act import OutOfOrder
from ..players.core.policy import MatchPolicy, OrderedPolicy, Policy
from ..players.human import Human
from ..players.store.labels import tell_apart
from ..players.store.loading import Entrant, load_entrant
from ..players.store.named_code import Code
from ..players.store.player_spec import PlayerLike, PlayerSpec
from ..pong_env.court import Court
from ..pong_env.points import Points
from ..pong_env.rules import SIDES, Rules, RulesLike, one_of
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

    wins: int
    losses: int
    draws: int
    frames: int
    rules: Rules
    reward: float  # for each point, on average
    returns: float  # of the ball, for each point
    variant_paid: bool = False  # whether a variant's code added to either player's rewards
    labels: tuple[str, str] = dataclasses.field(default=("first", "second"), compare=False)
    aids: dict[str, Aids] = dataclasses.field(default_factory=dict, compare=False)  # first, second

    def between(self, first: Entrant, second: Entrant) -> "MatchResult":
        """Return the result with its players' labels and aids."""
        aids = {"first": first.aids, "second": second.aids}
        return dataclasses.replace(self, labels=(first.label, second.label), aids=aids)

    @property
    def points(self) -> int:
        return self.wins + self.losses + self.draws

    @property
    def win_rate(self) -> float:
        return self.wins / self.points

    @property
    def interval(self) -> tuple[float, float]:
        """The win rate's 95% Wilson interval."""
        return wilson(self.wins, self.points)

    @property
    def scores(self) -> dict[str, float]:
        """Each score by its name."""
        return {"wins": self.win_rate, "reward": self.reward, "returns": self.returns}

    def tables(self) -> list[TextTable]:
        (first, second), (low, high) = self.labels, self.interval
        caption = f"{first} won {self.win_rate:.1%} of {self.points:,} points against {second}."
        header = ["player", "win rate", "95% interval", "wins", "losses", "draws"]
        counts = [f"{count:,}" for count in (self.wins, self.losses, self.draws)]
        row = [first, f"{self.win_rate:.1%}", f"{low:.1%} to {high:.1%}", *counts]
        return [TextTable(caption, header, [row])]

    def as_json(self) -> dict[str, Any]:
        names = "wins", "losses", "draws", "points", "win_rate", "interval", "labels"
        return {name: getattr(self, name) for name in names} | {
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


def play_points(
    left: Policy, right: Policy, points: int, seed: int, rules: Rules, in_order: bool = False
) -> Points:
    """Start exactly `points` points and play each to its end, so that long ones count too.

    The points are the same `in_order`, when one game plays all of its own before the next starts.
    """
    games, logs = min(points, MOST_GAMES, games_that_fit([left, right])), []
    serves = points // games + (np.arange(games) < points % games)
    keepers = [one for one in (left, right) if isinstance(one, MatchPolicy)]
    most = min((one.most_points // int(serves[0]) for one in keepers), default=games)
    for first in range(0, games, at_once := 1 if in_order else max(most, 1)):
        court = Court(min(at_once, games - first), seed, rules, first)
        court.limit_serves(serves[first : first + at_once])
        Loop.between(court, left, right).run()
        logs.append(court.take_points().log)
        for policy in keepers:
            policy.confirm()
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
    while True:
        pair = first, second
        in_order = any(isinstance(one, OrderedPolicy) and one.needs_order for one in pair)
        with contextlib.suppress(OutOfOrder), contextlib.ExitStack() as stack:
            own, other = (
                stack.enter_context(one.in_match(in_order))
                if isinstance(one, OrderedPolicy)
                else one
                for one in pair
            )
            return _play_sides(own, other, points, seed, rules, home, paid_as, in_order)


def _play_sides(
    first: Policy,
    second: Policy,
    points: int,
    seed: int,
    rules: Rules,
    home: int | None,
    paid_as: int | None,
    in_order: bool,
) -> MatchResult:
    wins = losses = frames = returns = 0
    reward, variant_paid = 0.0, False
    for side, count in enumerate(points_by_side(points, home)):
        left, right = (second, first) if side else (first, second)
        own_rules = rules.seen_from(paid_as not in (None, side))
        for start in range(0, count, 10**6):  # playing in batches bounds the log of points
            stream = derive(seed, "match", side, start)
            played = play_points(left, right, min(count - start, 10**6), stream, rules, in_order)
            wins += int(played.won(side).sum())
            losses += int(played.won(1 - side).sum())
            frames += int(played.frames.sum())
            returns += int(played.hits(side).sum())
            reward += float(played.rewards(side, own_rules).sum())
            variant_paid |= bool(played.bonus(0).any() or played.bonus(1).any())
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
    agreed = given or one_of(entrant.rules.physics() for entrant in entrants if entrant.rules)
    for entrant in entrants:
        entrant.enter_match(agreed, entrant.label)
    for sentence in in_words({one.options.label or one.kind: one.aids for one in entrants}):
        note(sentence)
    return entrants, agreed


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
    with one_thread():
        result = play_match(own.policy(), other.policy(), points, seed, agreed, home)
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
    """Return the win rate against each scripted player, and their mean as `strength`."""
    rungs = [load_entrant(name).policy() for name in LADDER]
    owners = np.zeros((2, points * len(rungs)), np.int32)
    owners[1 - side] = np.arange(len(rungs)).repeat(points)
    policies = (rungs, [policy]) if side else ([policy], rungs)
    played = _one_point_each(policies, owners, derive(seed, "ladder"), rules)
    rates = np.bincount(played.owners(1 - side), played.won(side)) / points
    against = {f"vs_{name}": float(rate) for name, rate in zip(LADDER, rates, strict=True)}
    return {"strength": float(rates.mean())} | against
