"""A grid of settings and seeds, each trained as an ordinary run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...pong_env.scores import WINS
from ...training.config import TrainConfig, given_settings
from ...training.curves.curves import columns_for
from ...training.curves.figures import curve_figure, save_figure, styled
from ...training.run_files.code_digests import digest
from ...training.run_files.saved_run import SavedRun
from ...utils.errors import UserError
from ...utils.files.csv_file import write_csv
from ...utils.settings import as_text
from ...utils.statistics.intervals import Scale, mean_and_radius, scale_of
from ...utils.storage.metrics_log import Row
from ...utils.user_code.files import blaming_user_files
from ..settings import ScoringSettings
from .grid import Cell, cells, parse_axes, parse_seeds, table_axes
from .groups import Group
from .jobs import FREE
from .results import Results
from .scoring import scoring_for
from .study import Study
from .terms import check_run, on_equal_terms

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
    grid_cells, shared = cells(base, axes, len(chosen)), _shared(base)
    path = whole.out or Path("saves") / f"sweep-{digest(repr((shared, list(axes))))[:6]}"

    each = {name: cell.settings for name, cell in grid_cells.items()}
    schemes = [check_run(given, bool(whole.ray)) for given in each.values()]
    scoring = scoring_for(schemes, scored)
    rows = on_equal_terms(each, schemes, epoch_lengths=_epoch_lengths(path))
    pool = JobPool(whole.workers, whole.ray, whole.device)
    study = Study("sweep", path, pool, len(rows) * len(chosen), quiet)
    with study.opened(shared):
        groups = study.train(rows, chosen, scoring)
        groups = [replace(group, name=group.name or "all seeds") for group in groups]
        result = Sweep(
            path, groups, study.meetings(groups), {}, grid_cells, None if y == "score" else y
        )
        result.write_files()
    return result


def _shared(base: Mapping[str, Any]) -> dict[str, str]:
    """Return what all of a sweep's runs share, in one form however it was typed."""
    config = TrainConfig.parse(base, "sweep")
    values = config.model_dump(exclude={*FREE, "seed", "quiet"}, exclude_defaults=True)
    values |= {side: Spec.parse(getattr(config, side)) for side in ("left", "right")}
    values |= {"rules": Rules.of(config.rules)}
    return {key: str(values[key]) for key in sorted(values)}


def _epoch_lengths(folder: Path) -> dict[str, Any]:
    """Return the epochs' length in the runs that a sweep has already, by their rows' folders."""
    runs = (SavedRun(path) for path in folder.glob("*seed=*"))
    return {
        run.path.name.rpartition("seed=")[0].removesuffix(","): run.spec.get("frames_per_epoch")
        for run in runs
        if run.folder.epochs()
    }


