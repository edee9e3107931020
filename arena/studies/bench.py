"""Running a study's trials: on every core, with progress, and never under mixed conditions."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...engine.matches import contestants
from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import read_config
from ...training.launch import make_plan
from ...training.plan import Plan
from ...training.provenance import (
    Conditions,
    code_digests,
    conditions_of,
    differences,
    digest,
    read_record,
    settings_in,
    sources_of,
)
from ...utils.errors import RunFailed, UserError, note
from ...utils.run_folder import RunFolder
from .trials import ConditionsChanged, Outcome, Scoring, Trial, known_outcome, run_trial

YARDSTICKS = ("tracker", "predictor", "planner")
Say = Callable[[str], object]


def usual_opponents(plans: Sequence[Plan], rights: Sequence[Any]) -> list[Any]:
    """Return the opponent that all the runs train against, or else the yardsticks."""
    is_fixed = all(
        one.scheme.kind == "pair" and list(one.scheme.learners) == ["left"] for one in plans
    )
    is_shared = is_fixed and len({str(Spec.parse(right)) for right in rights}) == 1
    return [rights[0]] if is_shared else list(YARDSTICKS)


def scoring_by(
    against: Sequence[Any], points: int, rules: Sequence[Rules], code: Sequence
) -> Scoring:
    """Check the players that will score the runs, under each of the runs' rules."""
    specs = {str(Spec.parse(one)): Spec.parse(one) for one in against}
    entrants = []
    for one in dict.fromkeys(rules):
        entrants = contestants(list(specs.values()), one, 0, code)[0]
    texts, saves = sources_of(entrants, {})
    return Scoring(
        specs, points, digest(json.dumps([list(specs), points, code_digests(texts), saves]))
    )


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Bench:
    """Runs batches of trials. `total` is how many there will be in all."""

    def __init__(self, pool: JobPool, total: int, say: Say) -> None:
        self.pool, self.total, self.say = pool, total, say
        self._done = self._trained = 0
        self._started = time.monotonic()
        self._conditions: dict[str, Conditions] = {}
        self._code: Conditions = {"files": {}}  # as the first trial that needed each file found it
        self._told: set[str] = set()

    def check(self, trial: Trial) -> Conditions:
        """Return a trial's conditions. Raise if its folder holds a run that had others."""
        key = str(sorted((k, str(v)) for k, v in trial.settings.items() if k != "seed"))
        if key not in self._conditions:
            self._conditions[key] = now = conditions_of(plan_for(trial.settings, self.pool))
            earlier = {"files": {k: v for k, v in self._code["files"].items() if k in now["files"]}}
            if changes := differences(
                earlier, {"files": {k: now["files"][k] for k in earlier["files"]}}
            ):
                raise ConditionsChanged(
                    f"{'; '.join(changes)} since this began. Undo that, and go on."
                )
            self._code["files"] |= now["files"]
        now, run = self._conditions[key], RunFolder(trial.path)
        if run.epochs():
            self._refuse_changes(run, now)
        return now

    def refuse_other_code(self, folder: Path) -> None:
        """Raise if any run in the folder was made from other versions of the trials' code."""
        now = next(iter(self._conditions.values()))
        for run in (RunFolder(record.parent) for record in folder.rglob("made_from.json")):
            for stage in read_record(run) if run.epochs() else ():
                shared = stage.get("files", {}).keys() & self._code["files"].keys()
                before, after = (
                    {name: one["files"][name] for name in shared} for one in (stage, self._code)
                )
                then = {"files": before, "pongbox": stage.get("pongbox", {})}
                _refuse(run, differences(then, {"files": after, "pongbox": now["pongbox"]}))

    def _refuse_changes(self, run: RunFolder, now: Conditions) -> None:
        if not (stages := read_record(run)):
            stages = [{"settings": settings_in(read_config(run.config))}]
            if now["files"]:
                self._tell("older runs here do not say which version of your files made them.")
        for stage in stages:
            _refuse(run, differences(stage, now))

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            note(text)

    def run(self, trials: Sequence[Trial], scoring: Scoring) -> list[Outcome | Exception]:
        """Return each trial's outcome, or the error that ended it."""
        conditions = [self.check(trial) for trial in trials]
        outcomes: list[Any] = [known_outcome(trial, scoring) for trial in trials]
        waiting = [index for index, known in enumerate(outcomes) if not known]
        self._done += len(trials) - len(waiting)
        absolute = [trial._replace(path=trial.path.absolute()) for trial in trials]
        jobs = [(absolute[index], scoring, conditions[index]) for index in waiting]
        for number, outcome in self.pool.run(run_trial, jobs):
            trial = trials[waiting[number]]
            if isinstance(outcome, ConditionsChanged):
                raise outcome
            if isinstance(outcome, Outcome) and not RunFolder(trial.path).epochs():
                shared = f"Every node needs '{trial.path.parent}' on a shared disk."
                outcome = RunFailed(f"it left nothing here. {shared}")
            outcomes[waiting[number]] = outcome
            self._show(trial, outcome, scoring)
        return outcomes

    def skip(self, count: int) -> None:
        self._done += count

    def _show(self, trial: Trial, outcome: Outcome | Exception, scoring: Scoring) -> None:
        self._done, self._trained = self._done + 1, self._trained + 1
        if isinstance(outcome, Exception):
            result = f"failed: {outcome}"
        else:
            result = "diverged" if outcome.diverged else f"{outcome.score(scoring.counted):.1%}"
            for text in outcome.notes:
                self._tell(text)
        left = (time.monotonic() - self._started) / self._trained * (self.total - self._done)
        estimate = f"  ETA {duration(left)}" * (self._done < self.total)
        title = f"{trial.setting}, seed {trial.settings['seed']}"
        self.say(f"[{self._done}/{self.total}] {title}: {result}{estimate}")


def _refuse(run: RunFolder, changes: list[str]) -> None:
    if changes:
        copies = (
            f" Copies of your files as they were are in '{run.sources}'." * run.sources.is_dir()
        )
        raise ConditionsChanged(
            f"{'; '.join(changes)} since '{run.path}' was trained, and one table never mixes "
            f"conditions. Undo that, or give another --out.{copies}"
        )


def plan_for(settings: dict[str, Any], pool: JobPool) -> Plan:
    """Check a run's settings. With Ray, the device may be one that only the workers have."""
    if any(
        not isinstance(settings.get(side, ""), str | Spec | dict | type | Path)
        for side in ("left", "right")
    ):
        raise UserError("Each run needs a new player, so give a spec or a class, and no object.")
    return make_plan(settings | {"device": "cpu"} if pool.ray_address else settings)
