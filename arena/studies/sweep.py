"""A grid of settings and seeds, each trained as an ordinary run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import TrainConfig, given_settings
from ...training.curves.curves import columns_for
from ...training.curves.figures import curve_figure, save_figure
from ...training.run_files.code_digests import digest
from ...utils.errors import UserError
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import TextTable
from ...utils.settings import as_text
from ...utils.statistics.intervals import interval, is_rate, mean_and_radius
from ...utils.storage.metrics_log import Row
from ...utils.user_code.files import blaming_user_files
from ..settings import ScoringSettings
from .grid import Cell, cells, parse_axes, parse_seeds, table_axes
from .results import Group, Results, flat_tests, groups_of
from .scoring import FREE, StudyRun
from .study import Study
from .terms import are_alike, at_one_budget, on_equal_terms, plan_for, scoring_for

SUMMARY = ("left_win_rate", "right_win_rate", "left_strength", "right_strength")


@blaming_user_files()
def sweep(
    grid: Mapping[str, Any] | Sequence[str] = (),
    *,
    seeds: int | str | Sequence[int] | None = None,
    y: str | None = None,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Sweep":
    """Train a grid such as `{"left.lr": [1e-3, 3e-3]}`, and write its tables and its plot.

    The settings are the command's flags. `out`, `workers` and `ray` are the whole sweep's.
    """
    settings = given_settings(config, settings)
    axes = table_axes(settings.pop("grid", {}))
    axes |= table_axes(dict(grid)) if isinstance(grid, Mapping) else parse_axes(grid)
    asked = {key: settings.pop(key) for key in ScoringSettings.model_fields if key in settings}
    stored_seeds, scored = settings.pop("seeds", 3), ScoringSettings.parse(asked, "sweep")
    if "resume" in settings:
        raise UserError("A sweep takes no resume. Run the same command again to go on.")
    settings.pop("processor_time", None)  # a run's config.toml has it, and it is always on here
    whole = TrainConfig.parse(settings, "sweep")
    chosen = parse_seeds(stored_seeds if seeds is None else seeds, whole.seed)
    base = {key: value for key, value in settings.items() if key not in ("out", "workers", "ray")}
    grid_cells, pool = cells(base, axes, chosen), JobPool(whole.workers, whole.ray, whole.device)
    each = [cell.settings for cell in grid_cells[:: len(chosen)]]
    plans = [plan_for(one, pool) for one in each]
    scoring = scoring_for(plans, scored)
    each = at_one_budget(on_equal_terms(each, plans, not are_alike(plans)), plans)
    shared = _shared(base)
    path = whole.out or Path("saves") / f"sweep-{digest(repr((shared, list(axes))))[:6]}"
    runs = [
        StudyRun(path / cell.name, cell.label, each[i // len(chosen)] | {"seed": cell.seed})
        for i, cell in enumerate(grid_cells)
    ]
    study = Study("sweep", path, pool, len(runs), quiet)
    with study.opened(shared, runs):
        groups = groups_of([run.setting for run in runs], runs, study.run(runs, scoring))
        result = Sweep(path, groups, scoring, {}, grid_cells, None if y == "score" else y)
        result.write_files()
    return result


def _shared(base: Mapping[str, Any]) -> dict[str, str]:
    """Return what all of a sweep's runs share, in one form however it was typed."""
    config = TrainConfig.parse(base, "sweep")
    values = config.model_dump(exclude={*FREE, "seed", "quiet"}, exclude_defaults=True)
    values |= {side: Spec.parse(getattr(config, side)) for side in ("left", "right")}
    values |= {"rules": Rules.of(config.rules)}
    return {key: str(values[key]) for key in sorted(values)}