@dataclass(frozen=True, repr=False)
class Sweep(Results):
    """What `sweep` found."""

    cells: Mapping[str, Cell]
    metric: str | None  # what is plotted and compared, if the user has named one

    @property
    def csv(self) -> Path:
        """The file with a row for each setting, seed and epoch."""
        return self.path / "results.csv"

    @property
    def figure(self) -> Path:
        """The file that holds `plot()`."""
        return self.path / "results.png"

    @cached_property
    def _plotted(self) -> list[str]:
        """The columns of the runs' metrics that the user has named."""
        runs = [run for group in self.groups for run in group.runs if run.columns]
        try:
            return columns_for(runs, self.metric) if runs and self.metric else []
        except UserError as error:  # which metrics there are is known only from the runs
            raise UserError(
                f"{error} The runs and {self.csv} are kept: repeat with another --y."
            ) from None

    def _finals(self, group: Group) -> list[Row]:
        """Return each run's row of metrics at the budget, with its learners' scores."""
        keys = {name: f"{name}_score" for name in group.row.learners[1:]} | {None: "score"}
        return [
            (outcome.row or {})
            | {key: group.scoring.of(outcome.final(name)) for name, key in keys.items()}
            for outcome in group.outcomes
        ]

    def _values(self, group: Group, metric: str) -> list[float]:
        rows = self._finals(group)
        return [row[metric] for row in rows if isinstance(row.get(metric), int | float)]

    def _metrics(self, group: Group) -> dict[str, Scale]:
        """Return the summary's metrics that a row has, the scores first."""
        scores = ["score", *(f"{name}_score" for name in group.row.learners[1:])]
        usual = [name for name in SUMMARY if "right" in group.row.learners or "left" in name]
        others = [*(usual if self._scoring.score is WINS else []), *self._plotted]
        found = {name: scale_of(name) for name in others if self._values(group, name)}
        return dict.fromkeys(scores, self._scale) | found

    def _summary_of(self, group: Group) -> dict[str, Any]:
        """Each metric is [mean, radius] over the seeds, and has its 95% interval too."""
        row = super()._summary_of(group)
        del row["interval"]
        for metric, scale in self._metrics(group).items():
            values = self._values(group, metric)
            points = self._scoring.points if metric.endswith("score") else np.inf
            mean, ends = scale.mean_and_interval(values, points)
            radius = ends and float(
                mean_and_radius(np.array(values), scale.step(values, points))[1]
            )
            row |= {metric: [mean, radius], f"{metric}_interval": ends}
        return row | {"total_frames": round(row["frames"])}

    def _cells(self, group: Group, row: Mapping[str, Any]) -> dict[str, str]:
        """The table has the other learners' scores, and the metrics that the user has named."""
        return super()._cells(group, row) | {
            metric: scale.text(row[metric][0], row[f"{metric}_interval"])
            for metric, scale in self._metrics(group).items()
            if metric.endswith("_score") or metric in self._plotted
        }

    def _compared(self, group: Group) -> list[float]:
        return self._values(group, [*self._plotted, "score"][0])

    @property
    def _axis(self) -> tuple[str, list[float]] | None:
        choices = [cell.choices for cell in self.cells.values()]
        values = {key: [_as_number(own.get(key)) for own in choices] for key in choices[0]}
        varied = [(key, own) for key, own in values.items() if len(set(own)) > 1]
        are_numbers = all(isinstance(one, int | float) for _, own in varied for one in own)
        is_one_number = len(varied) == 1 and are_numbers and len(set(varied[0][1])) == len(choices)
        return varied[0] if is_one_number else None

    def plot(self) -> Figure:
        """Return the curves and, if the grid is one number, the final score against that."""
        found, runs = self.findings, {group.label: group.runs for group in self.groups}
        panels = 2 if found.axis else 1
        if self._plotted:
            figure = curve_figure(runs, "frames", *self._plotted, panels=panels)
        else:
            figure = found.curves_figure(panels=panels)
        if found.axis:
            with styled():
                found.draw_along_axis(figure.add_subplot(1, 2, 2))
        return figure

    def as_json(self) -> dict[str, Any]:
        names = {"csv": "summary.csv", "markdown": "summary.md", "latex": "summary.tex"}
        tables = {kind: self.path / name for kind, name in (names | {"beats": "beats.csv"}).items()}
        runs = [path for group in self.groups for path in group.paths]
        files = {"sweep": self.path, "csv": self.csv, "plot": self.figure, "runs": runs}
        return files | {"tables": tables} | super().as_json()

    def write_files(self) -> None:
        write_csv(self.csv, self._epoch_rows())
        super().write_files()
        save_figure(self.plot(), self.figure)

    def _epoch_rows(self) -> Iterator[Row]:
        for group, cell in zip(self.groups, self.cells.values(), strict=True):
            choices = {key: _as_number(value) for key, value in cell.choices.items()}
            for seed, run, final in zip(group.seeds, group.runs, self._finals(group), strict=True):
                for row in run.metrics:
                    row = final if final.get("epoch") == row["epoch"] else row
                    own = {f"total_{k}" if k in choices else k: value for k, value in row.items()}
                    yield choices | {"seed": seed} | own


def _as_number(value: Any) -> Any:
    """Return a grid's value as a number if it is one, or else as text."""
    try:
        return value if type(value) is int else float(as_text(value))
    except ValueError:
        return as_text(value)
