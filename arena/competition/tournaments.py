"""Round robins."""

import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ...engine.matches import MatchResult, play_match, refuse_humans
from ...engine.parallel.jobs import JobPool
from ...players.core.function_player import FunctionPlayer
from ...players.store.checkpoint import pack
from ...players.store.loading import Entrant, load_entrant, load_policy
from ...players.store.player_spec import PlayerLike
from ...pong_env.rules import Rules
from ...pong_env.scores import WINS, default_score
from ...pong_env.variants.saved import agreed_rules
from ...training.config import with_default_workers
from ...utils.errors import UserError, reason_for
from ...utils.notes import note
from ...utils.progress import ProgressBar
from ...utils.seeds import derive
from ...utils.storage.saved_parts import TO_PLAY, same
from ...utils.user_code.files import class_of, only_importing
from ..settings import TournamentSettings
from .entries import MAX_PLAYERS, Field
from .hosting import Hosted
from .player_server import About
from .refereeing import Pair, Report, admit, in_blocks, play_block
from .table import Tournament

QUICK_POINTS = 50_000  # built-in players are done with these before a worker has started


class Contestant(NamedTuple):
    hosted: Hosted | None
    entrant: Entrant | None  # the player itself or, for a hosted `act`, its stand-in
    reported: About | None = None  # by its own process

    @property
    def about(self) -> About:
        return About.of(self.entrant) if self.entrant else cast(About, self.reported)

    @property
    def variant_code(self) -> list[type[Rules]]:
        """The class of its save's variant, if that came with its spec, as it does with a `Run`."""
        return [type(self.entrant.rules)] if self.entrant and self.entrant.rules else []


def tournament(
    players: Sequence[PlayerLike] | str | os.PathLike[str], *, quiet: bool = False, **settings: Any
) -> Tournament:
    """Every pair of specs or players meets. One run alone, or `run:epoch=all`, is all its epochs.

    A league with rivals stands for all its learners, and a folder for the runs, saves and .py files
    in it. An entry that fails is left out, and listed in the result's `failed`.

    The settings are the command's flags. Matches are refereed in this process unless `workers` is
    given. An entry from a user's file always plays in a process of its own.
    """
    s = TournamentSettings.parse(with_default_workers(settings), "tournament")
    given = [players] if isinstance(players, str | os.PathLike) else players
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        JobPool(s.workers, None) as pool,
    ):
        field = Field(given, Path(scratch))
        _check_size(field)
        contestants = _admitted(field, s, pool, quiet)
        rules = _agreed_rules(field, contestants, s)
        _check_size(field)
        originals = _originals(contestants)
        # A copy takes its original's results, or chance would decide which of them looks best.
        pairs = [
            (a, b)
            for a, b in itertools.combinations(sorted(contestants), 2)
            if originals[a] == originals[b] or (originals[a], originals[b]) == (a, b)
        ]
        results = _play(pairs, contestants, field, rules, s, pool, quiet)
    for name, original in originals.items():
        for copy in (one for one in field.entries.copy() if originals[one] == original):
            if name in field.failed:
                field.drop(copy, field.failed[name])
    _check_size(field)
    aims = filter(None, (one.about.rules for one in contestants.values()))
    variant_paid = any(result.variant_paid for result in results.values())
    if any(default_score(one, (0, 1), variant_paid) is not WINS for one in (rules, *aims)):
        note("ratings count wins alone, so they say nothing of a player that has another aim.")
    return _table(field, contestants, originals, results, rules, s.points)


def _check_size(field: Field) -> None:
    if not 2 <= (size := len(field.entries)) <= MAX_PLAYERS:
        reasons = "".join(f" {name}: {reason}" for name, reason in list(field.failed.items())[:1])
        raise UserError(f"A tournament takes 2 to {MAX_PLAYERS} players, not {size}.{reasons}")


def _take_note(report: Report | Exception, field: Field, hosted: Sequence[Hosted | None]) -> Report:
    if isinstance(report, Exception):
        raise report
    for name, reason in report.failed.items():
        if name in field.entries:
            field.drop(name, reason)
    field.printed = report.printed | field.printed
    for entry in filter(None, hosted):
        entry.has_printed = entry.name in field.printed
    return report


def _admitted(
    field: Field, s: TournamentSettings, pool: JobPool, quiet: bool
) -> dict[str, Contestant]:
    """Load the entries. One that runs a user's file does so elsewhere, and has to pass a trial."""
    rules, found = None if s.rules is None else Rules.of(s.rules), {}
    teachers_files = [one for one in s.code if isinstance(one, str | Path)]
    for number, (name, entry) in enumerate(list(field.entries.items())):
        try:
            # An entry with code has the seed that it has as the first player of a match.
            if elsewhere := entry.hosted(name, s.code, derive(s.seed, "player", 0)):
                found[name] = Contestant(*elsewhere)
                continue
            seed, assumed = derive(s.seed, "player", number), rules and (rules, 0)
            with only_importing(teachers_files if entry.was_found else None):
                entrant = load_entrant(entry.player, seed=seed, code=s.code, assumed=assumed)
            refuse_humans([entrant])
            found[name] = Contestant(None, entrant)
        except Exception as error:
            if not entry.was_found:
                raise
            field.drop(name, reason_for(error))
    hosted = [one.hosted for one in found.values() if one.hosted]
    with ProgressBar(len(hosted), quiet, first_line_after=2) as bar:
        reports = pool.run(admit, [(entry, rules, s.timeout) for entry in hosted])
        for done, (index, report) in enumerate(reports, 1):
            report, entry = _take_note(report, field, hosted), hosted[index]
            entry.form = report.form
            found[entry.name] = found[entry.name]._replace(reported=report.about)
            bar.show(done, f"tried {done} of {len(hosted)} entries")
    return {name: one for name, one in found.items() if name in field.entries}


