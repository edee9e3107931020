"""What a study's workers do: train a run to its budget and score it, or play two rows' seeds."""

import functools
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.matches import play_match
from ...players.core.policy import Policy
from ...players.store.loading import Entrant, load_entrant
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import LIMITS, RECORD_KEEPING, TrainConfig, overlay
from ...training.launch import open_session
from ...training.run_files.provenance import Conditions, conditions_of, differences
from ...training.run_files.saved_run import SavedRun
from ...training.schemes.scheme import Scheme
from ...utils.errors import Diverged, RunFailed, UserError
from ...utils.files.atomic import atomic
from ...utils.machine.resources import one_thread
from ...utils.notes import notes_to
from ...utils.seeds import derive
from ...utils.storage.metrics_log import Row, read_metrics
from ...utils.storage.run_folder import RunFolder, spread
from ...utils.user_code.files import blaming_user_files
from .scoring import Matches, Outcome, Scoring
from .terms import Given, check_run

FREE = (*LIMITS, *RECORD_KEEPING, "device", "code")  # what may change when a study is run again
CURVE_STEPS, CURVE_POINTS = 10, 400  # saves along a run's budget, and the most points at each
_ALONE = {"workers": 1, "processor_time": True, "quiet": True}
_COLUMNS = {"epochs": "epoch", "frames": "frames", "seconds": "seconds"}  # of each limit


class ConditionsChanged(UserError):
    """Something that a study's runs are made from has changed."""


@blaming_user_files()
def train_and_score(path: Path, given: Given, scoring: Scoring, expected: Conditions) -> Outcome:
    """Start a run or take it up where it stopped, and score it."""
    scheme, folder, notes = check_run(given := given | _ALONE), RunFolder(path), []
    if changes := differences(expected, conditions_of(scheme.spec)):
        raise ConditionsChanged(f"{'; '.join(changes)} since this began. Undo that, and go on.")
    try:
        with notes_to(notes.append):
            rows = _train(given, folder, scoring.with_curve)
    except Diverged as error:
        return Outcome(problem=str(error), diverged=True)
    last, run = rows[-1]["epoch"] if rows else folder.epochs()[0], SavedRun(path)
    ladder = run.ladder_at(last) if last in folder.epochs() else {}
    lacks_ladder = scheme.spec.config.eval_every and last != run.epochs and not ladder
    if lacks_ladder or last not in folder.epochs():
        ladder = _repeat_start(given, folder, last)
    outcome = _scored(folder, rows, last, scheme, scoring)
    return outcome._replace(row=rows[-1] | ladder if rows else None, notes=tuple(notes))


def _repeat_start(given: Given, folder: RunFolder, last: int) -> Row:
    """Give a run that has gone past the budget its save from there, and return its ladder."""
    with tempfile.TemporaryDirectory() as scratch, notes_to([].append):
        short = overlay(given, {"epochs": last, "gifs": False, "tensorboard": False})
        _train(short, again := RunFolder(Path(scratch)), with_curve=False)
        if last not in folder.epochs():
            with atomic(folder.epoch(last)) as copy:
                shutil.copytree(again.epoch(last), copy)
        return SavedRun(again.path).ladder_at(last)


def _share_of_budget(row: Row, config: TrainConfig) -> float:
    limits = {column: getattr(config, name) for name, column in _COLUMNS.items()}
    return max(
        row[key] / limit if limit else 1 for key, limit in limits.items() if limit is not None
    )


def _rows_to_budget(folder: RunFolder, config: TrainConfig) -> list[Row] | None:
    """Return the rows up to where a run with these limits ends, or None if it is not there yet."""
    rows = [row for row in read_metrics(folder.metrics) if row["epoch"] <= folder.epochs()[-1]]
    if 0 in (config.epochs, config.frames):
        return []
    ends = (count for count, row in enumerate(rows, 1) if _share_of_budget(row, config) >= 1)
    return rows[:count] if (count := next(ends, None)) else None


