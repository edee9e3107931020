"""A study's folder, and running its runs: on every core, and never under mixed conditions."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.scores import WINS
from ...training.config import LIMITS
from ...training.run_files.provenance import Conditions, differences
from ...training.run_files.saved_run import SavedRun
from ...utils.errors import RunFailed, UserError, reason_for
from ...utils.files.atomic import write_text
from ...utils.files.toml_file import read_toml, write_toml
from ...utils.notes import note
from ...utils.progress import ProgressBar
from ...utils.seeds import derive
from ...utils.storage.run_folder import RunFolder, only_writer
from .groups import Group, Meetings
from .jobs import ConditionsChanged, meet, train_and_score
from .scoring import Outcome, Scoring
from .terms import StudyRow, folder_name

MOST_MEETING = 20  # the rows of a larger study do not meet


class StudyRun(NamedTuple):
    row: StudyRow
    seed: int
    folder: RunFolder

    def key(self, scoring: Scoring) -> str:
        """Return all that decides its outcome, beside the conditions."""
        config = self.row.spec.config
        asked = [getattr(config, name) for name in (*LIMITS, "eval_every", "eval_points")]
        return json.dumps([*asked, scoring.key, scoring.with_curve, *scoring.test_rules])

    def kept_outcomes(self) -> dict[str, Any]:
        return SavedRun(self.folder.path).scored.get("outcomes", {}) if self.folder.epochs() else {}

    def keep(self, scoring: Scoring, outcome: Outcome) -> None:
        """Write its scores.json. A run that failed, and did not diverge, is tried again later."""
        kept = self.kept_outcomes()
        if outcome.diverged or not outcome.problem:
            kept[self.key(scoring)] = outcome._replace(notes=())._asdict()
        about = {"setting": self.row.name, "score": scoring.of(outcome.final())}
        about |= {"scored_by": scoring.score.name, "against": scoring.counted}
        about |= {"points": scoring.points, "side": outcome.side, "problem": outcome.problem}
        if self.folder.epochs():
            write_text(self.folder.scores, json.dumps(about | {"outcomes": kept}))


class Study:
    """Runs batches of rows in one folder. `total` is how many runs there will be in all."""

    def __init__(self, command: str, path: Path, pool: JobPool, total: int, quiet: bool) -> None:
        self.command, self.path, self.pool, self.total = command, path, pool, total
        self.record = path / f"{command}.toml"  # marks the folder, and holds what its runs share
        self.bar, self.done = ProgressBar(total, quiet), 0
        self._code: Conditions = {"files": {}}  # what the first of the folder's runs was made from
        self._told: set[str] = set()

    @contextlib.contextmanager
    def opened(self, shared: dict[str, str]) -> Iterator[None]:
        """Claim the folder, which has to be new, empty, or that of a study that `shared` fits."""
        if self.record.exists() and (stored := read_toml(self.record)) != shared:
            key = min(key for key in {*stored, *shared} if stored.get(key) != shared.get(key))
            raise UserError(f"'{self.path}' holds a study with another {key}. Give another --out.")
        with self.pool, self.bar:
            if not self.record.exists():
                RunFolder.create(self.path, self.command)
                write_toml(self.record, shared)
            busy = f"Another command is at work in '{self.path}'. Wait for it."
            with only_writer(self.path, busy):
                for run in (SavedRun(file.parent) for file in self.path.rglob("made_from.json")):
                    for stage in run.made_from if run.folder.epochs() else ():
                        self._refuse(self._changes_in_code(stage))
                yield

    def train(
        self, rows: Sequence[StudyRow], seeds: Sequence[int], scoring: Scoring
    ) -> list[Group]:
        """Train and score each row on each seed, except for what the folder holds already."""
        table = [[self._run(row, seed) for seed in seeds] for row in rows]
        runs, outcomes = {run.folder.path: run for own in table for run in own}, {}
        for path, run in runs.items():
            if known := run.kept_outcomes().get(run.key(scoring)):
                outcomes[path] = Outcome(**known)
        if not self.done:
            self.bar.say(
                f"{self.total} runs in {self.path}. If it stops, the same command goes on."
            )
            self.bar.start_clock()
        waiting = [run for path, run in runs.items() if path not in outcomes]
        self.done += len(rows) * len(seeds) - len(waiting)
        jobs = [
            (folder.path.absolute(), row.given | {"seed": seed}, scoring, row.conditions)
            for row, seed, folder in waiting
        ]
        for number, result in self.pool.run(train_and_score, jobs):
            run = waiting[number]
            outcomes[run.folder.path] = outcome = self._outcome(run, result)
            run.keep(so_far := scoring.settled([outcome]), outcome)
            self._show(run, so_far, outcome)
        scoring = scoring.settled([*outcomes.values()])
        for path, run in runs.items():
            run.keep(scoring, outcomes[path])
        paths = [[run.folder.path for run in own] for own in table]
        return [
            Group(row.name, row, seeds, own, [outcomes[path] for path in own], scoring)
            for row, own in zip(rows, paths, strict=True)
        ]

    def meetings(self, groups: Sequence[Group]) -> Meetings:
        """Play every seed of each row against every seed of each other, where winning is the aim.

        Rows that have learnt different games do not meet.
        """
        rules, *other_rules = {group.row.spec.rules.physics() for group in groups}
        scoring, seeds = groups[0].scoring, groups[0].seeds
        if other_rules or scoring.score is not WINS or not 2 <= len(groups) <= MOST_MEETING:
            return Meetings({}, 0)
        self.bar.say("Playing the rows against each other…")
        pairs, jobs, shares = list(itertools.combinations(groups, 2)), [], {}
        points = max(scoring.points // len(seeds), 2)
        for pair in pairs:
            code = [one for group in pair for one in group.row.spec.config.named_code()]
            seed = derive(seeds[0], "meeting", pair[0].name, pair[1].name)
            jobs.append((*map(_final_players, pair), points, seed, rules, code))
        for number, table in self.pool.run(meet, jobs):
            if isinstance(table, Exception):
                raise table
            first, second = (group.name for group in pairs[number])
            shares |= {(first, second): table, (second, first): 1 - table.T}
        return Meetings(shares, points)

    def _run(self, row: StudyRow, seed: int) -> StudyRun:
        """Return a row's run. Raise if its folder holds a run that had other conditions."""
        saved = SavedRun(self.path / f"{folder_name(row.name)},seed={seed}".lstrip(","))
        self._refuse(self._changes_in_code(row.conditions))
        if saved.folder.epochs() and not saved.made_from:
            raise UserError(
                f"'{saved.path}' does not say what it was made from. Give another --out."
            )
        for stage in saved.made_from if saved.folder.epochs() else ():
            self._refuse(differences(stage, row.conditions))
        return StudyRun(row, seed, saved.folder)

    def _changes_in_code(self, conditions: Mapping[str, Any]) -> list[str]:
        """Compare a run's code with that of the runs before it, in the files that both have."""
        code = {kind: conditions[kind] for kind in ("pongbox", "versions") if kind in conditions}
        own, known = conditions.get("files", {}), self._code["files"]
        self._code = code | self._code | {"files": own | known}
        return differences(self._code, code | {"files": known | own})

    def _refuse(self, changes: list[str]) -> None:
        if changes:
            raise ConditionsChanged(
                f"{'; '.join(changes)} since the runs in '{self.path}' were trained, and one table "
                "never mixes conditions. Undo that, or give another --out. Each run keeps any "
                "files of yours as they were, in its folder sources."
            )

    def _outcome(self, run: StudyRun, result: Outcome | Exception) -> Outcome:
        if isinstance(result, ConditionsChanged | OSError):
            raise result
        if isinstance(result, Exception):
            return Outcome(problem=reason_for(result))
        if not run.folder.epochs():
            raise RunFailed(
                f"A run left nothing here. Every node needs '{self.path}' on a shared disk."
            )
        return result

    def _show(self, run: StudyRun, scoring: Scoring, outcome: Outcome) -> None:
        self.done += 1
        for text in outcome.notes:
            if text not in self._told:
                self._told.add(text)
                note(text)
        result = f"{scoring.score.words} {scoring.score.scale.text(scoring.of(outcome.final()))}"
        if outcome.problem:
            result = "diverged" if outcome.diverged else f"failed: {outcome.problem}"
        title = f"{run.row.name}, seed {run.seed}".lstrip(", ")
        self.bar.show(self.done, f"[{self.done}/{self.total}] {title}: {result}", keep=True)


def _final_players(group: Group) -> list[Spec | None]:
    """Return each seed's first learner at the budget, or None if the run diverged or failed."""
    return [
        None
        if outcome.problem
        else Spec(str(RunFolder(path.absolute()).epoch(outcome.curve[-1]["epoch"])))
        for path, outcome in zip(group.paths, group.outcomes, strict=True)
    ]
