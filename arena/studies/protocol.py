"""What tuning and comparing share: one budget, trials on some seeds, and fresh seeds to report."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...training.provenance import digest
from ...utils.atomic import check_output
from ...utils.errors import UserError, import_extra, note
from ..settings import StudySettings
from .bench import YARDSTICKS, Bench, Say, plan_for, scoring_by, usual_opponents
from .space import given_ranges, space_for
from .trials import Outcome, Scoring, Trial
from .tuner import Candidate, Tuner

CHOOSING_SEEDS_FROM = 1_000_000  # far from the seeds that are reported
EPOCHS, MOST_EPOCH_FRAMES = 40, 250_000  # short epochs, so that a run stops close to its budget


class Protocol:
    """Some learners, checked and ready to be tuned equally. Nothing is written until they run."""

    def __init__(
        self, what: str, learners: Mapping[str, Spec], s: StudySettings, pool: JobPool
    ) -> None:
        self.s, self.pool, self.learners = s, pool, dict(learners)
        self._epochs: dict[str, int] = {}
        plans = {
            name: plan_for(self._shared() | {"left": spec}, pool) for name, spec in learners.items()
        }
        self.plans, self.rules = plans, next(iter(plans.values())).rules
        ranges, self.tuners = given_ranges(s.space), {}
        used: set[str] = set()
        for name, plan in plans.items():
            if not (learner := plan.scheme.entrants["left"].learner):
                raise UserError(
                    f"{name} does not learn. To score against it, give it as --against."
                )
            most = s.frames // EPOCHS if s.frames else MOST_EPOCH_FRAMES
            usual = learner.frames_per_epoch()
            self._epochs[name] = usual if plan.scheme.kind == "league" else max(min(usual, most), 1)
            own = self._ranges_for(name, ranges, type(learner.settings).model_fields, used)
            space = (
                space_for(learner.settings, list(learners[name].options), own)
                if s.trials > 1
                else {}
            )
            if s.trials > 1 and not space:
                raise UserError(
                    f"{name} has no settings to search. Name some, as in --space lr=1e-4..1e-1."
                )
            defaults = {key: getattr(learner.settings, key) for key in space}
            self.tuners[name] = Tuner(learners[name], space, defaults, s.seed)
        for key in ranges.keys() - used if s.trials > 1 else ():
            raise UserError(f"--space {key} is no setting of {' or '.join(learners)}.")
        if s.trials > 1:
            import_extra("optuna", "tune")
        against = s.against or usual_opponents(list(plans.values()), [s.right])
        self.scoring = scoring_by(against, s.points, [self.rules], s.code)
        self.against = list(self.scoring.against)
        asked = s.model_dump(include={"rules", "frames", "seconds"}) | {
            "right": str(Spec.parse(s.right))
        }
        self.path = s.out or Path("saves") / f"{what}-{digest(repr((list(learners), asked)))[:6]}"
        self._asked = asked
        check_output(self.path / "summary.csv")

    def _ranges_for(
        self, name: str, ranges: dict[str, Any], fields: Any, used: set[str]
    ) -> dict[str, Any]:
        """Return the ranges that apply to a learner: `KEY`, `left.KEY` or `LEARNER.KEY`."""
        own = {}
        for key, text in ranges.items():
            owner, _, setting = key.rpartition(".")
            is_named = owner in (name.lower(), self.learners[name].name)
            if is_named or (
                owner in ("", "left") and (setting in fields or len(self.learners) == 1)
            ):
                own[setting] = text
                used.add(key)
        return own

    def _shared(self) -> dict[str, Any]:
        s = self.s
        given = s.model_dump(
            include={"rules", "frames", "seconds", "device", "games"}, exclude_none=True
        )
        bare = {"gifs": False, "eval_every": 0, "save_every": 10**9}
        return given | bare | {"right": s.right, "code": s.code}

    def trial(self, learner: str, spec: Spec, seed: int, setting: str) -> Trial:
        """Return a run. Its folder is named after its settings, so that a finished one is found."""
        settings = self._shared() | {
            "left": spec,
            "seed": seed,
            "frames_per_epoch": self._epochs[learner],
        }
        kind = re.sub(r"\W+", "_", Path(spec.head).stem)[:40]
        name = f"{kind}-{digest(repr((str(spec), self._asked, self.s.games)))[:8]},seed={seed}"
        return Trial(self.path / name, setting, settings)

    @property
    def choosing_seeds(self) -> list[int]:
        return [CHOOSING_SEEDS_FROM + self.s.seed + i for i in range(self.s.tune_seeds)]

    @property
    def fresh_seeds(self) -> list[int]:
        return [self.s.seed + i for i in range(self.s.seeds)]

    def bench(self, finalists: int, say: Say) -> Bench:
        """Make the bench, after checking that the folder holds no runs from other code."""
        tuning = self.s.trials * self.s.tune_seeds * (self.s.trials > 1)
        bench = Bench(self.pool, len(self.learners) * (tuning + finalists * self.s.seeds), say)
        for name, spec in self.learners.items():
            bench.check(self.trial(name, spec, self.s.seed, name))
        bench.refuse_other_code(self.path)
        say(f"{bench.total} runs in {self.path}. If it stops, the same command goes on.")
        return bench

    def tune(self, bench: Bench) -> None:
        """Run every learner's trials, a batch of each at a time."""
        s = self.s
        for start in range(0, s.trials if s.trials > 1 else 0, s.batch):
            waiting: list[tuple[Candidate, Trial]] = []
            for name, tuner in self.tuners.items():
                for one in tuner.ask(min(s.batch, s.trials - start)):
                    trials = [
                        self.trial(name, one.spec, seed, str(one.spec))
                        for seed in self.choosing_seeds
                    ]
                    if self._is_possible(one, trials[0]):
                        waiting += [(one, trial) for trial in trials]
                    else:
                        bench.skip(len(trials))
            distinct = {trial.path: trial for _, trial in waiting}  # Optuna may repeat itself
            bench.skip(len(waiting) - len(distinct))
            outcomes = dict(
                zip(distinct, bench.run(list(distinct.values()), self.scoring), strict=True)
            )
            for one, trial in waiting:
                if isinstance(outcome := outcomes[trial.path], Exception):
                    if one.number == 0 or not isinstance(outcome, UserError):
                        raise outcome
                    outcome = Outcome(diverged=str(outcome))
                one.scores.append(outcome.score())
                one.problem = one.problem or outcome.diverged

    def _is_possible(self, candidate: Candidate, trial: Trial) -> bool:
        try:
            plan_for(trial.settings, self.pool)
        except UserError as error:
            note(f"{candidate.spec} scores 0: {error}")
            candidate.scores, candidate.problem = [0.0], str(error)
        return not candidate.problem

    def winner(self, name: str) -> Spec:
        tuner = self.tuners[name]
        return tuner.best.spec if tuner.candidates else tuner.spec

    def on_fresh_seeds(
        self, bench: Bench, finalists: Sequence[tuple[str, Spec, str]], scoring: Scoring
    ) -> list[list[tuple[Trial, Outcome]]]:
        """Train finalists, each a learner, a spec and a title, on seeds that chose nothing."""
        trials = [
            [self.trial(name, spec, seed, title) for seed in self.fresh_seeds]
            for name, spec, title in finalists
        ]
        distinct = {trial.path: trial for own in trials for trial in own}
        bench.skip(sum(map(len, trials)) - len(distinct))
        outcomes = {}
        for path, outcome in zip(
            distinct, bench.run(list(distinct.values()), scoring), strict=True
        ):
            if isinstance(outcome, Exception):
                raise outcome
            outcomes[path] = outcome
        return [[(trial, outcomes[trial.path]) for trial in own] for own in trials]

    def edge_remarks(self, name: str) -> list[str]:
        tuner = self.tuners[name]
        values = tuner.best.values if tuner.candidates and tuner.best.number else {}
        return [
            f"{name}'s best {key}, {value}, is at the edge of its range, {tuner.space[key]}. A "
            "better one may lie beyond."
            for key, value in values.items()
            if tuner.space[key].is_at_edge(value)
        ]

    def with_yardsticks(self) -> Scoring:
        against = [*self.scoring.against.values(), *YARDSTICKS]
        scoring = scoring_by(against, self.s.points, [self.rules], self.s.code)
        return scoring._replace(counted=tuple(self.scoring.against))

    def describe(self) -> str:
        """Return the protocol as a paragraph for a paper."""
        s = self.s
        budget = f"{s.frames:,} frames" if s.frames else f"{s.seconds:g} s of training on one core"
        rules = "the default rules" if str(self.rules) == "default" else f"the rules {self.rules}"
        mean, each = ("mean ", " each") if len(self.against) > 1 else ("", "")
        text = (
            f"Each run had a budget of {budget}, and trained against {Spec.parse(s.right)} under "
            f"{rules}. A run's score is its final player's {mean}win rate against "
            f"{' and '.join(self.against)}, over {s.points:,} fresh points{each}. "
            "A run that diverged scores 0. "
        )
        if s.trials > 1:
            ranges = "; ".join(
                f"{name}: " + ", ".join(f"{key} in {one}" for key, one in tuner.space.items())
                for name, tuner in self.tuners.items()
            )
            text += (
                f"Each learner had {s.trials} trials of Optuna's TPE, the first with its defaults, "
                f"in batches of {s.batch} and without pruning ({ranges}). Each trial was scored on "
                f"{s.tune_seeds} seed(s), and the best was then trained on {s.seeds} other seeds, "
                "which alone are reported. "
            )
        else:
            text += f"No learner was tuned, and each was trained on {s.seeds} seeds. "
        return text + "Intervals are 95% Student intervals of the mean, with the seed as the unit."
