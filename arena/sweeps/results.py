"""A finished sweep: its summary over seeds, and the files that hold it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ...engine.matches import aids_json
from ...training.curves.figures import curve_figure, save_figure
from ...training.curves.records import Record, columns_for
from ...training.curves.statistics import (
    interval,
    is_rate,
    mean_and_radius,
    probability_of_improvement,
)
from ...utils.atomic import write_text
from ...utils.csv_file import write_csv
from ...utils.errors import UserError
from ...utils.metrics_log import Row
from ...utils.run_folder import RunFolder
from ...utils.settings import as_text
from ...utils.text_tables import ShownAsTables, TextTable
from ..studies.trials import Outcome
from .grid import Cell

SUMMARY = ("left_win_rate", "right_win_rate", "left_strength", "right_strength")


@dataclass(frozen=True, repr=False)
class Sweep(ShownAsTables):
    path: Path
    cells: list[Cell]
    outcomes: dict[str, Outcome]  # of each run that finished
    failures: dict[str, str]
    metric: str | None  # what is plotted and compared, if the user has named it
    against: list[str]  # who scored the final players
    points: int  # that each score rests on

    @cached_property
    def finals(self) -> dict[str, Row]:
        """Each finished run's row at the budget. Its `score` is its first learner's."""
        finals = {}
        for name, outcome in self.outcomes.items():
            others = {
                f"{owner}_score": outcome.score(name=owner) for owner in list(outcome.rates)[1:]
            }
            finals[name] = (outcome.row or {"epoch": 0}) | {"score": outcome.score()} | others
        return finals

    @property
    def remarks(self) -> list[str]:
        frames, remarks = [row["total_frames"] for row in self.summary()], []
        if frames and max(frames) > 1.1 * min(frames):
            remarks.append(
                "these settings played different numbers of frames. For equal ones, give --frames."
            )
        foresight, search = self._aided
        if foresight:
            remarks.append(
                f"with foresight, which works out inputs from the rules: {'; '.join(foresight)}."
            )
        if search:
            remarks.append(f"these search with the rules as they play: {'; '.join(search)}.")
        if self.failures and self.outcomes:
            remarks.append("the runs that failed are left out, which flatters their settings.")
        return remarks

    @property
    def _aided(self) -> tuple[list[str], list[str]]:
        firsts = {label: runs[0] for label, runs in self.groups.items()}
        return (
            [label for label, run in firsts.items() if run.has_foresight],
            [label for label, run in firsts.items() if run.searches],
        )

    def as_json(self) -> dict[str, Any]:
        runs = [self.path / cell.name for cell in self.cells]
        files = {"sweep": self.path, "csv": self.csv, "plot": self.plot, "runs": runs}
        found = {"summary": self.summary(), "beats": self.beats(), "failed": self.failures}
        return (
            files
            | {"tables": self.table_files, "against": self.against}
            | found
            | aids_json(*self._aided)
        )

    @property
    def csv(self) -> Path:
        return self.path / "results.csv"

    @property
    def plot(self) -> Path:
        return self.path / "results.png"

    @property
    def table_files(self) -> dict[str, Path]:
        names = {"csv": "summary.csv", "markdown": "summary.md", "latex": "summary.tex"}
        return {kind: self.path / name for kind, name in (names | {"beats": "beats.csv"}).items()}

    @cached_property
    def groups(self) -> dict[str, list[Record]]:
        """The runs that finished, by setting, as far as the budget."""
        groups = defaultdict(list)
        for cell in self.cells:
            if cell.name in self.finals:
                groups[cell.label].append(self._record(cell))
        return dict(groups)

    def _record(self, cell: Cell) -> Record:
        last = self.finals[cell.name]["epoch"] if cell.name in self.finals else None
        return Record(RunFolder(self.path / cell.name), last)

    @cached_property
    def plotted(self) -> list[str]:
        records = [record for group in self.groups.values() for record in group if record.columns]
        try:
            return (
                columns_for(records, "win_rate" if self.metric in (None, "score") else self.metric)
                if records
                else []
            )
        except UserError as error:  # which metrics there are is known only from the runs
            raise UserError(
                f"{error} The runs and {self.csv} are kept: repeat with another --y."
            ) from None

    @cached_property
    def metrics(self) -> list[str]:
        """The summary's columns."""
        is_race = any("right" in r.learners for group in self.groups.values() for r in group)
        names = [name for name in SUMMARY if is_race or name != "right_win_rate"]
        scores = [key for row in self.finals.values() for key in row if key not in self._logged]
        names = dict.fromkeys(scores + names + self.plotted)
        return [name for name in names if any(self._values(label, name) for label in self.groups)]

    @cached_property
    def _logged(self) -> set[str]:
        return {"epoch"} | {key for outcome in self.outcomes.values() for key in outcome.row or ()}

    @property
    def compared(self) -> str:
        return self.plotted[0] if self.metric not in (None, "score") and self.plotted else "score"

    def _values(self, label: str, metric: str) -> list[float]:
        """Return a setting's values of a metric at the budget, one for each seed."""
        rows = (self.finals[record.folder.path.name] for record in self.groups[label])
        return [row[metric] for row in rows if isinstance(row.get(metric), int | float)]

    def summary(self) -> list[dict[str, Any]]:
        """Return a row for each setting.

        A row has each metric's [mean, radius] over seeds, and its 95% interval.
        """
        rows = []
        for label, records in self.groups.items():
            frames = round(fmean(self._values(label, "frames") or [0]))
            row: dict[str, Any] = {"setting": label, "seeds": len(records), "total_frames": frames}
            for metric in (name for name in self.metrics if self._values(label, name)):
                values = np.array(self._values(label, metric))
                step = 1 / self.points if metric.endswith("score") else 0.0
                mean, radius = map(float, mean_and_radius(values, step))
                bounds = (
                    None if math.isnan(radius) else [*map(float, interval(mean, radius, metric))]
                )
                row |= {metric: [mean, bounds and radius], f"{metric}_interval": bounds}
            rows.append(row)
        return rows

    def beats(self) -> dict[str, dict[str, float]]:
        """Return the probability that one setting beats another, by its score or the named metric.

        One seed says nothing of that, so a setting with only one is left out.
        """
        values = {label: self._values(label, self.compared) for label in self.groups}
        values = {label: found for label, found in values.items() if len(found) > 1}
        return {
            label: {
                other: probability_of_improvement(own, values[other])
                for other in values
                if other != label
            }
            for label, own in values.items()
            if len(values) > 1
        }

    def tables(self) -> list[TextTable]:
        rows = [
            [row["setting"], str(row["seeds"]), f"{row['total_frames']:,}"]
            + [_with_interval(row, metric) for metric in self.metrics]
            for row in self.summary()
        ]
        about = (
            f"The score is the final player's win rate on fresh points against "
            f"{' and '.join(self.against)}. Other win rates are from the last epoch's training "
            "games. "
            "All are means over seeds, with 95% intervals where there are several."
        )
        tables = [TextTable(about, ["setting", "seeds", "frames", *self.metrics], rows)]
        if beats := self.beats():
            rows = [
                [
                    f"({number}) {label}",
                    *(f"{own[other]:.2f}" if other in own else "" for other in beats),
                ]
                for number, (label, own) in enumerate(beats.items(), 1)
            ]
            about = (
                f"The probability that a row's run has a higher {self.compared} than a column's."
            )
            tables.append(
                TextTable(about, ["setting", *(f"({n + 1})" for n in range(len(beats)))], rows)
            )
        return tables

    def write_files(self) -> None:
        write_csv(self.csv, self._epoch_rows())
        if self.plotted:
            save_figure(curve_figure(self.groups, "frames", *self.plotted), self.plot)
        files, tables = self.table_files, self.tables()
        write_csv(files["csv"], map(self._flat, self.summary()))
        pairs = ((label, *pair) for label, own in self.beats().items() for pair in own.items())
        write_csv(
            files["beats"],
            (dict(zip(("setting", "other", "probability"), p, strict=True)) for p in pairs),
        )
        write_text(files["markdown"], "\n".join(table.as_markdown() for table in tables))
        write_text(files["latex"], "\n".join(table.as_latex() for table in tables))

    def _epoch_rows(self) -> Iterator[Row]:
        for cell in self.cells:
            record = self._record(cell)
            choices = {key: _cell_value(value) for key, value in cell.choices.items()}
            for row in record.rows:
                final = self.finals.get(cell.name) or {}
                row = final if final.get("epoch") == row["epoch"] else row
                own = {f"total_{k}" if k in choices else k: value for k, value in row.items()}
                yield choices | {"seed": cell.seed} | own

    def _flat(self, row: dict[str, Any]) -> Row:
        flat = {"setting": row["setting"], "seeds": row["seeds"], "frames": row["total_frames"]}
        for metric in self.metrics:
            low, high = row.get(f"{metric}_interval") or (None, None)
            flat |= {
                metric: row.get(metric, [None])[0],
                f"{metric}_low": low,
                f"{metric}_high": high,
            }
        return flat


def _with_interval(row: dict[str, Any], metric: str) -> str:
    if metric not in row:
        return ""
    bounds = row[f"{metric}_interval"]
    mean, *ends = (
        f"{value:.3f}" if is_rate(metric) or abs(value) >= 0.1 else f"{value:.3g}"
        for value in (row[metric][0], *(bounds or ()))
    )
    return mean + (f" [{', '.join(ends)}]" if ends else "")


def _cell_value(value: Any) -> Any:
    try:
        return value if isinstance(value, int | float) else float(value)
    except (TypeError, ValueError):
        return as_text(value)
