"""What every study reports: each setting's score over its seeds, in tables, figures and files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...training.curves.curves import Curve, title_of
from ...training.curves.figures import Line, interval_figure, line_figure
from ...training.run_files.saved_run import SavedRun
from ...utils.aids import Aids, aids_json, in_words
from ...utils.files.atomic import write_text
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import ShownAsTables, TextTable, as_markdown
from ...utils.notes import note
from ...utils.statistics.intervals import (
    as_percent,
    mean_and_interval,
    mean_and_radius,
    probability_of_improvement,
)
from .protocol import Tuner, against_in_words, listed, protocol_of
from .scoring import CURVE_STEPS, Outcome, Scoring, StudyRun


@dataclass(frozen=True)
class Group:
    """The runs of one setting, with one for each seed."""

    name: str
    runs: Sequence[StudyRun]
    outcomes: Sequence[Outcome]

    @property
    def label(self) -> str:
        """Its name with its aids, for a figure."""
        return "+".join([self.name, *self.aids])

    @property
    def learners(self) -> list[str]:
        """The players that are scored. The first gives the score."""
        return [*next((one.scores for one in self.outcomes if one.scores), ["left"])]

    @property
    def spec(self) -> str:
        return str(self.runs[0].settings.get("left", "ac"))

    @property
    def scores(self) -> list[float]:
        return [outcome.score for outcome in self.outcomes]

    def scores_under(self, test_rules: str) -> list[float]:
        return [outcome.score_under(test_rules) for outcome in self.outcomes]

    @property
    def failed(self) -> int:
        return sum(bool(outcome.problem) for outcome in self.outcomes)

    @cached_property
    def records(self) -> list[SavedRun]:
        """What the runs' folders hold, as far as the budget."""
        return [
            SavedRun(run.path, last_epoch=outcome.curve[-1]["epoch"] if outcome.curve else None)
            for run, outcome in zip(self.runs, self.outcomes, strict=True)
        ]

    @cached_property
    def aids(self) -> Aids:
        return {aid: meaning for one in self.records[:1] for aid, meaning in one.aids.items()}

    def spent(self, what: str) -> list[float]:
        """Return the frames or the seconds that each run took, of those that finished."""
        return [outcome.curve[-1][what] for outcome in self.outcomes if outcome.curve] or [0]

    def curve(self, x: str, learner: str, points: int) -> Curve:
        """Return the mean score over the budget. It ends at the mean of the final scores.

        Runs end a little apart, so they are averaged at equal shares of their own lengths.
        """
        shares, scores = np.linspace(0, 1, CURVE_STEPS + 1), []
        for steps in (outcome.curve or [{x: 0, "scores": {}}] for outcome in self.outcomes):
            own = [step["scores"].get(learner, 0) for step in steps]
            scores.append(np.interp(shares * steps[-1][x], [step[x] for step in steps], own))
        return Curve(shares * fmean(self.spent(x)), *mean_and_radius(np.array(scores), 1 / points))


