"""Round robins."""

import contextlib
import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.matches import MatchResult, contestants, play_match
from ...engine.parallel.jobs import run_jobs
from ...players.core.function_player import FunctionPlayer
from ...players.store.checkpoint import pack
from ...players.store.loading import Entrant, PlayerLike, load_entrant
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import here_unless_told
from ...utils.declared import TO_PLAY, same
from ...utils.errors import UserError, note
from ...utils.machine import cores, one_thread
from ...utils.seeds import derive
from ...utils.user_code import class_of, is_from_named_file, names_code, split_reference
from ..settings import TournamentSettings
from .entries import MAX_PLAYERS, Field
from .guard import Guard, trial, watched_match
from .table import Tournament


def tournament(
    players: Sequence[PlayerLike] | str | os.PathLike[str], **settings: Any
) -> Tournament:
    """Every pair of specs or players meets. One run alone, or `run:epoch=all`, is all its epochs.

    A league with rivals stands for all its learners, and a folder for the runs, saves and .py files
    in it. An entry that fails is left out, and listed in the result's `failed`.

    The settings are the command's flags. Work stays in this process unless `workers` is given,
    except that entries from users' files always run in another.
    """
    s = TournamentSettings.parse(here_unless_told(settings), "tournament")
    field = Field([players] if isinstance(players, str | os.PathLike) else players)
    _check_size(field)
    loaded = _admitted(field, s)
    _check_size(field)
    entrants, rules = contestants(list(loaded.values()), _rules_for(field, loaded, s), s.seed)
    names = list(loaded)
    # Pairs are seeded and seated by name, so the order in which players are listed changes nothing.
    order = sorted(range(len(names)), key=names.__getitem__)
    originals = _originals(entrants, order)
    # A copy takes its original's results, or chance alone would decide which of them looks best.
    pairs = [
        (i, j)
        for i, j in itertools.combinations(order, 2)
        if originals[i] == originals[j] or (originals[i], originals[j]) == (i, j)
    ]
    results, failed = _play_pairs(pairs, names, entrants, rules, s)
    wins = np.zeros((len(names), len(names)), np.int64)
    for (i, j), result in results.items():
        wins[i, j], wins[j, i] = result.wins, result.losses
    wins = np.where(np.equal.outer(originals, originals), wins, wins[np.ix_(originals, originals)])
    failed = {originals[i]: reason for i, reason in failed.items()}
    for name, original in zip(names, originals, strict=True):
        if original in failed:
            field.drop(name, failed[original])
    _check_size(field)
    kept = [i for i, name in enumerate(names) if name in field.entries]
    return Tournament(
        [names[i] for i in kept],
        wins[np.ix_(kept, kept)],
        s.points,
        rules,
        _anchor([entrants[i] for i in kept]),
        {names[i]: entrants[i].aids for i in kept},
        tuple(kept.index(originals[i]) for i in kept),
        {names[i]: label for i in kept if (label := entrants[i].options.label)},
        field.failed,
        {names[i]: caveat for i in kept if (caveat := entrants[i].caveat)},
    )


def _check_size(field: Field) -> None:
    if not 2 <= (size := len(field.entries)) <= MAX_PLAYERS:
        reasons = "".join(f" {name}: {reason}" for name, reason in list(field.failed.items())[:1])
        raise UserError(f"A tournament takes 2 to {MAX_PLAYERS} players, not {size}.{reasons}")


def _admitted(field: Field, s: TournamentSettings) -> dict[str, Entrant]:
    """Load the entries. One that runs a user's file first has to pass a trial elsewhere."""
    names, guard = list(field.entries), Guard(s.workers or cores(), s.timeout)
    files = [one for one in s.code if isinstance(one, str | Path)]
    tried = [
        (number, entry.player, files)
        for number, entry in enumerate(field.entries.values())
        if entry.runs_files and (entry.was_found or _has_its_files(entry.player))
    ]
    guard.run(trial, tried)
    entrants, assumed = {}, None if s.rules is None else (Rules.of(s.rules), 0)
    for number, (name, entry) in enumerate(list(field.entries.items())):
        if number in guard.failed:
            field.drop(names[number], guard.failed[number])
            continue
        try:
            with contextlib.redirect_stdout(sys.stderr):  # an entry may print
                seed = derive(s.seed, "player", number)
                entrants[name] = load_entrant(entry.player, seed=seed, code=s.code, assumed=assumed)
        except UserError as error:
            if not entry.was_found:
                raise
            field.drop(name, error)
    return entrants


def _has_its_files(spec: Any) -> bool:
    """Return whether a spec's files are there. If not, that is a slip, and no entry's fault."""
    assert isinstance(spec, Spec)
    words = filter(names_code, [spec.head, *spec.options.values()])
    return all(Path(split_reference(word)[0]).expanduser().is_file() for word in words)


def _rules_for(field: Field, entrants: dict[str, Entrant], s: TournamentSettings) -> Any:
    """One entry in a folder may not set the rules for all the others."""
    physics = {(entrant.rules or Rules()).physics() for entrant in entrants.values()}
    if s.rules is None and len(physics) > 1 and any(e.was_found for e in field.entries.values()):
        others = [n for n, e in entrants.items() if e.rules and e.rules.physics() != Rules()]
        note(f"all play by the default rules, though {', '.join(others)} trained under others.")
        return Rules()
    return s.rules


def _play_pairs(
    pairs: list[tuple[int, int]],
    names: list[str],
    entrants: list[Entrant],
    rules: Rules,
    s: TournamentSettings,
) -> tuple[dict[tuple[int, int], MatchResult], dict[int, str]]:
    """Return the result of each pair, and why each entry that failed did so."""
    policies = [entrant.policy() for entrant in entrants]
    jobs = {
        (i, j): (policies[i], policies[j], s.points, derive(s.seed, names[i], names[j]), rules)
        for i, j in pairs
    }
    numbers = [i if _is_from_file(one) and not s.ray else -1 for i, one in enumerate(entrants)]
    watched = [(i, j) for i, j in pairs if max(numbers[i], numbers[j]) >= 0]
    guard = Guard(s.workers or cores(), s.timeout)
    played = guard.run(
        watched_match, [([numbers[i], numbers[j]], *jobs.pop((i, j))) for i, j in watched]
    )
    results = {pair: one for pair, one in zip(watched, played, strict=True) if one}
    workers = s.workers or (0 if s.ray or len(jobs) * s.points > 50_000 else 1)
    rest = list(jobs)
    with one_thread():
        for index, result in run_jobs(play_match, list(jobs.values()), workers, s.ray):
            if isinstance(result, Exception):
                raise result
            results[rest[index]] = result
    return results, guard.failed


def _is_from_file(entrant: Entrant) -> bool:
    player = entrant.player
    return any(is_from_named_file(thing) for thing in (player, *player.code.values()))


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
        e.kind == "tracker" and not e.player.settings.model_dump(exclude_defaults=True)
        for e in entrants
    )
    return next((index for index, is_tracker in enumerate(plain) if is_tracker), None)
