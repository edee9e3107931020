"""Choosing the settings of one learner's trials with Optuna.

Nothing of Optuna's is stored. Trials are asked for in batches of a fixed size, each with a sampler
seeded by its number, and told in order. So a study is rebuilt from its runs' scores alone, and does
not depend on the number of workers.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from ...players.store.specs import Spec
from ...utils.errors import import_extra
from ...utils.seeds import derive
from ...utils.settings import as_text
from .space import Range, Space

RANDOM_TRIALS = 6  # TPE takes over once this many trials have been scored
TPE_DRAWS, RANDOM_DRAWS = 8, 2000  # attempts at settings that have not been tried


@dataclass
class Trial:
    """Some settings, and their score on each of the seeds for choosing."""

    number: int
    values: dict[str, Any]  # of the settings that are searched
    spec: Spec
    chosen_by: str  # "defaults", "random" or "TPE"
    scores: list[float] = field(default_factory=list)
    problem: str | None = None  # why a seed diverged or failed

    @property
    def score(self) -> float:
        return fmean(self.scores)


class Tuner:
    """One learner's trials. The first has its `defaults`."""

    def __init__(
        self, name: str, spec: Spec, space: Space, defaults: dict[str, Any], seed: int
    ) -> None:
        self.name, self.spec, self.space, self.defaults = name, spec, space, defaults
        self.seed = seed
        self.all: list[Trial] = []

    @property
    def best(self) -> Trial:
        """The highest score. Among equals it is the earliest, which may be the defaults."""
        return max(self.all, key=lambda one: (one.score, -one.number))

    def count(self, chosen_by: str) -> int:
        return sum(trial.chosen_by == chosen_by for trial in self.all)

    @property
    def edge_remarks(self) -> list[str]:
        return [
            f"{self.name}'s best {key}, {value}, is at the edge of its range, {self.space[key]}. A "
            "better one may lie beyond."
            for key, value in self.best.values.items()
            if self.best.number and self.space[key].is_at_edge(value)
        ]

    def ask(self, count: int) -> list[Trial]:
        """Add the next trials, whose scores the caller fills in.

        Runs repeat exactly, so no settings are tried twice. There are fewer once all have been.
        """
        scored = list(self.all)
        if not scored:
            self.all.append(Trial(0, self.defaults, self.spec, "defaults"))
        for number in range(len(self.all), len(scored) + count):
            tried = [_as_texts(one.values) for one in self.all]
            new = (one for one in self._draws(scored, number) if _as_texts(one[0]) not in tried)
            if not (found := next(new, None)):
                break
            values, chosen_by = found
            self.all.append(Trial(number, values, self.spec.with_options(**values), chosen_by))
        return self.all[len(scored) :]

    def _draws(self, scored: list[Trial], number: int) -> Iterator[tuple[dict[str, Any], str]]:
        """Yield values for a trial, and what chose them: TPE once it can, and then chance."""
        optuna = import_extra("optuna", "tune")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = derive(self.seed, "trial", number) % 2**32
        forms = {name: _distribution(optuna, one) for name, one in self.space.items()}
        known = [
            optuna.trial.create_trial(
                params={
                    n: as_text(v) if self.space[n].choices else v for n, v in one.values.items()
                },
                distributions=forms,
                value=one.score,
            )
            for one in scored
            if all(self.space[name].holds(value) for name, value in one.values.items())
        ]
        # Optuna's own defaults for these differ between its versions.
        how = {"multivariate": True, "constant_liar": False, "n_ei_candidates": 24}
        with warnings.catch_warnings(action="ignore"):  # version 4 calls multivariate experimental
            tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS, **how)
        for name, sampler, draws in (
            ("TPE", tpe, TPE_DRAWS * (len(known) >= RANDOM_TRIALS)),
            ("random", optuna.samplers.RandomSampler(seed), RANDOM_DRAWS),
        ):
            study = optuna.create_study(direction="maximize", sampler=sampler)
            study.add_trials(known)
            for _ in range(draws):
                drawn = study.ask(forms).params
                yield {key: _rounded(drawn[key], one) for key, one in self.space.items()}, name


def _as_texts(values: dict[str, Any]) -> list[str]:
    return [as_text(value) for value in values.values()]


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
