"""A study's folder, and running its runs: on every core, and never under mixed conditions."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...engine.parallel.jobs import JobPool
from ...training.run_files.provenance import Conditions, conditions_of, differences
from ...training.run_files.saved_run import SavedRun
from ...utils.errors import RunFailed, UserError, one_line
from ...utils.files.toml_file import read_toml, write_toml
from ...utils.notes import note
from ...utils.progress import ProgressBar
from ...utils.storage.run_folder import RunFolder, only_writer
from .scoring import (
    ConditionsChanged,
    Outcome,
    Scoring,
    StudyRun,
    keep_outcome,
    known_outcome,
    train_and_score,
)
from .terms import plan_for


class Study:
    """Runs batches of runs in one folder. `total` is how many there will be in all."""

    def __init__(self, command: str, path: Path, pool: JobPool, total: int, quiet: bool) -> None:
        self.command, self.path, self.pool, self.total = command, path, pool, total
        self.bar = ProgressBar(total, quiet)
        self._done = 0
        self._conditions: dict[str, Conditions] = {}
        self._code: Conditions = {"files": {}, "pongbox": {}}  # as the first run found each file
        self._told: set[str] = set()

    @property
    def record(self) -> Path:
        """The file that marks the folder as this command's, and holds what its runs share."""
        return self.path / f"{self.command}.toml"

    @contextlib.contextmanager
    def opened(self, shared: dict[str, str], first_runs: Sequence[StudyRun]) -> Iterator[None]:
        """Claim the folder, which has to be new, empty, or that of a study that `shared` fits."""
        if self.record.exists() and (stored := read_toml(self.record)) != shared:
            key = min(key for key in {*stored, *shared} if stored.get(key) != shared.get(key))
            raise UserError(f"'{self.path}' holds a study with another {key}. Give another --out.")
        for run in first_runs:
            self._check(run)
        with self.pool, self.bar:
            if not self.record.exists():
                RunFolder.create(self.path, self.command)
                write_toml(self.record, shared)
            with only_writer(
                self.path, f"Another command is at work in '{self.path}'. Wait for it."
            ):
                self._refuse_other_code()
                self.bar.say(
                    f"{self.total} runs in {self.path}. If it stops, the same command goes on."
                )
                self.bar.start_clock()
                yield

    def run(self, runs: Sequence[StudyRun], scoring: Scoring) -> list[Outcome]:
        """Return each run's outcome. One that fails or diverges has a `problem`, and scores 0."""
        distinct = {run.path: run for run in runs}
        conditions = {path: self._check(run) for path, run in distinct.items()}
        outcomes = {}
        for path, run in distinct.items():
            if known := known_outcome(run, scoring):
                keep_outcome(run, scoring, outcomes.setdefault(path, known))
        waiting = [run for path, run in distinct.items() if path not in outcomes]
        self.skip(len(runs) - len(waiting))
        jobs = [
            (run._replace(path=run.path.absolute()), scoring, conditions[run.path])
            for run in waiting
        ]
        for number, outcome in self.pool.run(train_and_score, jobs):
            run = waiting[number]
            if isinstance(outcome, ConditionsChanged | OSError):
                raise outcome
            if isinstance(outcome, Exception):
                is_worded = isinstance(outcome, UserError | RunFailed)
                outcome = Outcome(problem=str(outcome) if is_worded else one_line(outcome))
            elif not RunFolder(run.path).epochs():
                raise RunFailed(
                    f"A run left nothing here. Every node needs '{self.path}' on a shared disk."
                )
            keep_outcome(run, scoring, outcomes.setdefault(run.path, outcome))
            self._show(run, outcome)
        return [outcomes[run.path] for run in runs]

    def skip(self, count: int) -> None:
        self._done += count

    def _check(self, run: StudyRun) -> Conditions:
        """Return a run's conditions. Raise if its folder holds a run that had others."""
        key = str(sorted((k, str(v)) for k, v in run.settings.items() if k != "seed"))
        if key not in self._conditions:
            self._conditions[key] = now = conditions_of(plan_for(run.settings, self.pool).spec)
            if changes := self._changes_in_code(now, is_earlier=False):
                raise ConditionsChanged(
                    f"{'; '.join(changes)} since this began. Undo that, and go on."
                )
            self._code["files"] |= now["files"]
            self._code["pongbox"] |= now["pongbox"]
            self._code["versions"] = now["versions"]
        folder = RunFolder(run.path)
        if folder.epochs() and not SavedRun(folder.path).made_from:
            raise UserError(f"'{run.path}' does not say what it was made from. Give another --out.")
        for stage in SavedRun(folder.path).made_from if folder.epochs() else ():
            _refuse(folder, differences(stage, self._conditions[key]))
        return self._conditions[key]

    def _changes_in_code(self, other: Conditions, is_earlier: bool) -> list[str]:
        """Compare the files that both this study and some other conditions have."""
        shared = other.get("files", {}).keys() & self._code["files"].keys()
        own, theirs = (
            {"files": {name: one["files"][name] for name in shared}}
            | {kind: one[kind] for kind in ("pongbox", "versions") if kind in one}
            for one in (self._code, other)
        )
        return differences(theirs, own) if is_earlier else differences(own, theirs)

    def _refuse_other_code(self) -> None:
        """Raise if any run in the folder was made from other versions of the runs' code."""
        for folder in (RunFolder(record.parent) for record in self.path.rglob("made_from.json")):
            for stage in SavedRun(folder.path).made_from if folder.epochs() else ():
                _refuse(folder, self._changes_in_code(stage, is_earlier=True))

    def _show(self, run: StudyRun, outcome: Outcome) -> None:
        self._done += 1
        for text in outcome.notes:
            if text not in self._told:
                self._told.add(text)
                note(text)
        result = f"{outcome.score:.1%}"
        if outcome.problem:
            result = "diverged" if outcome.diverged else f"failed: {outcome.problem}"
        title = f"{run.setting}, seed {run.settings['seed']}"
        self.bar.show(self._done, f"[{self._done}/{self.total}] {title}: {result}", keep=True)


def _refuse(folder: RunFolder, changes: list[str]) -> None:
    if changes:
        copies = f" Copies of your files as they were are in '{folder.sources}'."
        raise ConditionsChanged(
            f"{'; '.join(changes)} since '{folder.path}' was trained, and one table never mixes "
            f"conditions. Undo that, or give another --out.{copies * folder.sources.is_dir()}"
        )
