"""What `tune` and `compare` share: trials on some seeds, and then fresh seeds to report."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.rules import one_of
from ...training.run_files.code_digests import digest
from ...utils.errors import UserError, import_extra
from ...utils.notes import note
from ..settings import StudySettings
from .results import Group, groups_of
from .sampler import Trial, Tuner
from .scoring import Outcome, StudyRun
from .space import given_ranges, space_for
from .study import Study
from .terms import at_one_budget, on_equal_terms, plan_for, scoring_for

CHOOSING_SEEDS_FROM = 1_000_000  # far from the seeds that are reported


class ModelSelection:
    """Some learners, checked and ready to be tuned equally. Nothing is written until it is open."""

    def __init__(
        self, command: str, learners: Mapping[str, Spec], s: StudySettings, quiet: bool
    ) -> None:
        self.s, self.pool = s, JobPool(s.workers, s.ray, s.device)
        names = "rules", "frames", "seconds", "device", "games"
        shared = {name: getattr(s, name) for name in names if getattr(s, name) is not None}
        shared |= {"right": s.right, "code": s.code}
        shared |= {"gifs": False, "eval_every": 0, "save_every": 10**9}
        settings = [shared | {"left": spec} for spec in learners.values()]
        plans = [plan_for(one, self.pool) for one in settings]
        for name, plan in zip(learners, plans, strict=True):
            if not plan.entrants["left"].learner:
                raise UserError(
                    f"{name} does not learn. To score against it, give it as --against."
                )
        self.plans, self.rules = plans, one_of(plan.spec.rules for plan in plans)
        settings = at_one_budget(on_equal_terms(settings, plans, command == "compare"), plans)
        self.settings = dict(zip(learners, settings, strict=True))
        self.trials = self._trials() if s.trials > 1 else {}
        self.scoring = scoring_for(plans, s)
        self._shared = {"right": str(Spec.parse(s.right)), "rules": str(self.rules)}
        self._shared |= {key: str(getattr(s, key)) for key in ("frames", "seconds", "games")}
        name = f"{command}-{digest(repr((list(learners), self._shared)))[:6]}"
        each = s.trials * s.tune_seeds * (s.trials > 1) + s.seeds * (2 if command == "tune" else 1)
        path = (s.out or Path("saves") / name).expanduser()
        self.study = Study(command, path, self.pool, len(learners) * each, quiet)

    def _trials(self) -> dict[str, Tuner]:
        import_extra("optuna", "tune")
        ranges, used, trials = given_ranges(self.s.space), set(), {}
        for name, given in self.settings.items():
            spec, own = given["left"], {}
            settings = plan_for(given, self.pool).entrants["left"].player.settings
            for key, text in ranges.items():  # `KEY`, `left.KEY` or `LEARNER.KEY`
                owner, _, setting = key.rpartition(".")
                has_it = setting in type(settings).model_fields or len(self.settings) == 1
                if owner in (name.lower(), spec.name) or (owner in ("", "left") and has_it):
                    own[setting] = text
                    used.add(key)
            if not (space := space_for(settings, list(spec.options), own)):
                raise UserError(
                    f"{name} has no settings to search. Name some, as in --space lr=1e-4..1e-1."
                )
            defaults = {key: getattr(settings, key) for key in space}
            trials[name] = Tuner(name, spec, space, defaults, self.s.seed)
        if unused := ranges.keys() - used:
            raise UserError(f"--space {min(unused)} is no setting of {' or '.join(self.settings)}.")
        return trials

    def opened(self) -> contextlib.AbstractContextManager[None]:
        first = [self._run(name, own["left"], self.s.seed) for name, own in self.settings.items()]
        return self.study.opened(self._shared, first)

    def _run(self, learner: str, spec: Spec, seed: int) -> StudyRun:
        """Return a run. Its folder is named after its settings, so that a finished one is found."""
        setting = str(spec).removeprefix("<python>:")
        readable = re.sub(r"[^\w.,=+-]", "_", str(Spec(Path(spec.head).stem, spec.options)))
        name = f"{readable.strip('._')[:100]}-{digest(str(spec))[:6]},seed={seed}"
        settings = self.settings[learner] | {"left": spec, "seed": seed}
        return StudyRun(self.study.path / name, setting, settings)

    def tune(self) -> None:
        """Run every learner's trials, a batch of each at a time."""
        s = self.s
        seeds = [CHOOSING_SEEDS_FROM + s.seed + i for i in range(s.tune_seeds)]
        for start in range(0, s.trials, s.batch):
            count, waiting = min(s.batch, s.trials - start), list[tuple[Trial, StudyRun]]()
            for name, trials in self.trials.items():
                for trial in trials.ask(count):
                    runs = [self._run(name, trial.spec, seed) for seed in seeds]
                    waiting += [(trial, run) for run in runs if self._can_run(trial, runs[0])]
            self.study.skip(count * len(seeds) * len(self.trials) - len(waiting))
            scoring = self.scoring._replace(with_curve=False, test_rules={})
            outcomes = self.study.run([run for _, run in waiting], scoring)
            for (trial, _), outcome in zip(waiting, outcomes, strict=True):
                trial.scores.append(outcome.score)
                trial.problem = trial.problem or outcome.problem
            for trials in self.trials.values() if not start else ():
                pairs = zip(waiting, outcomes, strict=True)
                _refuse_if_broken([one for (trial, _), one in pairs if trial is trials.all[0]])

    def _can_run(self, trial: Trial, run: StudyRun) -> bool:
        if not trial.problem:
            try:
                plan_for(run.settings, self.pool)
            except UserError as error:
                note(f"{trial.spec} scores 0: {error}")
                trial.scores, trial.problem = [0.0], str(error)
        return not trial.problem

    def winner(self, learner: str) -> Spec:
        return self.trials[learner].best.spec if self.trials else self.settings[learner]["left"]

    def on_fresh_seeds(self, finalists: Mapping[str, tuple[str, Spec]]) -> list[Group]:
        """Train finalists, each a learner and its spec by title, on seeds that chose nothing."""
        seeds = range(self.s.seed, self.s.seed + self.s.seeds)
        runs = [self._run(*one, seed) for one in finalists.values() for seed in seeds]
        groups = groups_of(
            [title for title in finalists for _ in seeds], runs, self.study.run(runs, self.scoring)
        )
        for group in groups:
            _refuse_if_broken(group.outcomes)
        return groups


def _refuse_if_broken(outcomes: Sequence[Outcome]) -> None:
    """An error on every seed is a fault in the learner's code, and no result."""
    if all(one.problem and not one.diverged for one in outcomes):
        raise UserError(outcomes[0].problem)
