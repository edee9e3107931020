"""A finished comparison: its tables, figures and page."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ...engine.matches import aids_json
from ...training.curves.figures import (
    ShownFigure,
    as_bytes,
    colour,
    curve_figure,
    heat_map,
    save_figure,
    styled,
)
from ...training.curves.records import Record
from ...training.curves.statistics import probability_of_improvement
from ...utils.atomic import write_text
from ...utils.csv_file import write_csv
from ...utils.run_folder import RunFolder
from ...utils.text_tables import ShownAsTables, TextTable
from ..pages import data_url, render_page
from .bench import YARDSTICKS
from .significance import (
    LEVEL,
    as_percent,
    differences,
    head_to_head,
    holm,
    in_words,
    mean_and_interval,
)
from .trials import Outcome

TESTS = (
    "Scores are compared by Welch's test. Every seed of a learner met every seed of each other "
    "learner, and those shares are tested against a half in the same way. Both families of tests "
    "are adjusted by Holm's method, so that each calls any equal learners different at most about "
    "5% of the time. The intervals do not cover the luck of tuning."
)


class Finalist(NamedTuple):
    name: str
    spec: str  # with the settings that won its tuning
    runs: list[RunFolder]
    outcomes: list[Outcome]
    has_foresight: bool
    searches: bool


@dataclass(frozen=True, repr=False)
class Comparison(ShownAsTables):
    path: Path
    page: Path
    finalists: list[Finalist]
    meetings: dict[tuple[str, str], np.ndarray]  # the first's share of points, by both's seeds
    against: list[str]  # who gives the score
    points: int
    budget: str  # frames or seconds
    method: str
    edge_remarks: list[str]

    @property
    def protocol(self) -> str:
        return f"{self.method} {TESTS}"

    @property
    def remarks(self) -> list[str]:
        own = []
        for one in self.finalists:
            if diverged := sum(bool(outcome.diverged) for outcome in one.outcomes):
                own.append(f"{one.name} diverged on {diverged} seed(s), which score 0.")
            if one.has_foresight:
                own.append(f"{one.name} has foresight: inputs worked out from the rules.")
            if one.searches:
                own.append(f"{one.name} searches with the rules as it plays.")
        spent = [row[self.budget] for row in self.summary if row[self.budget]]
        if spent and max(spent) > 1.1 * min(spent):
            own.append(
                f"a run stops only between updates, so some had over 10% more {self.budget}."
            )
        return own + self.edge_remarks

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A row for each learner, best first."""
        rows = []
        for one in self.finalists:
            scores = [outcome.score(self.against) for outcome in one.outcomes]
            score, bounds = mean_and_interval(scores, self.points)
            row = {"learner": one.name, "spec": one.spec, "score": score, "interval": bounds}
            row |= {
                f"vs_{name}": fmean(o.score([name]) for o in one.outcomes) for name in YARDSTICKS
            }
            ends = [outcome.row for outcome in one.outcomes if outcome.row] or [{}]
            row |= {key: fmean(end.get(key, 0) for end in ends) for key in ("frames", "seconds")}
            rows.append(row | {"scores": scores, "runs": [str(run.path) for run in one.runs]})
        return sorted(rows, key=lambda row: -row["score"])

    @property
    def _scores(self) -> dict[str, list[float]]:
        return {row["learner"]: row["scores"] for row in self.summary}

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        """A row for each pair, which says whether their scores differ by more than noise."""
        return differences(self._scores, self.points)

    @property
    def beats(self) -> dict[str, dict[str, float]]:
        """The probability that a run of one learner scores higher than a run of another."""
        scores = self._scores
        return {
            name: {
                other: probability_of_improvement(own, scores[other])
                for other in scores
                if other != name
            }
            for name, own in scores.items()
        }

    @cached_property
    def head_to_head(self) -> list[dict[str, Any]]:
        """A row for each pair, with the first one's share of the points that they played."""
        pairs = [(row["first"], row["second"]) for row in self.differences]
        tables = [
            self.meetings[a, b] if (a, b) in self.meetings else 1 - self.meetings[b, a].T
            for a, b in pairs
        ]
        estimates = [head_to_head(table, self.points) for table in tables]
        adjusted = holm([estimate.p_value(0.5) for estimate in estimates])
        return [
            {
                "first": a,
                "second": b,
                "share": one.mean,
                "interval": one.interval,
                "p": p,
                "different": p < LEVEL,
            }
            for (a, b), one, p in zip(pairs, estimates, adjusted, strict=True)
        ]

    @property
    def verdict(self) -> str:
        """The main result in plain words."""
        best = self.summary[0]["learner"]
        rows = [row for row in self.differences if row["first"] == best]
        if len(rows) == 1 or rows[0]["interval"] is None:
            return in_words(rows[0])
        if not (close := [row["second"] for row in rows if not row["different"]]):
            return f"{best} scores higher than each of the others."
        return (
            f"{best} has the highest score, but its lead over {', '.join(close)} is within noise."
        )

    def tables(self) -> list[TextTable]:
        header = [
            "learner",
            "score",
            *(f"vs {name}" for name in YARDSTICKS),
            "frames",
            "seconds",
            "spec",
        ]
        scores = [
            [row["learner"], as_percent(row["score"], row["interval"])]
            + [f"{row[f'vs_{name}']:.1%}" for name in YARDSTICKS]
            + [f"{row['frames']:,.0f}", f"{row['seconds']:.1f}", row["spec"]]
            for row in self.summary
        ]
        pairs = [
            [
                f"{gap['first']} against {gap['second']}",
                f"{100 * gap['difference']:+.1f}",
                "higher" if gap["different"] else "within noise",
                as_percent(met["share"], met["interval"]),
                ("wins" if met["share"] > 0.5 else "loses") if met["different"] else "within noise",
            ]
            for gap, met in zip(self.differences, self.head_to_head, strict=True)
        ]
        about = (
            f"The score is the win rate against {' and '.join(self.against)}, with its 95% "
            "interval."
        )
        columns = ["pair", "lead in score", "so it is", "share when they meet", "so it"]
        return [
            TextTable(f"{self.verdict} {about}", header, scores),
            TextTable(
                "Each pair, from the first one's view. Within noise does not mean equal.",
                columns,
                pairs,
            ),
        ]

    def plot(self) -> Figure:
        """Return a figure of each learner's score: a dot for each seed, and the mean's interval."""
        order = [one.name for one in self.finalists]
        with styled():
            figure = ShownFigure((5.5, 0.9 + 0.35 * len(order)), layout="constrained")
            axes = figure.add_subplot(
                xlim=(-2, 102), xlabel=f"win rate against {' and '.join(self.against)} (%)"
            )
            for place, row in enumerate(self.summary):
                ink, scores = colour(order.index(row["learner"])), 100 * np.array(row["scores"])
                axes.plot(
                    100 * np.array(row["interval"] or [np.nan] * 2),
                    [place] * 2,
                    color=ink,
                    lw=6,
                    alpha=0.25,
                    solid_capstyle="butt",
                )
                axes.plot(scores, [place] * len(scores), "o", color=ink, ms=3)
                axes.plot(scores.mean(), place, "|", color=ink, ms=13, mew=2)
            axes.set_yticks(range(len(order)), [row["learner"][-32:] for row in self.summary])
            axes.set_ylim(len(order) - 0.5, -0.5)
            axes.grid(axis="x", alpha=0.25, lw=0.5)
        return figure

    def figures(self) -> dict[str, Figure]:
        names = list(self._scores)
        shares = np.full((len(names), len(names)), np.nan)
        for row in self.head_to_head:
            i, j = names.index(row["first"]), names.index(row["second"])
            shares[i, j], shares[j, i] = row["share"], 1 - row["share"]
        groups = {one.name: [Record(run) for run in one.runs] for one in self.finalists}
        curves = curve_figure(groups, self.budget, "left_win_rate")
        return {
            "scores": self.plot(),
            "head_to_head": heat_map(names, shares, "learner"),
            "curves": curves,
        }

    def write_files(self) -> None:
        tables, figures = self.tables(), self.figures()
        for name in ("summary", "differences", "head_to_head"):
            write_csv(self.path / f"{name}.csv", map(_flat, getattr(self, name)))
        write_text(
            self.path / "summary.md",
            "\n".join([*(t.as_markdown() for t in tables), self.protocol, ""]),
        )
        write_text(self.path / "summary.tex", "\n".join(table.as_latex() for table in tables))
        write_text(self.path / "protocol.txt", self.protocol + "\n")
        for name, figure in figures.items():
            save_figure(figure, self.path / f"{name}.pdf")
        pictures = {
            name: data_url("png", as_bytes(one, "png", 110)) for name, one in figures.items()
        }
        *others, last = (one.name for one in self.finalists)
        title = f"{', '.join(others)} and {last} compared"
        render_page(
            "studies/page.html",
            self.page,
            title=title,
            result=self,
            tables=tables,
            pictures=pictures,
        )

    def as_json(self) -> dict[str, Any]:
        names = "summary", "beats", "differences", "head_to_head", "verdict", "protocol", "remarks"
        aids = aids_json(
            [one.name for one in self.finalists if one.has_foresight],
            [one.name for one in self.finalists if one.searches],
        )
        return (
            {name: getattr(self, name) for name in names}
            | {"page": self.page, "folder": self.path}
            | aids
        )


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    low, high = row["interval"] or (None, None)
    return {k: v for k, v in row.items() if k not in ("interval", "scores", "runs")} | {
        "low": low,
        "high": high,
    }
