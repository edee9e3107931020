"""A study's rows once they have been trained, each with a run for each seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ...players.store.specs import Spec
from ...training.curves.curves import Curve
from ...training.run_files.saved_run import SavedRun
from ...utils.aids import Aids
from ...utils.statistics.intervals import mean_and_radius
from .jobs import CURVE_STEPS
from .scoring import Outcome, Scoring
from .terms import StudyRow


class Meetings(NamedTuple):
    # One row's share of the points against another, [its seeds, the other's], by their names.
    shares: dict[tuple[str, str], np.ndarray]
    points: int  # that each pair of seeds played


@dataclass(frozen=True)
class Group:
    """The runs of one row."""

    name: str  # in the table
    row: StudyRow
    seeds: Sequence[int]
    paths: Sequence[Path]
    outcomes: Sequence[Outcome]
    scoring: Scoring

    @property
    def label(self) -> str:
        """Its name with its aids, for a figure."""
        return "+".join([self.name, *self.aids])

    @property
    def spec(self) -> str:
        """Its left player, as a spec to paste."""
        return str(Spec.parse(self.row.given.get("left", "ac")))

    @cached_property
    def scores(self) -> list[float]:
        return self.scores_of(None)

    def scores_of(self, learner: str | None, *against: str) -> list[float]:
        return [self.scoring.of(outcome.final(learner), against) for outcome in self.outcomes]

    def scores_under(self, test_rules: str) -> list[float]:
        return [self.scoring.under(outcome, test_rules) for outcome in self.outcomes]

    @property
    def finished(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.problem]

    @property
    def failed(self) -> int:
        return len(self.outcomes) - len(self.finished)

    @cached_property
    def runs(self) -> list[SavedRun]:
        """What the runs' folders hold, as far as the budget."""
        return [
            SavedRun(path, last_epoch=outcome.curve[-1]["epoch"] if outcome.curve else None)
            for path, outcome in zip(self.paths, self.outcomes, strict=True)
        ]

    @cached_property
    def aids(self) -> Aids:
        return next((run.aids for run in self.runs if run.saved_players), {})

    def spent(self, what: str) -> list[float]:
        """Return the frames or the seconds that each run took, of those that finished."""
        return [outcome.curve[-1][what] for outcome in self.finished] or [0]

    def curve(self, x: str, learner: str) -> Curve:
        """Return the mean score over the budget. It ends at the mean of the final scores.

        Runs end a little apart, so they are averaged at equal shares of their own lengths. A fork's
        curve starts where its parent stopped.
        """
        start, scores = next((outcome.curve[0][x] for outcome in self.finished), 0), []
        for steps in (outcome.curve or [{x: 0, "matches": {}}] for outcome in self.outcomes):
            own = [self.scoring.of(step["matches"].get(learner, {})) for step in steps]
            places = np.linspace(start, steps[-1][x], CURVE_STEPS + 1)
            scores.append(np.interp(places, [step[x] for step in steps], own))
        step = self.scoring.score.scale.step(scores, self.scoring.points)
        places = np.linspace(start, fmean(self.spent(x)), CURVE_STEPS + 1)
        return Curve(places, *mean_and_radius(np.array(scores), step))


def span(spent: Sequence[float], what: str) -> str:
    """Write the least and the most frames or seconds, or one figure if they read the same."""
    ends = (f"{one:,.0f}" if what == "frames" else f"{one:.1f}" for one in (min(spent), max(spent)))
    return " to ".join(dict.fromkeys(ends))