def _train(given: Given, folder: RunFolder, with_curve: bool) -> list[Row]:
    """Train as far as the budget, and return the rows of metrics up to there."""
    config, steps_saved = TrainConfig.parse(given, "train"), {0}

    def is_on_curve(row: Row) -> bool:
        step = int(CURVE_STEPS * _share_of_budget(row, config))
        is_new = step not in steps_saved
        steps_saved.add(step)
        return with_curve and is_new

    if not folder.epochs():
        given = given | {"out": folder.path}
    elif (rows := _rows_to_budget(folder, config)) is not None:
        return rows
    else:
        given = {key: value for key, value in given.items() if key in FREE} | _ALONE
        given |= {"code": config.named_code(), "resume": folder.path}
        for row in read_metrics(folder.metrics):
            if row["epoch"] == folder.epochs()[-1]:
                is_on_curve(row)
                given |= {"seconds": config.seconds - row["seconds"]} if config.seconds else {}
    with open_session(given, reuse_folder=True) as session:
        result = session.run(also_saves=is_on_curve)
    if result.interrupted:
        raise KeyboardInterrupt
    if (rows := _rows_to_budget(folder, config)) is None:
        raise RunFailed(
            f"'{folder.metrics}' has no row at the budget. Delete that run to repeat it."
        )
    return rows


def _entrant_under(spec: Spec, rules: Rules, code: Code) -> Entrant:
    entrant = load_entrant(spec, code=code, assumed=(rules, 0))
    entrant.match_rules = rules
    return entrant


def _scored(
    folder: RunFolder, rows: list[Row], last: int, scheme: Scheme, scoring: Scoring
) -> Outcome:
    config, learners = scheme.spec.config, [*scheme.learners] or ["left"]
    seed, code = derive(config.seed, "fresh points"), config.named_code()
    counted = dict.fromkeys(name for own in scoring.against.values() for name in own)

    def saved(name: str, epoch: int, rules: Rules) -> Entrant:
        return _entrant_under(Spec(str(folder.epoch(epoch)), {"name": name}), rules, code)

    @functools.cache
    def opponent(name: str, rules: Rules) -> Policy | None:
        spec = scoring.opponents[name]
        return spec and _entrant_under(spec, rules, code).policy()

    def test(name: str, epoch: int, rules: Rules, others: Iterable[str], points: int) -> Any:
        """Return a learner's matches, its `side` if the rules favour one, and its `caveat`."""
        own, side, matches = saved(name, epoch, rules), scheme.own_side(name), {}
        home = side if rules.favour_a_side else None
        for other in others:
            policy = opponent(other, rules) or saved(scheme.partner_of(name), epoch, rules).policy()
            with one_thread():
                result = play_match(own.policy(), policy, points, seed, rules, home, side)
            matches[other] = result.scores | {"variant_paid": result.variant_paid}
        return {"matches": matches, "side": home, "caveat": own.caveat}

    def step(epoch: int, others: Iterable[str], points: int) -> dict[str, Any]:
        row = next((row for row in rows if row["epoch"] == epoch), {"frames": 0, "seconds": 0.0})
        matches: dict[str, Matches] = {
            name: test(name, epoch, scheme.spec.rules, others, points)["matches"]
            for name in learners
        }
        return {
            "epoch": epoch,
            "frames": row["frames"],
            "seconds": row["seconds"],
            "matches": matches,
        }

    earlier = [epoch for epoch in folder.epochs() if epoch < last and scoring.with_curve]
    curve = [
        step(epoch, counted, min(scoring.points, CURVE_POINTS))
        for epoch in spread(earlier, CURVE_STEPS + 2)
    ]
    curve.append(step(last, scoring.opponents, scoring.points))
    tests = {
        name: test(learners[0], last, rules, counted, scoring.points)
        for name, rules in scoring.test_rules.items()
    }
    side = scheme.own_side(learners[0]) if scheme.spec.rules.favour_a_side else None
    return Outcome(None, curve, side, tests)


def meet(
    first: Sequence[Spec | None],
    second: Sequence[Spec | None],
    points: int,
    seed: int,
    rules: Rules,
    code: Code,
) -> np.ndarray:
    """Return the first row's share of the points, [its seeds, the second's]. A draw is half.

    A run that diverged or failed is None, and forfeits.
    """
    own, others = (
        [spec and _entrant_under(spec, rules, code).policy() for spec in players]
        for players in (first, second)
    )
    shares = np.zeros((len(own), len(others)))
    with one_thread():
        for (i, one), (j, other) in itertools.product(enumerate(own), enumerate(others)):
            shares[i, j] = (1 + bool(one) - bool(other)) / 2
            if one and other:
                result = play_match(one, other, points, derive(seed, i, j), rules)
                shares[i, j] = (result.wins + result.draws / 2) / points
    return shares
