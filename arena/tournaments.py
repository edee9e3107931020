"""Round robins."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.matches import contestants, foresight_json, play_match, wilson
from ..engine.parallel.jobs import run_jobs
from ..players.core.function_player import FunctionPlayer
from ..players.core.player import Player
from ..players.store.checkpoint import pack
from ..players.store.loading import Entrant, PlayerLike
from ..players.store.run_specs import epochs_of, is_saved_folder, learners_of
from ..players.store.saved_files import is_epoch
from ..players.store.specs import Spec
from ..pong_env.rules import Rules
from ..training.config import here_unless_told
from ..utils.csv_file import write_csv
from ..utils.declared import TO_PLAY, same
from ..utils.errors import UserError
from ..utils.machine import one_thread
from ..utils.ratings import cycling, elo, nash_weights
from ..utils.seeds import derive
from ..utils.user_code import class_of
from .settings import TournamentSettings

MAX_PLAYERS = 200


@dataclass(frozen=True)
class Tournament:
    """The results of a round robin.

    Tables are [players, players], from the view of the row's player.
    """

    names: list[str]
    wins: np.ndarray
    points: int  # how many points each pair played
    rules: Rules
    anchor: int | None = None
    foresight: tuple[str, ...] = ()  # the players that have it
    originals: tuple[int, ...] = ()  # for each player, the first one of which it is an exact copy

    @property
    def draws(self) -> np.ndarray:
        return (self.points - self.wins - self.wins.T) * (1 - np.eye(len(self.names), dtype=int))

    @property
    def scores(self) -> np.ndarray:
        """Wins, and half of the draws. Copies of one player are even, whatever their luck."""
        originals = np.array(self.originals or range(len(self.names)))
        are_copies = (originals[:, None] == originals) & ~np.eye(len(originals), dtype=bool)
        return np.where(are_copies, self.points / 2, self.wins + self.draws / 2)

    def among(self, names: list[str]) -> "Tournament":
        rows = [self.names.index(name) for name in names]
        return Tournament(names, self.wins[np.ix_(rows, rows)], self.points, self.rules)

    @property
    def win_rates(self) -> np.ndarray:
        """Each row's win rate against each column, with NaN on the diagonal."""
        return np.where(np.eye(len(self.names)), np.nan, self.wins / self.points)

    @cached_property
    def ratings(self) -> dict[str, float]:
        return self._named(elo(self.scores, self.anchor))

    @cached_property
    def nash_weights(self) -> dict[str, float]:
        return self._named(nash_weights(self._payoff))

    @property
    def nash_averages(self) -> dict[str, float]:
        """Wins less losses per point against the equilibrium: 0 for the best, else below."""
        return self._named(self._payoff @ list(self.nash_weights.values()))

    @property
    def cycling(self) -> float:
        """The share of the table that no ranking explains: from 0, to 1 for rock-paper-scissors."""
        return cycling(self.scores).share

    @property
    def _payoff(self) -> np.ndarray:
        return (self.scores - self.scores.T) / self.points

    def _named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, (values.round(9) + 0.0).tolist(), strict=True))

    def pairs(self) -> list[dict[str, Any]]:
        rows, draws = [], self.draws
        for i, j in itertools.permutations(range(len(self.names)), 2):
            wins = int(self.wins[i, j])
            low, high = wilson(wins, self.points)
            rows.append(
                {"player": self.names[i], "opponent": self.names[j], "wins": wins}
                | {"losses": int(self.wins[j, i]), "draws": int(draws[i, j])}
                | {"win_rate": wins / self.points, "low": low, "high": high}
            )
        return rows

    def as_json(self) -> dict[str, Any]:
        names = "points", "ratings", "nash_weights", "nash_averages"
        about = {"players": self.names, "rules": self.rules.model_dump(), "pairs": self.pairs()}
        about |= {"cycling": self.cycling}
        return (
            {name: getattr(self, name) for name in names} | about | foresight_json(self.foresight)
        )

    def write_csv(self, path: Path) -> None:
        """Write a row for each ordered pair, with the first player's ratings."""
        tables = {"elo": self.ratings, "nash_weight": self.nash_weights}
        tables["nash_average"] = self.nash_averages
        path.parent.mkdir(parents=True, exist_ok=True)
        write_csv(
            path,
            (
                row | {key: table[row["player"]] for key, table in tables.items()}
                for row in self.pairs()
            ),
        )


