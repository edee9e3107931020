"""One run of a study: training it to its budget, and scoring its players on fresh points."""

import contextlib
import functools
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ...engine.matches import play_match
from ...players.core.policy import Policy
from ...players.store.loading import Entrant, load_entrant
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import LIMITS, RECORD_KEEPING, TrainConfig, overlay, read_config
from ...training.launch import open_session
from ...training.planning.building import build
from ...training.planning.resolving import resolve
from ...training.run_files.provenance import Conditions, conditions_of, differences
from ...training.run_files.saved_run import SavedRun
from ...training.schemes.scheme import Scheme
from ...utils.errors import Diverged, RunFailed, UserError
from ...utils.files.atomic import write_text
from ...utils.machine.resources import one_thread
from ...utils.notes import no_notes, notes_to
from ...utils.seeds import derive
from ...utils.storage.metrics_log import Row, read_metrics
from ...utils.storage.run_folder import RunFolder, spread
from ...utils.user_code.files import blaming_user_files

FREE = (*LIMITS, *RECORD_KEEPING, "device", "code")  # what may change when a study is run again
CURVE_STEPS, CURVE_POINTS = 10, 400  # saves along a run's budget, and the most points at each
_COLUMNS = {"epochs": "epoch", "frames": "frames", "seconds": "seconds"}  # of each limit
Rates = Mapping[str, Mapping[str, float]]  # win rates, by learner and then by opponent


class ConditionsChanged(UserError):
    """Something that runs are made from has changed while a study was under way."""


class Scoring(NamedTuple):
    """Whom a run's players meet. `key` changes if any of those opponents does."""

    opponents: dict[str, Spec]  # by name
    counted: tuple[str, ...]  # those who give the score; the others are only yardsticks
    points: int
    key: str
    with_curve: bool = True
    test_rules: Mapping[str, Rules] = {}  # by name; the final player is scored under each too


class StudyRun(NamedTuple):
    path: Path
    setting: str  # what people call it, without its seed
    settings: dict[str, Any]  # those of `train`, with the seed and the limits


class Outcome(NamedTuple):
    row: Row | None = None  # of metrics, at the budget
    rates: Mapping[str, Mapping[str, float]] = {}  # see Rates
    scores: Mapping[str, float] = {}  # by learner
    # The epoch, frames, seconds and `scores` of saves along the way. The last is the final player.
    curve: Sequence[Mapping[str, Any]] = ()
    sides: Mapping[str, int | None] = {}  # where each learner was scored; None is on both sides
    problem: str | None = None  # the message, if the run diverged or failed
    diverged: bool = False
    notes: tuple[str, ...] = ()
    # The first learner's `score`, `side` and `caveat` under each of the test rules.
    tests: Mapping[str, Mapping[str, Any]] = {}

    @property
    def score(self) -> float:
        """The first learner's score. A run that diverged or failed has 0."""
        return next(iter(self.scores.values()), 0.0)

    def score_under(self, test_rules: str) -> float:
        return self.tests[test_rules]["score"] if self.tests else 0.0

    def rate_against(self, opponent: str) -> float:
        return next((rates[opponent] for rates in self.rates.values()), 0.0)


def entrant_under(spec: Spec, rules: Rules, code: Code) -> Entrant:
    entrant = load_entrant(spec, code=code, assumed=(rules, 0))
    entrant.match_rules = rules
    return entrant


def _kept(folder: RunFolder) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads(folder.scores.read_bytes())["outcomes"]) if folder.epochs() else {}
    return {}


def _key(run: StudyRun, scoring: Scoring) -> str:
    config = TrainConfig.parse(run.settings, "train")
    asked = [getattr(config, name) for name in (*LIMITS, "eval_every", "eval_points")]
    return json.dumps(
        [*asked, scoring.key, scoring.counted, scoring.with_curve, *scoring.test_rules]
    )


def known_outcome(run: StudyRun, scoring: Scoring) -> Outcome | None:
    kept = _kept(RunFolder(run.path)).get(_key(run, scoring))
    return kept and Outcome(**kept)


def keep_outcome(run: StudyRun, scoring: Scoring, outcome: Outcome) -> None:
    """Write a run's scores.json. A run that failed, and did not diverge, is tried again later."""
    if (folder := RunFolder(run.path)).epochs():
        kept = _kept(folder)
        if outcome.diverged or not outcome.problem:
            kept[_key(run, scoring)] = outcome._replace(notes=())._asdict()
        latest = {"score": outcome.score, "against": scoring.counted, "points": scoring.points}
        budget = {name: run.settings[name] for name in LIMITS if name in run.settings}
        side = next(iter(outcome.sides.values()), None)
        about = {"setting": run.setting, **latest, "side": side, "budget": budget}
        about |= {"problem": outcome.problem, "tests": outcome.tests}
        write_text(folder.scores, json.dumps(about | {"outcomes": kept}))


@blaming_user_files()
def train_and_score(run: StudyRun, scoring: Scoring, expected: Conditions) -> Outcome:
    """Start a run or take it up where it stopped, and score it."""
    settings = run.settings | {"workers": 1, "processor_time": True, "quiet": True}
    folder, notes = RunFolder(run.path), []
    with no_notes():  # training gives them
        plan = build(resolve(settings))
    if changes := differences(expected, conditions_of(plan.spec)):
        raise ConditionsChanged(f"{'; '.join(changes)} since this began. Undo that, and go on.")
    try:
        rows = _train(settings, folder, scoring, notes)
    except Diverged as error:
        return Outcome(problem=str(error), diverged=True)
    with tempfile.TemporaryDirectory() as scratch:
        if rows and not _could_end_at(folder, rows[-1]["epoch"], plan):
            # The run has since gone further, so its start is repeated.
            length = read_config(folder.config).get("frames_per_epoch")
            again = {"epochs": rows[-1]["epoch"], "gifs": False, "tensorboard": False}
            again |= {"frames_per_epoch": length} if length else {}
            _train(overlay(settings, again), folder := RunFolder(Path(scratch)), scoring, [])
        outcome = _scored(folder, rows, plan, scoring, plan.spec.config.named_code())
    return outcome._replace(notes=tuple(notes))


