"""What every study reports: a table of rows, a table of their pairs, and figures."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from matplotlib.figure import Figure

from ...pong_env.scores import WINS
from ...training.curves.curves import Curve, title_of
from ...utils.aids import aids_json, in_words
from ...utils.files.text_tables import ShownAsTables, TextTable
from ...utils.notes import note
from ...utils.statistics.intervals import RATE, Scale, probability_of_improvement
from ...utils.statistics.significance import difference, head_to_head
from . import verdict
from .findings import Findings
from .groups import Group, Meetings, span
from .protocol import against_in_words, protocol_of
from .result_files import as_pairs, write_results
from .sampler import Tuner
from .scoring import Scoring
from .study import MOST_MEETING
from .terms import unnamed_differences

Summary = list[dict[str, Any]]
MOST_PAIRED = 6  # a study of more rows shows only the best one's pairs


@dataclass(frozen=True, repr=False)
class Results(ShownAsTables):
    """The result of any study."""

    path: Path  # its folder
    groups: Sequence[Group]
    meetings: Meetings
    tunings: Mapping[str, Tuner]  # by learner, if any was tuned

    row_key: ClassVar = "setting"  # what the summary calls a row

    @property
    def _scoring(self) -> Scoring:
        return self.groups[0].scoring

    @property
    def _scale(self) -> Scale:
        return self._scoring.score.scale

    @property
    def _budget(self) -> str:
        return "seconds" if self.groups[0].row.spec.config.seconds else "frames"

    @property
    def _listed(self) -> Sequence[Group]:
        """The groups in the order of the table."""
        return self.groups

    def _in_words(self, *opponents: str) -> str:
        """Name some opponents, or else those of the score, which also play the test rules."""
        rules = [one.row.spec.rules for one in self.groups]
        rules += [] if opponents else self._scoring.test_rules.values()
        return against_in_words(opponents or self._scoring.counted, rules)

    @property
    def failures(self) -> dict[str, str]:
        """Why each run that diverged or failed did so, by its folder's name."""
        pairs = (pair for one in self.groups for pair in zip(one.paths, one.outcomes, strict=True))
        return {path.name: outcome.problem for path, outcome in pairs if outcome.problem}

    @cached_property
    def summary(self) -> Summary:
        """A dict for each row of the table, with its score and all that sets it apart."""
        differences = unnamed_differences([group.row for group in self._listed])
        return [
            {self.row_key: group.name} | self._summary_of(group) | {"also_differs_in": own}
            for group, own in zip(self._listed, differences, strict=True)
        ]

    def _summary_of(self, group: Group) -> dict[str, Any]:
        row = {"seeds": len(group.seeds)} | self._estimate(group.scores)
        row |= {f"vs_{name}": fmean(group.scores_of(None, name)) for name in self._yardsticks}
        for what in self._spending:
            spent = group.spent(what)
            row |= {what: fmean(spent), f"{what}_range": [min(spent), max(spent)]}
        if rules := self._scoring.test_rules:
            row["tests"] = {name: self._estimate(group.scores_under(name)) for name in rules}
        return row | {"failed": group.failed, "aids": [*group.aids]}

    @property
    def _spending(self) -> Sequence[str]:
        return [*dict.fromkeys(["frames", self._budget])]

    @property
    def _yardsticks(self) -> Sequence[str]:
        """The opponents that have columns of their own."""
        scoring = self._scoring
        met = [name for name, spec in scoring.opponents.items() if spec and scoring.score is WINS]
        return met if len(met := met or scoring.counted) > 1 else []

    def _estimate(self, scores: list[float]) -> dict[str, Any]:
        score, ends = self._scale.mean_and_interval(scores, self._scoring.points)
        return {"score": score, "interval": ends, "scores": scores}

    def _differences(self, scores: Mapping[str, list[float]]) -> Summary:
        """Test each pair of rows, best first. In a large study, those are the best row's pairs."""
        ranked, count = sorted(scores, key=lambda name: -fmean(scores[name])), len(scores)
        pairs = itertools.combinations(ranked, 2)
        return [
            {"first": a, "second": b}
            | difference(
                scores[a], scores[b], self._scoring.points, math.comb(count, 2), self._scale
            )
            for a, b in itertools.islice(pairs, count - 1 if count > MOST_MEETING else None)
        ]

    @cached_property
    def differences(self) -> Summary:
        """A dict for each pair of rows, which says whether their scores differ beyond noise."""
        return self._differences({group.name: group.scores for group in self.groups})

    @cached_property
    def head_to_head(self) -> Summary:
        """A dict for each pair of rows that met, with the first one's share of the points."""
        pairs = [(one["first"], one["second"]) for one in self.differences if self.meetings.shares]
        return [
            {"first": a, "second": b}
            | head_to_head(self.meetings.shares[a, b], self._scoring.points, len(pairs))
            for a, b in pairs
        ]

    def _compared(self, group: Group) -> list[float]:
        return group.scores

    @cached_property
    def beats(self) -> dict[str, dict[str, float]]:
        """The probability that a run of one row ends higher than a run of another."""
        values = {one.name: own for one in self._listed if len(own := self._compared(one)) > 1}
        return {
            name: {b: probability_of_improvement(own, values[b]) for b in values if b != name}
            for name, own in values.items()
            if len(values) > 1
        }

    @property
    def _most_pairs(self) -> int | None:
        return len(self.groups) - 1 if len(self.groups) > MOST_PAIRED else None

    @property
    def verdict(self) -> str:
        """The main result in plain words."""
        if len(self.groups) == 1:
            score = self._scale.text(fmean(self.groups[0].scores))
            return f"The {self._scoring.score.words} against {self._in_words()} is {score}."
        sentences = [verdict.on_scores(self.differences[: self._most_pairs], self._scale)]
        if self.head_to_head and len(self.groups[0].seeds) > 1:
            sentences.append(verdict.on_meetings(self.head_to_head[: self._most_pairs]))
        for rules in self._scoring.test_rules:
            scores = {group.name: group.scores_under(rules) for group in self.groups}
            pairs, best = self._differences(scores), max(map(fmean, scores.values()))
            sentences.append(
                verdict.on_test_rules(rules, pairs[: self._most_pairs], self._scale.text(best))
            )
        return " ".join(sentences)

    @property
    def remarks(self) -> list[str]:
        """What has to be known to read the tables."""
        remarks = in_words({group.name: group.aids for group in self.groups})
        for group in self.groups:
            if group.failed:
                remarks.append(
                    f"{group.name} diverged or failed on {group.failed} seed(s), which score "
                    f"{self._scoring.worst:g}."
                )
            remarks += [
                f"{group.name} ({test['caveat']}) is at a disadvantage under {rules}."
                for outcome in group.finished[:1]
                for rules, test in outcome.tests.items()
                if test["caveat"]
            ]
        spent = [used for group in self.groups for used in group.spent(self._budget) if used]
        if spent and max(spent) > 1.1 * min(spent):
            remarks.append(f"the runs took from {span(spent, self._budget)} {self._budget}.")
        return remarks + [one for tuner in self.tunings.values() for one in tuner.edge_remarks]

    @cached_property
    def protocol(self) -> str:
        """A paragraph for a paper, and then the settings that repeat the study."""
        return protocol_of(self.groups, self._in_words(), self.meetings, self.tunings)

    def _cells(self, group: Group, row: Mapping[str, Any]) -> dict[str, str]:
        """Return a row of the main table, by heading. A column that is empty throughout is cut."""
        scale, any_aids = self._scale, any(one.aids for one in self.groups)
        cells = {self.row_key: group.name, "seeds": str(len(group.seeds))}
        cells["score"] = scale.text(*scale.mean_and_interval(group.scores, self._scoring.points))
        for name, test in row.get("tests", {}).items():
            cells[f"under {name}"] = scale.text(test["score"], test["interval"])
        for name in self._yardsticks:
            is_the_score = (name,) == self._scoring.counted
            cells[f"vs {self._in_words(name)}"] = (
                "" if is_the_score else scale.text(row[f"vs_{name}"])
            )
        cells["failed"] = str(group.failed) if self.failures else ""
        cells["aids"] = ", ".join(group.aids) or ("none" if any_aids else "")
        return cells | {what: span(group.spent(what), what) for what in ("frames", self._budget)}

    def tables(self) -> list[TextTable]:
        cells = [*map(self._cells, self._listed, self.summary)]
        blank = {heading: "" for own in cells for heading in own}
        rows = [
            blank | own | {"also differs in": as_pairs(row["also_differs_in"])}
            for own, row in zip(cells, self.summary, strict=True)
        ]
        caption = (
            f"{self.verdict} The score is the final player's {self._scoring.score.words} against "
            f"{self._in_words()}: the mean over seeds, with its 95% interval if there are several."
        )
        if self._scoring.test_rules:
            caption += " A column “under” other rules scores the same players there."
        has_pairs = self.differences and (self.head_to_head or self.differences[0]["interval"])
        return [TextTable.of(caption, rows), *([self._pairs_table()] if has_pairs else [])]

    def _pairs_table(self) -> TextTable:
        rows = []
        for gap, met in itertools.zip_longest(self.differences, self.head_to_head):
            lead = self._scale.of_differences.text(gap["difference"], gap["interval"], "+")
            row = {"pair": f"{gap['first']} against {gap['second']}", "lead in score": lead}
            row["its score is"] = "higher" if gap["different"] else "within noise"
            if met:
                result = "wins" if met["share"] > 0.5 else "loses"
                row["share of points when they meet"] = RATE.text(met["share"], met["interval"])
                row["result of meeting"] = result if met["different"] else "within noise"
            rows.append(row)
        caption = (
            f"{'The pairs of the best row' if self._most_pairs else 'Each pair'}, from the first "
            "one's view. The 95% intervals hold for all the pairs at once. Within noise does not "
            "mean equal."
        )
        return TextTable.of(caption, rows[: self._most_pairs])

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        """Each row's score over the budget. Where several players learn, each has a curve."""
        curves = {}
        for group in self.groups:
            for learner in (learners := group.row.learners):
                title = f": {title_of(group.runs[0], learner)}" if len(learners) > 1 else ""
                curves[group.label + title] = group.curve(self._budget, learner)
        return curves

    def _curve_rows(self) -> Iterator[dict[str, Any]]:
        for name, curve in self._curves.items():
            for x, score in zip(curve.x.tolist(), curve.mean.tolist(), strict=True):
                yield {"setting": name, self._budget: x, "score": score}

    @property
    def _axis(self) -> tuple[str, list[float]] | None:
        return None

    @cached_property
    def findings(self) -> Findings:
        ranked = [one.name for one in sorted(self.groups, key=lambda one: -fmean(one.scores))]
        shares = {pair: float(table.mean()) for pair, table in self.meetings.shares.items()}
        return Findings(
            verdict=self.verdict,
            remarks=self.remarks,
            tables=self.tables(),
            protocol=self.protocol,
            score=self._scoring.score.name,
            opponents=self._in_words(),
            points=self._scoring.points,
            budget=self._budget,
            scores={group.label: group.scores for group in self.groups},
            curves={
                name: [one.x.tolist(), one.mean.tolist(), one.radius.tolist()]
                for name, one in self._curves.items()
            },
            shares=[[shares.get((a, b)) for b in ranked] for a in ranked if shares],
            axis=self._axis,
        )

    def figures(self) -> dict[str, Figure]:
        """Return the matplotlib figures that are written as PDF files, by name."""
        found = self.findings
        met = {"head_to_head": found.meetings_figure()} if found.shares else {}
        return {"scores": found.scores_figure(), "curves": found.curves_figure()} | met

    def as_json(self) -> dict[str, Any]:
        names = "summary", "verdict", "beats", "differences", "head_to_head", "protocol", "remarks"
        about = {name: getattr(self, name) for name in names}
        about |= {"folder": self.path, "failed": self.failures, "curves": [*self._curve_rows()]}
        about |= {"scored_by": self._scoring.score.name, "against": [*self._scoring.counted]}
        if self._scoring.test_rules:
            about["tests"] = {row[self.row_key]: row["tests"] for row in self.summary}
        return about | aids_json({group.name: group.aids for group in self.groups})

    def write_files(self) -> None:
        for remark in self.findings.remarks:
            note(remark)
        write_results(self.path, self.findings, self.as_json(), self.figures())
