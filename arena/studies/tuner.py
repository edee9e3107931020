"""Choosing the settings of one learner's trials with Optuna.

Nothing of Optuna's is stored. Trials are asked for in batches of a fixed size, each with a sampler
seeded by its number, and told in order. So a study is rebuilt from its runs' scores alone, and does
not depend on the number of workers.
"""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ...players.store.specs import Spec
from ...utils.errors import import_extra
from ...utils.seeds import derive
from ...utils.settings import as_text
from .space import Range, Space

RANDOM_TRIALS = 6  # Optuna draws this many at random, before it models the scores


@dataclass
class Candidate:
    """One trial: some settings, and their score on each of the seeds for choosing."""

    number: int
    values: dict[str, Any]  # of the settings that are searched
    spec: Spec
    scores: list[float]
    problem: str | None = None  # why it scored 0

    @property
    def score(self) -> float:
        return fmean(self.scores)


class Tuner:
    def __init__(self, spec: Spec, space: Space, defaults: dict[str, Any], seed: int) -> None:
        self.spec, self.space, self.defaults, self.seed = spec, space, defaults, seed
        self.candidates: list[Candidate] = []

    @property
    def best(self) -> Candidate:
        """The highest score. Among equals it is the earliest, which may be the defaults."""
        return max(self.candidates, key=lambda one: (one.score, -one.number))

    def ask(self, count: int) -> list[Candidate]:
        """Add the next trials. The first of all has the defaults. Fill in their scores."""
        first, told = len(self.candidates), list(self.candidates)
        for number in range(first, first + count):
            if number == 0 or not self.space:
                self.candidates.append(Candidate(number, self.defaults, self.spec, []))
            else:
                values = self._suggest(told, number)
                self.candidates.append(
                    Candidate(number, values, self.spec.with_options(**values), [])
                )
        return self.candidates[first:]

    def _suggest(self, told: list[Candidate], number: int) -> dict[str, Any]:
        optuna = import_extra("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = derive(self.seed, "trial", number) % 2**32
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        forms = {name: _distribution(optuna, one) for name, one in self.space.items()}
        for one in told:
            if all(self.space[name].holds(value) for name, value in one.values.items()):
                params = {
                    n: as_text(v) if self.space[n].choices else v for n, v in one.values.items()
                }
                study.add_trial(
                    optuna.trial.create_trial(params=params, distributions=forms, value=one.score)
                )
        return {
            name: _rounded(value, self.space[name])
            for name, value in study.ask(forms).params.items()
        }


def _distribution(optuna: Any, searched: Range) -> Any:
    kinds = optuna.distributions
    if searched.choices:
        return kinds.CategoricalDistribution(searched.choices)
    kind = kinds.IntDistribution if searched.is_whole else kinds.FloatDistribution
    return kind(searched.low, searched.high, log=searched.is_log)


def _rounded(value: Any, searched: Range) -> Any:
    """Keep three digits, so that the spec to paste is short and is exactly what ran."""
    if not isinstance(value, float):
        return value
    rounded = float(f"{value:.3g}")
    return (
        rounded if searched.holds(rounded) and searched.high - searched.low > value / 20 else value
    )
