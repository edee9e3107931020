"""One run of a study: training it to its budget, and scoring its final players on fresh points."""

import contextlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ...engine.matches import play_match
from ...players.store.loading import load_entrant
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import LIMITS, RECORD_KEEPING, TrainConfig, overlay
from ...training.launch import make_plan, run_training
from ...training.provenance import Conditions, conditions_of, differences
from ...utils.atomic import write_text
from ...utils.errors import Diverged, RunFailed, UserError, say_nothing
from ...utils.machine import one_thread
from ...utils.metrics_log import Row, read_metrics
from ...utils.run_folder import RunFolder
from ...utils.saved_seats import seats_in
from ...utils.seeds import derive
from ...utils.user_code import blaming_user_files, names_code, split_reference

FREE = (*LIMITS, *RECORD_KEEPING, "device", "code")  # what may change when a study is run again


class ConditionsChanged(UserError):
    """Something that runs are made from has changed while a study was under way."""


class Scoring(NamedTuple):
    """Whom final players meet. `key` changes if any of those players does."""

    against: dict[str, Spec]  # by name
    points: int
    key: str
    counted: tuple[str, ...] = ()  # those who give the score, if the others are only yardsticks


class Trial(NamedTuple):
    path: Path
    setting: str  # what people call it, without its seed
    settings: dict[str, Any]  # those of `train`, with the seed and the limits


class Outcome(NamedTuple):
    row: Row | None = None  # of metrics, at the budget
    # Each learner's win rate against each opponent, by the learner's side or name.
    rates: Mapping[str, dict[str, float]] = {}
    diverged: str | None = None  # the message, if it did
    notes: tuple[str, ...] = ()

    def score(self, against: Any = None, name: str | None = None) -> float:
        """Return a learner's mean win rate, by default the first's. A run that diverged has 0."""
        if self.diverged:
            return 0.0
        rates = self.rates[name or next(iter(self.rates))]
        return fmean(rates[opponent] for opponent in against or rates)


def code_in(settings: Mapping[str, Any]) -> list[Any]:
    """Return the user's code among a run's own specs, which opening its saves has to be told."""
    config = TrainConfig.parse(settings, "train")
    specs = [Spec.parse(one) for one in (config.left, config.right, *config.pool, *config.rival)]
    words = [word for spec in specs for word in (spec.head, *spec.options.values())]
    files = [split_reference(word)[0] for word in words if names_code(word)]
    own = [thing for spec in specs for thing in spec.code]
    return [*config.code, *own, *(file for file in files if file != "<python>")]


def _kept(run: RunFolder) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads(run.scores.read_bytes())["outcomes"]) if run.epochs() else {}
    return {}


def _key(trial: Trial, scoring: Scoring) -> str:
    asked = (*LIMITS, "eval_every", "eval_points")
    return json.dumps(
        [*map(TrainConfig.parse(trial.settings, "train").model_dump().get, asked), scoring.key]
    )


def known_outcome(trial: Trial, scoring: Scoring) -> Outcome | None:
    kept = _kept(RunFolder(trial.path)).get(_key(trial, scoring))
    return kept and Outcome(**kept)


@blaming_user_files()
def run_trial(trial: Trial, scoring: Scoring, expected: Conditions) -> Outcome:
    """Start a run or take it up where it stopped, score it, and keep the outcome in its folder."""
    settings, run, notes = trial.settings | {"workers": 1, "quiet": True}, RunFolder(trial.path), []
    if changes := differences(expected, conditions_of(plan := make_plan(settings))):
        raise ConditionsChanged(f"{'; '.join(changes)} since this began. Undo that, and go on.")
    try:
        row = _trained_to_budget(settings, run, notes)
    except Diverged as error:
        outcome = Outcome(diverged=str(error))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            source, last = run, row["epoch"] if row else run.epochs()[0]
            if last not in run.epochs():  # the run has since gone further, so repeat its start
                again = {"epochs": last, "out": scratch, "gifs": False, "tensorboard": False}
                source = RunFolder(run_training(overlay(settings, again), notify=say_nothing).path)
            row = row and row | _ladder_at(source.epoch(last))
            how = plan.rules, plan.config.seed, code_in(settings)
            outcome = Outcome(row, _scored(source.epoch(last), scoring, *how))
    kept = _kept(run) | {_key(trial, scoring): outcome._asdict()}
    write_text(run.scores, json.dumps({"setting": trial.setting, "outcomes": kept}))
    return outcome._replace(notes=tuple(notes))


def _trained_to_budget(settings: dict[str, Any], run: RunFolder, notes: list[str]) -> Row | None:
    config, saved, result = TrainConfig.parse(settings, "train"), run.epochs(), None
    reached = (
        [row for row in read_metrics(run.metrics) if row["epoch"] <= saved[-1]] if saved else []
    )
    if not saved:
        result = run_training(settings | {"out": run.path}, notify=notes.append, reuse_folder=True)
    elif not _row_at_budget(reached, config):
        free = {key: value for key, value in settings.items() if key in FREE}
        if config.seconds and reached:
            free["seconds"] = config.seconds - reached[-1]["seconds"]
        free |= {"code": code_in(settings), "workers": 1, "quiet": True}
        result = run_training(free | {"resume": run.path}, notify=notes.append)
    if result and result.interrupted:
        raise KeyboardInterrupt
    rows = read_metrics(run.metrics)
    row = _row_at_budget(rows, config)
    if row is None and rows and config.epochs != 0 and config.frames != 0:
        raise RunFailed(f"'{run.metrics}' has no row at the budget. Delete that run to repeat it.")
    return row


def _row_at_budget(rows: list[Row], config: TrainConfig) -> Row | None:
    """Return the row on which a run with these limits ends, even if this one has gone further."""
    limits = {"epoch": config.epochs, "frames": config.frames, "seconds": config.seconds}
    for row in rows if 0 not in limits.values() else ():
        if any(limit is not None and row[name] >= limit for name, limit in limits.items()):
            return row
    return None


def _ladder_at(epoch: Path) -> Row:
    """Return a save's ladder columns, which a resume may have cleared from the run's metrics."""
    columns = {}
    for seat in seats_in(epoch):
        ladder = seat.header.get("ladder") or {"strength": seat.strength}
        for owner in filter(None, (seat.name, seat.header.get("name"))):
            columns |= {
                f"{owner}_{key}": float(f"{rate:.9g}")
                for key, rate in ladder.items()
                if rate is not None
            }
    return columns


def _scored(epoch: Path, scoring: Scoring, rules: Rules, seed: int, code: Code) -> dict[str, dict]:
    seats, rates = seats_in(epoch), {}
    for seat in [seat for seat in seats if seat.learns] or seats[:1]:
        own = policy_under(Spec(str(seat.file)), rules, code)
        with one_thread():
            rates[seat.name] = {
                name: play_match(
                    own,
                    policy_under(spec, rules, code),
                    scoring.points,
                    derive(seed, "fresh points"),
                    rules,
                ).win_rate
                for name, spec in scoring.against.items()
            }
    return rates


def policy_under(spec: Spec, rules: Rules, code: Code) -> Any:
    entrant = load_entrant(spec, code=code, assumed=(rules, 0))
    entrant.told = rules
    return entrant.policy()