@dataclass(frozen=True, repr=False)
class Results(ShownAsTables):
    path: Path
    groups: Sequence[Group]
    scoring: Scoring
    tunings: dict[str, Tuner]  # by learner, if any was tuned

    @property
    def against(self) -> list[str]:
        return list(self.scoring.counted)

    @property
    def points(self) -> int:
        return self.scoring.points

    @property
    def budget(self) -> str:
        """What the budget is counted in: seconds, or else frames."""
        return "seconds" if self.groups[0].runs[0].settings.get("seconds") else "frames"

    @property
    def failures(self) -> dict[str, str]:
        """Why each run that diverged or failed did so, by its folder's name."""
        pairs = (pair for one in self.groups for pair in zip(one.runs, one.outcomes, strict=True))
        return {run.path.name: outcome.problem for run, outcome in pairs if outcome.problem}

    @property
    def aids(self) -> dict[str, Aids]:
        return {group.name: group.aids for group in self.groups}

    @cached_property
    def protocol(self) -> str:
        """A paragraph for a paper, written from the runs' folders."""
        return protocol_of({one.name: one.records for one in self.groups}, self.tunings)

    @property
    def remarks(self) -> list[str]:
        """What has to be known to read the tables."""
        remarks = in_words(self.aids) + [
            f"{one.name} diverged or failed on {one.failed} seed(s), which score 0."
            for one in self.groups
            if one.failed
        ]
        for group in self.groups:
            tests = next((outcome.tests for outcome in group.outcomes if outcome.tests), {})
            for caveat in dict.fromkeys(one["caveat"] for one in tests.values() if one["caveat"]):
                names = listed(name for name, one in tests.items() if one["caveat"] == caveat)
                remarks.append(f"{group.name} ({caveat}) is at a disadvantage under {names}.")
        spent = [used for one in self.groups for used in one.spent(self.budget) if used]
        if spent and max(spent) > 1.1 * min(spent):
            remarks.append(f"the runs took from {_span(spent, self.budget)} {self.budget}.")
        return remarks + [one for trials in self.tunings.values() for one in trials.edge_remarks]

    def figures_of(self, group: Group) -> dict[str, Any]:
        """Return what every kind of study says of a setting in its summary."""
        score, bounds = mean_and_interval(group.scores, self.points)
        found = {"score": score, "interval": bounds, "failed": group.failed, "aids": [*group.aids]}
        for what in ("frames", "seconds"):
            spent = group.spent(what)
            found |= {what: fmean(spent), f"{what}_range": [min(spent), max(spent)]}
        return found | ({"tests": self.tests_of(group)} if self.scoring.test_rules else {})

    def tests_of(self, group: Group) -> dict[str, dict[str, Any]]:
        """Return a setting's score under each of the test rules, with its interval and by seed."""
        tests = {}
        for name in self.scoring.test_rules:
            score, bounds = mean_and_interval(scores := group.scores_under(name), self.points)
            tests[name] = {"score": score, "interval": bounds, "scores": scores}
        return tests

    def probabilities_of_beating(
        self, values: dict[str, list[float]]
    ) -> dict[str, dict[str, float]]:
        """Return the probability that a run of one setting ends higher than a run of another."""
        return {
            name: {
                other: probability_of_improvement(own, values[other])
                for other in values
                if other != name
            }
            for name, own in values.items()
        }

    def score_table(
        self, lead: str, what: str, groups: Sequence[Group], more: dict[str, list[str]]
    ) -> TextTable:
        """Return the main table. `more` has further columns, with a cell for each of the groups."""
        columns = {
            what: [one.name for one in groups],
            "seeds": [str(len(one.runs)) for one in groups],
            "score": [as_percent(*mean_and_interval(one.scores, self.points)) for one in groups],
        }
        for name in self.scoring.test_rules:
            tests = (self.tests_of(one)[name] for one in groups)
            columns[f"under {name}"] = [as_percent(one["score"], one["interval"]) for one in tests]
        if self.failures:
            columns["failed"] = [str(one.failed) for one in groups]
        if any(self.aids.values()):
            columns["aids"] = [", ".join(one.aids) or "none" for one in groups]
        for spent in dict.fromkeys(["frames", self.budget]):
            columns[spent] = [_span(one.spent(spent), spent) for one in groups]
        caption = (
            f"{lead} The score is the final player's win rate against {self.opponents}: the mean "
            "over seeds, with its 95% interval where there are several."
        ) + " A column “under” other rules scores the same players there." * bool(
            self.scoring.test_rules
        )
        columns |= more
        return TextTable(
            caption.strip(), [*columns], [*map(list, zip(*columns.values(), strict=True))]
        )

    @property
    def opponents(self) -> str:
        rules = [*(one.records[0].rules for one in self.groups), *self.scoring.test_rules.values()]
        return against_in_words(self.against, rules)

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """Each setting's score over the budget. Where several players learn, each has a curve."""
        curves = {}
        for group in self.groups:
            for learner in group.learners:
                title = f": {title_of(group.records[0], learner)}" * (len(group.learners) > 1)
                curves[group.label + title] = group.curve(self.budget, learner, self.points)
        return curves

    def curves_figure(self, width: float = 5.0) -> Figure:
        lines = [Line(name, one, index) for index, (name, one) in enumerate(self.curves.items())]
        return line_figure(lines, self.budget, "score", width=width)

    def scores_figure(self, width: float = 6.0) -> Figure:
        """Return a figure of each setting's score: a dot for each seed, and the mean's interval."""
        scores = {one.label: one.scores for one in self.groups}
        title = f"win rate against {self.opponents} (%)"
        return interval_figure(scores, self.points, title, width)

    def as_json(self) -> dict[str, Any]:
        about = {"folder": self.path, "against": self.against, "failed": self.failures}
        about |= {"protocol": self.protocol, "remarks": self.remarks}
        if self.scoring.test_rules:
            about["tests"] = {group.name: self.tests_of(group) for group in self.groups}
        return about | {"curves": [*self._curve_rows()]} | aids_json(self.aids)

    def _curve_rows(self) -> Iterable[dict[str, Any]]:
        for name, curve in self.curves.items():
            for x, score in zip(curve.x.tolist(), curve.mean.tolist(), strict=True):
                yield {"setting": name, self.budget: x, "score": score}

    def write_files(self) -> None:
        for remark in self.remarks:
            note(remark)
        tables = self.tables()
        markdown = [table.as_markdown() for table in tables]
        write_text(self.path / "summary.md", "\n".join([*markdown, as_markdown(self.protocol), ""]))
        write_text(self.path / "summary.tex", "\n".join(table.as_latex() for table in tables))
        write_text(self.path / "protocol.txt", self.protocol + "\n")
        write_csv(self.path / "curves.csv", self._curve_rows())


def _span(spent: Sequence[float], what: str) -> str:
    """Return the least and the most, or one figure if they read the same."""
    ends = (f"{one:,.0f}" if what == "frames" else f"{one:.1f}" for one in (min(spent), max(spent)))
    return " to ".join(dict.fromkeys(ends))


def flat_tests(row: dict[str, Any]) -> dict[str, Any]:
    """Return the columns that a row's `tests` have in a CSV file."""
    flat = {}
    for name, test in row.get("tests", {}).items():
        low, high = test["interval"] or (None, None)
        flat |= {
            f"under {name}": test["score"],
            f"under {name} low": low,
            f"under {name} high": high,
        }
    return flat


def groups_of(
    names: Sequence[str], runs: Sequence[StudyRun], outcomes: Sequence[Outcome]
) -> list[Group]:
    """Gather the runs that have the same name."""
    places = {name: [i for i, own in enumerate(names) if own == name] for name in set(names)}
    return [
        Group(name, [runs[i] for i in places[name]], [outcomes[i] for i in places[name]])
        for name in dict.fromkeys(names)
    ]