def _could_end_at(folder: RunFolder, epoch: int, plan: Scheme) -> bool:
    """Return whether an epoch is saved as a run's last one is, which is with its evaluation."""
    if epoch not in folder.epochs():
        return False
    is_evaluated = plan.spec.config.eval_every and plan.learners
    return (
        not is_evaluated
        or bool(SavedRun(folder.path).ladder_at(epoch))
        or epoch == folder.epochs()[-1]
    )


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


def _train(
    settings: dict[str, Any], folder: RunFolder, scoring: Scoring, notes: list[str]
) -> list[Row]:
    """Train as far as the budget, and return the rows of metrics up to there."""
    config, steps_saved = TrainConfig.parse(settings, "train"), {0}

    def is_on_curve(row: Row) -> bool:
        step = int(CURVE_STEPS * _share_of_budget(row, config))
        is_new = step not in steps_saved
        steps_saved.add(step)
        return scoring.with_curve and is_new

    if not folder.epochs():
        given = settings | {"out": folder.path}
    elif (rows := _rows_to_budget(folder, config)) is not None:
        return rows
    else:
        given = {key: value for key, value in settings.items() if key in FREE}
        given |= {"workers": 1, "processor_time": True, "quiet": True, "code": config.named_code()}
        given |= {"resume": folder.path}
        for row in read_metrics(folder.metrics):
            if row["epoch"] == folder.epochs()[-1]:
                is_on_curve(row)
                given |= {"seconds": config.seconds - row["seconds"]} if config.seconds else {}
    with notes_to(notes.append), open_session(given, reuse_folder=True) as session:
        result = session.run(also_saves=is_on_curve)
    if result.interrupted:
        raise KeyboardInterrupt
    if (rows := _rows_to_budget(folder, config)) is None:
        raise RunFailed(
            f"'{folder.metrics}' has no row at the budget. Delete that run to repeat it."
        )
    return rows


def _home_sides(plan: Scheme, rules: Rules) -> dict[str, int | None]:
    """Return the side on which each learner is scored: its own, if these rules favour a side."""
    scheme, homes = plan, {}
    for name in scheme.learners or ["left"]:
        learner, sides = scheme.learners.get(name), [0]
        if learner and rules.favour_a_side:
            sides = scheme.sides_of(name, learner.lineup(plan.spec.games[0].count))
        homes[name] = sides[0] if rules.favour_a_side and len(sides) == 1 else None
    return homes


def _scored(
    folder: RunFolder, rows: list[Row], plan: Scheme, scoring: Scoring, code: Code
) -> Outcome:
    sides, seed = _home_sides(plan, plan.spec.rules), derive(plan.spec.config.seed, "fresh points")

    @functools.cache
    def opponent(name: str, rules: Rules) -> Policy:
        return entrant_under(scoring.opponents[name], rules, code).policy()

    def player(learner: str, epoch: int, rules: Rules) -> Entrant:
        return entrant_under(Spec(str(folder.epoch(epoch)), {"name": learner}), rules, code)

    def rates_of(own: Entrant, side: int | None, names: Sequence[str], points: int) -> Any:
        policy, rules = own.policy(), own.match_rules or plan.spec.rules
        with one_thread():
            return {
                name: play_match(policy, opponent(name, rules), points, seed, rules, side).win_rate
                for name in names
            }

    def rates_at(epoch: int, names: Sequence[str], points: int) -> Rates:
        return {
            learner: rates_of(player(learner, epoch, plan.spec.rules), side, names, points)
            for learner, side in sides.items()
        }

    def test_under(rules: Rules) -> dict[str, Any]:
        learner, side = next(iter(_home_sides(plan, rules).items()))
        rates = rates_of(own := player(learner, last, rules), side, scoring.counted, scoring.points)
        return {"score": fmean(rates.values()), "side": side, "caveat": own.caveat}

    def step(epoch: int, rates: Rates) -> dict[str, Any]:
        row = next((row for row in rows if row["epoch"] == epoch), {"frames": 0, "seconds": 0.0})
        scores = {name: fmean(own[one] for one in scoring.counted) for name, own in rates.items()}
        return {
            "epoch": epoch,
            "frames": row["frames"],
            "seconds": row["seconds"],
            "scores": scores,
        }

    last = rows[-1]["epoch"] if rows else folder.epochs()[0]
    earlier = [epoch for epoch in folder.epochs() if epoch < last and scoring.with_curve]
    curve = [
        step(epoch, rates_at(epoch, scoring.counted, min(scoring.points, CURVE_POINTS)))
        for epoch in spread(earlier, CURVE_STEPS + 2)
    ]
    curve.append(step(last, rates := rates_at(last, list(scoring.opponents), scoring.points)))
    row = rows[-1] | SavedRun(folder.path).ladder_at(last) if rows else None
    tests = {name: test_under(rules) for name, rules in scoring.test_rules.items()}
    return Outcome(row, rates, curve[-1]["scores"], curve, sides, tests=tests)