def _agreed_rules(field: Field, contestants: dict[str, Contestant], s: TournamentSettings) -> Rules:
    """Choose the rules that the saved players agree on, and tell the players.

    One entry in a class's folder may not set them for all, so code there counts as wanting the
    default rules, and those hold if the entries differ.
    """
    trained = {name: one.about.rules for name, one in contestants.items()}
    physics = {name: rules.physics() for name, rules in trained.items() if rules}
    found = [name for name in contestants if field.entries[name].was_found]
    differ = len({physics.get(name, Rules()) for name in (*physics, *found)}) > 1
    if s.rules is None and differ and found:
        others = [name for name, rules in physics.items() if rules != Rules()]
        note(f"all play by the default rules, though {', '.join(others)} trained under others.")
        physics = {}
    code = [*s.code, *(one for own in contestants.values() for one in own.variant_code)]
    named = (rules.with_code(code) for rules in physics.values())
    rules = agreed_rules(named) if s.rules is None else Rules.of(s.rules)
    for name, (_, entrant, _) in list(contestants.items()):
        try:
            if entrant:
                entrant.enter_match(rules, name)
                if field.entries[name].was_found and entrant.file:  # a save gets a trial too
                    play_match(entrant.policy(), load_policy("random"), 2, 0, rules)
        except Exception as error:
            if not field.entries[name].was_found:
                raise
            field.drop(name, reason_for(error))
            del contestants[name]
    return rules


def _play(
    pairs: list[Pair],
    contestants: dict[str, Contestant],
    field: Field,
    rules: Rules,
    s: TournamentSettings,
    pool: JobPool,
    quiet: bool,
) -> dict[Pair, MatchResult]:
    """Play the pairs. Those with an entry's process stay on this machine, even with Ray."""
    hosted = [one.hosted for one in contestants.values()]
    players = {
        name: one.hosted or cast(Entrant, one.entrant).policy() for name, one in contestants.items()
    }
    here = [pair for pair in pairs if any(contestants[name].hosted for name in pair)]
    others = sorted({*pairs} - {*here})
    is_quick = not s.workers and not s.ray and len(others) * s.points <= QUICK_POINTS
    results, done = {}, 0
    with (
        ProgressBar(len(pairs), quiet, first_line_after=2) as bar,
        JobPool(1 if is_quick else s.workers, s.ray) as wider,
    ):
        for some, workers in ((here, pool), (others, pool if here and not s.ray else wider)):
            blocks = in_blocks(some)
            # A job is pickled as it starts, so it knows of the entries that have failed by then.
            how = field.failed, s.points, s.seed, rules, s.timeout
            jobs = [({n: players[n] for pair in one for n in pair}, one, *how) for one in blocks]
            for index, report in workers.run(play_block, jobs):
                results |= _take_note(report, field, hosted).results
                bar.show(done := done + len(blocks[index]), f"played {done} of {len(pairs)} pairs")
    return results


def _table(
    field: Field,
    contestants: dict[str, Contestant],
    originals: dict[str, str],
    results: dict[Pair, MatchResult],
    rules: Rules,
    points: int,
) -> Tournament:
    names, won = list(field.entries), {}
    for (first, second), result in results.items():
        won |= {(first, second): result.wins, (second, first): result.losses}
    wins = [
        [
            won.get((a, b) if originals[a] == originals[b] else (originals[a], originals[b]), 0)
            for b in names
        ]
        for a in names
    ]
    about = {name: contestants[name].about for name in names}
    return Tournament(
        names,
        np.array(wins, np.int64),
        points,
        rules,
        next((i for i, name in enumerate(names) if _is_tracker(contestants[name])), None),
        {name: one.aids for name, one in about.items()},
        tuple(names.index(originals[name]) for name in names),
        {name: one.label for name, one in about.items() if one.label},
        field.failed,
        {name: one.caveat for name, one in about.items() if one.caveat},
        field.parts,
        dict(sorted(field.printed.items())),
    )


def _originals(contestants: dict[str, Contestant]) -> dict[str, str]:
    """Return, for each player, the first by name that is exactly the same player."""
    forms = {name: _form_of(contestants[name]) for name in sorted(contestants)}
    return {
        name: next(other for other in forms if other == name or same(forms[other], form))
        for name, form in forms.items()
    }


def _form_of(contestant: Contestant) -> list[object]:
    """Return all that decides how a player plays. An object from Python is like itself alone."""
    hosted, entrant, _ = contestant
    if hosted or not entrant:
        assert hosted
        options = {key: value for key, value in hosted.spec.options.items() if key != "label"}
        settings = entrant.player.settings.model_dump() if entrant else options
        return [hosted.spec.head, [*hosted.spec.code], settings]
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


def _is_tracker(contestant: Contestant) -> bool:
    """Return whether a player is the plain tracker, from which ratings are counted."""
    entrant = None if contestant.hosted else contestant.entrant
    is_plain = entrant and not entrant.player.settings.model_dump(exclude_defaults=True)
    return bool(entrant and is_plain and entrant.kind == "tracker")