@dataclass(frozen=True, repr=False)
class Sweep(Results):
    cells: list[Cell]
    metric: str | None  # what is plotted and compared, if the user has named one beside the score

    @cached_property
    def finals(self) -> dict[str, Row]:
        """Each run's row at the budget, by its name. Its `score` is its first learner's."""
        return {
            run.path.name: (outcome.row or {})
            | {"score": outcome.score}
            | {f"{name}_score": outcome.scores.get(name, 0.0) for name in group.learners[1:]}
            for group in self.groups
            for run, outcome in zip(group.runs, group.outcomes, strict=True)
        }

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
    def plotted(self) -> list[str]:
        """The columns of the runs' metrics that the user has named."""
        records = [record for group in self.groups for record in group.records if record.columns]
        try:
            return columns_for(records, self.metric) if records and self.metric else []
        except UserError as error:  # which metrics there are is known only from the runs
            raise UserError(
                f"{error} The runs and {self.csv} are kept: repeat with another --y."
            ) from None

    @cached_property
    def metrics(self) -> list[str]:
        """The summary's columns, the scores first."""
        scores = [f"{name}_score" for group in self.groups for name in group.learners[1:]]
        is_race = any("right" in group.learners for group in self.groups)
        usual = [name for name in SUMMARY if is_race or name != "right_win_rate"]
        names = dict.fromkeys(["score", *scores, *usual, *self.plotted])
        return [name for name in names if any(self._values(one, name) for one in self.groups)]

    @property
    def compared(self) -> str:
        return self.plotted[0] if self.plotted else "score"

    def _values(self, group: Group, metric: str) -> list[float]:
        """Return a setting's values of a metric at the budget, one for each seed that has one."""
        rows = (self.finals[run.path.name] for run in group.runs)
        return [row[metric] for row in rows if isinstance(row.get(metric), int | float)]

    def summary(self) -> list[dict[str, Any]]:
        """Return a row for each setting.

        A row has each metric's [mean, radius] over seeds, and its 95% interval.
        """
        rows = []
        for group in self.groups:
            figures = self.figures_of(group)
            row = {"setting": group.name, "seeds": len(group.runs)}
            row |= {"total_frames": round(figures["frames"])}
            row |= {
                key: figures[key]
                for key in ("failed", "aids", "frames_range", f"{self.budget}_range", "tests")
                if key in figures
            }
            for metric in (name for name in self.metrics if self._values(group, name)):
                values = np.array(self._values(group, metric))
                step = 1 / self.points if metric.endswith("score") else 0.0
                mean, radius = map(float, mean_and_radius(values, step))
                bounds = [*map(float, interval(mean, radius, metric))] if len(values) > 1 else None
                row |= {metric: [mean, bounds and radius], f"{metric}_interval": bounds}
            rows.append(row)
        return rows

    def beats(self) -> dict[str, dict[str, float]]:
        """Return the probability that one setting beats another, by its score or the named metric.

        One seed says nothing of that, so a setting with only one is left out.
        """
        values = {group.name: self._values(group, self.compared) for group in self.groups}
        values = {name: found for name, found in values.items() if len(found) > 1}
        return self.probabilities_of_beating(values) if len(values) > 1 else {}

    def tables(self) -> list[TextTable]:
        summary = self.summary()
        more = {name: [_with_interval(row, name) for row in summary] for name in self.metrics[1:]}
        table = self.score_table("", "setting", self.groups, more)
        about = (
            " Other columns are from the last epoch of the runs that finished, and their win rates "
            "from its training games."
        )
        tables = [table._replace(caption=table.caption + about * bool(more))]
        if beats := self.beats():
            rows = [
                [f"({number}) {name}", *(f"{own[one]:.2f}" if one in own else "" for one in beats)]
                for number, (name, own) in enumerate(beats.items(), 1)
            ]
            about = (
                f"The probability that a row's run has a higher {self.compared} than a column's."
            )
            header = ["setting", *(f"({number + 1})" for number in range(len(beats)))]
            tables.append(TextTable(about, header, rows))
        return tables

    def as_json(self) -> dict[str, Any]:
        runs = [self.path / cell.name for cell in self.cells]
        files = {"sweep": self.path, "csv": self.csv, "plot": self.plot, "runs": runs}
        found = {"tables": self.table_files, "summary": self.summary(), "beats": self.beats()}
        return files | found | super().as_json()

    def write_files(self) -> None:
        write_csv(self.csv, self._epoch_rows())
        records = {group.label: group.records for group in self.groups}
        by_metric = curve_figure(records, "frames", *self.plotted) if self.plotted else None
        save_figure(by_metric or self.curves_figure(), self.plot)
        write_csv(self.table_files["csv"], map(self._flat, self.summary()))
        write_csv(
            self.table_files["beats"],
            (
                {"setting": name, "other": other, "probability": chance}
                for name, own in self.beats().items()
                for other, chance in own.items()
            ),
        )
        super().write_files()

    def _epoch_rows(self) -> Iterator[Row]:
        records = (record for group in self.groups for record in group.records)
        for cell, record in zip(self.cells, records, strict=True):
            choices = {key: _cell_value(value) for key, value in cell.choices.items()}
            for row in record.metrics:
                row = (
                    final if (final := self.finals[cell.name]).get("epoch") == row["epoch"] else row
                )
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
        return flat | flat_tests(row) | {"failed": row["failed"], "aids": " ".join(row["aids"])}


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
