"""What `tune` and `compare` share: trials on some seeds, and then fresh seeds to report."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.variants.saved import agreed_rules
from ...training.run_files.code_digests import digest
from ...utils.errors import UserError, import_extra
from ...utils.notes import note
from ..settings import StudySettings
from .groups import Group
from .sampler import Trial, Tuner
from .scoring import Outcome, scoring_for
from .space import given_ranges, space_for
from .study import Study
from .terms import StudyRow, check_run, on_equal_terms

CHOOSING_SEEDS_FROM = 1_000_000  # far from the seeds that are reported


def name_of(spec: Spec) -> str:
    return str(spec).removeprefix("<python>:")


class ModelSelection:
    """Some learners, checked and ready to be tuned equally. Nothing is written until it is open."""

    def __init__(
        self, command: str, learners: Mapping[str, Spec], s: StudySettings, quiet: bool
    ) -> None:
        self.s, is_comparison = s, command == "compare"
        names = "right", "code", "rules", "frames", "seconds", "device", "games"
        shared = {name: getattr(s, name) for name in names if getattr(s, name) is not None}
        shared |= {"gifs": False, "eval_every": 0, "save_every": 10**9}
        asked = {name: shared | {"left": spec} for name, spec in learners.items()}
        schemes = [check_run(given, bool(s.ray)) for given in asked.values()]
        for name, scheme in zip(learners, schemes, strict=True):
            if "left" not in scheme.learners:
                raise UserError(
                    f"{name} does not learn. To score against it, give it as --against."
                )
        self.rows = {row.name: row for row in on_equal_terms(asked, schemes, is_comparison)}
        self.tuners = self._tuners() if s.trials > 1 else {}
        self._choosing = scoring_for(schemes, s)._replace(with_curve=False, test_rules={})
        self._reporting = scoring_for(schemes, s, yardsticks=is_comparison)
        rules = agreed_rules(scheme.spec.rules for scheme in schemes)
        self._shared = {"right": str(Spec.parse(s.right)), "rules": str(rules)}
        self._shared |= {key: str(getattr(s, key)) for key in ("frames", "seconds", "games")}
        name = f"{command}-{digest(repr((list(learners), self._shared)))[:6]}"
        runs = len(self.tuners) * s.trials * s.tune_seeds + max(len(learners), 2) * s.seeds
        path = (s.out or Path("saves") / name).expanduser()
        self.study = Study(command, path, JobPool(s.workers, s.ray, s.device), runs, quiet)

    def _tuners(self) -> dict[str, Tuner]:
        import_extra("optuna", "tune")
        ranges, used, tuners = given_ranges(self.s.space), set(), {}
        for name, row in self.rows.items():
            spec, settings, own = row.given["left"], row.spec.players["left"].settings, {}
            for key, text in ranges.items():  # `KEY`, `left.KEY` or `LEARNER.KEY`
                owner, _, setting = key.rpartition(".")
                has_it = setting in type(settings).model_fields or len(self.rows) == 1
                if owner in (name.lower(), spec.name) or (owner in ("", "left") and has_it):
                    own[setting] = text
                    used.add(key)
            if not (space := space_for(settings, list(spec.options), own)):
                raise UserError(
                    f"{name} has no settings to search. Name some, as in --space lr=1e-4..1e-1."
                )
            defaults = {key: getattr(settings, key) for key in space}
            tuners[name] = Tuner(name, spec, space, defaults, self.s.seed)
        if unused := ranges.keys() - used:
            raise UserError(f"--space {min(unused)} is no setting of {' or '.join(self.rows)}.")
        return tuners

    def opened(self) -> contextlib.AbstractContextManager[None]:
        return self.study.opened(self._shared)

    def _row(self, learner: str, spec: Spec) -> StudyRow:
        """Return a row that is named after its spec, so that its finished runs are found again."""
        return replace(self.rows[learner].with_left(spec), name=name_of(spec))

    def tune(self) -> None:
        """Run every learner's trials, a batch of each at a time."""
        s, tried = self.s, list[tuple[Trial, Sequence[Outcome]]]()
        seeds = [CHOOSING_SEEDS_FROM + s.seed + i for i in range(s.tune_seeds)]
        for start in range(0, s.trials if self.tuners else 0, s.batch):
            count, trials, rows = min(s.batch, s.trials - start), [], []
            for name, tuner in self.tuners.items():
                for trial in tuner.ask(count):
                    try:
                        check_run((row := self._row(name, trial.spec)).given, bool(s.ray))
                    except UserError as error:
                        note(f"{trial.spec} cannot run: {error}")
                        tried.append((trial, [Outcome(problem=str(error))]))
                    else:
                        trials.append(trial)
                        rows.append(row)
            groups = self.study.train(rows, seeds, self._choosing)
            self.study.done += (count * len(self.tuners) - len(rows)) * len(seeds)
            for trial, group in zip(trials, groups, strict=True):
                tried.append((trial, group.outcomes))
                if trial.number == 0:
                    _refuse_if_broken(group)
            scoring = self._choosing.settled([one for _, outcomes in tried for one in outcomes])
            for trial, outcomes in tried:
                trial.scores = [scoring.of(outcome.final()) for outcome in outcomes]
                trial.problem = next((one.problem for one in outcomes if one.problem), None)

    def winner(self, learner: str) -> Spec:
        return self.tuners[learner].best.spec if self.tuners else self.rows[learner].given["left"]

    def on_fresh_seeds(self, finalists: Mapping[str, tuple[str, Spec]]) -> list[Group]:
        """Train finalists, each a learner and its spec by title, on seeds that chose nothing."""
        rows = [self._row(*one) for one in finalists.values()]
        seeds = range(self.s.seed, self.s.seed + self.s.seeds)
        groups = self.study.train(rows, seeds, self._reporting)
        for group in groups:
            _refuse_if_broken(group)
        return [replace(group, name=title) for title, group in zip(finalists, groups, strict=True)]


def _refuse_if_broken(group: Group) -> None:
    """An error on every seed is a fault in the learner's code, and no result."""
    if all(one.problem and not one.diverged for one in group.outcomes):
        raise UserError(group.outcomes[0].problem)