def tournament(players: Sequence[PlayerLike], **settings: Any) -> Tournament:
    """Every pair of specs or players meets. One run alone, or `run:epoch=all`, is all its epochs.

    A league with rivals stands for all its learners.
    The settings are the command's flags. Work stays in this process unless `workers` is given.
    """
    s = TournamentSettings.parse(here_unless_told(settings), "tournament")
    named = _by_name(players)
    if not 2 <= len(named) <= MAX_PLAYERS:
        raise UserError(f"A tournament takes 2 to {MAX_PLAYERS} players, not {len(named)}.")
    entrants, rules = contestants(list(named.values()), s.rules, s.seed, s.code)
    names, policies = list(named), [entrant.policy() for entrant in entrants]
    # Pairs are seeded and seated by name, so the order in which players are listed changes nothing.
    order = sorted(range(len(names)), key=names.__getitem__)
    originals = _originals(entrants, order)
    # A copy takes its original's results, or chance alone would decide which of them looks best.
    pairs = [
        (i, j)
        for i, j in itertools.combinations(order, 2)
        if originals[i] == originals[j] or (originals[i], originals[j]) == (i, j)
    ]
    jobs = [
        (policies[i], policies[j], s.points, derive(s.seed, names[i], names[j]), rules)
        for i, j in pairs
    ]
    workers = s.workers or (0 if s.ray or len(jobs) * s.points > 50_000 else 1)
    wins = np.zeros((len(names), len(names)), np.int64)
    with one_thread():
        for index, result in run_jobs(play_match, jobs, workers, s.ray):
            if isinstance(result, Exception):
                raise result
            i, j = pairs[index]
            wins[i, j], wins[j, i] = result.wins, result.losses
    are_copies = np.equal.outer(originals, originals)
    wins = np.where(are_copies, wins, wins[np.ix_(originals, originals)])
    foresight = tuple(name for name, one in zip(names, entrants, strict=True) if one.has_foresight)
    return Tournament(names, wins, s.points, rules, _anchor(entrants), foresight, tuple(originals))


def _originals(entrants: list[Entrant], order: list[int]) -> list[int]:
    """Return, for each player, the first in `order` that is exactly the same player."""
    forms = [_form_of(entrant) for entrant in entrants]
    return [
        next(i for i in order if i == j or same(forms[i], form)) for j, form in enumerate(forms)
    ]


def _form_of(entrant: Entrant) -> list[object]:
    """Return all that decides how a player plays. An object from Python is like itself alone."""
    player = entrant.player
    classes = [id(class_of(thing)) for thing in (player, *player.code.values())]
    is_known = player.is_built_in() and not player.code
    try:
        state = pack(player, TO_PLAY)["state"] if entrant.file or is_known else None
    except UserError:
        state = None
    if state is None:
        is_function = isinstance(player, FunctionPlayer) and not player.code
        state = {"object": id(vars(player)["function"] if is_function else player)}
    state.pop("rng", None)
    return [classes, player.settings.model_dump(), bool(entrant.options.sample), state]


def _anchor(entrants: list[Entrant]) -> int | None:
    plain = (
        e.label == "tracker" and not e.player.settings.model_dump(exclude_defaults=True)
        for e in entrants
    )
    return next((index for index, is_tracker in enumerate(plain) if is_tracker), None)


def _by_name(players: Sequence[PlayerLike]) -> dict[str, PlayerLike]:
    named: dict[str, PlayerLike] = {}
    for given in players:
        if isinstance(given, Player):
            entries = {given.name(): given}
        else:
            entries = _expanded(Spec.parse(given), len(players) == 1) or {str(given): given}
        for name, player in entries.items():
            taken = (n for n in itertools.count(2) if f"{name} ({n})" not in named)
            named[f"{name} ({next(taken)})" if name in named else name] = player
    return named


def _expanded(spec: Spec, alone: bool) -> dict[str, PlayerLike]:
    asked, specs = str(spec.options.get("epoch", "")).lower(), learners_of(spec)
    is_run = is_saved_folder(spec) and not is_epoch(Path(spec.head).expanduser())
    if asked == "all" or (alone and not asked and is_run):
        most = None if len(specs) == 1 else MAX_PLAYERS // len(specs)
        specs = [one for learner in specs for one in epochs_of(learner, most)]
    return {} if specs == [spec] else {str(one): one for one in specs}
