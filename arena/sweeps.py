"""Running a grid of settings and seeds, each as an ordinary run, and summing it up."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.parallel.jobs import run_jobs
from ..engine.parallel.ray_cluster import check_reachable
from ..players.store.specs import Spec
from ..pong_env.rules import Rules
from ..training.config import LIMITS, RECORD_KEEPING, TrainConfig
from ..training.launch import make_plan, run_training
from ..utils.errors import UserError
from ..utils.metrics_log import read_metrics, write_csv
from ..utils.run_folder import RunFolder
from ..utils.settings import as_text
from ..utils.toml_file import read_toml, write_toml
from ..utils.user_code import names_code
from .curves import Record, check_column, mean_and_radius
from .figures import curve_figure, save_figure
from .sweep_grid import Cell, Grid, cells

SUMMARY = ("left_win_rate", "left_strength", "right_strength")
FREE = (*LIMITS, *RECORD_KEEPING, "device", "code")  # what may change when a sweep is run again


@dataclass(frozen=True)
class Sweep:
    path: Path
    cells: list[Cell]
    failures: dict[str, str]

    @property
    def csv(self) -> Path:
        return self.path / "results.csv"

    @property
    def plot(self) -> Path:
        return self.path / "results.png"

    def groups(self) -> dict[str, list[Record]]:
        """The runs that finished, by setting."""
        groups = defaultdict(list)
        for cell in self.cells:
            label = ", ".join(f"{key}={as_text(value)}" for key, value in cell.choices.items())
            if cell.name not in self.failures:
                groups[label or "all seeds"].append(Record(RunFolder(self.path / cell.name)))
        return dict(groups)

    def summary(self) -> list[dict[str, Any]]:
        """For each setting: the mean over seeds of each metric's last value, and its 95% radius."""
        rows = []
        for label, records in self.groups().items():
            row: dict[str, Any] = {"setting": label, "seeds": len(records)}
            for metric in SUMMARY:
                columns = [record.columns.get(metric, np.zeros(0)) for record in records]
                if finals := [c[np.isfinite(c)][-1] for c in columns if np.isfinite(c).any()]:
                    row[metric] = [float(value) for value in mean_and_radius(np.array(finals))]
            rows.append(row)
        return rows

    def write_results(self, metric: str) -> None:
        rows = (
            {key: _cell_value(value) for key, value in cell.choices.items()}
            | {"seed": cell.seed}
            | {f"total_{key}" if key in cell.choices else key: value for key, value in row.items()}
            for cell in self.cells
            for row in read_metrics(RunFolder(self.path / cell.name).metrics)
        )
        write_csv(self.csv, rows)
        groups = self.groups()
        if records := [record for group in groups.values() for record in group if record.columns]:
            try:
                column = check_column(records, metric)
            except UserError as error:  # which metrics there are is known only from the runs
                raise UserError(
                    f"{error} The runs and {self.csv} are kept: repeat with another --y."
                ) from None
            save_figure(curve_figure(groups, "frames", column), self.plot)


def _cell_value(value: Any) -> Any:
    try:
        return value if isinstance(value, int | float) else float(value)
    except (TypeError, ValueError):
        return as_text(value)


def _run_cell(settings: dict[str, Any], path: Path) -> None:
    """Start a run, or take it up where it stopped. Running it twice does no harm."""
    settings = settings | {"workers": 1, "quiet": True}
    folder = RunFolder(path)
    if not folder.epochs():
        if path.is_dir():
            with folder.locked():
                shutil.rmtree(path)  # it was stopped before its first save
        run = run_training(settings | {"out": path})
    else:
        config, saved = TrainConfig.parse(settings, "sweep"), folder.epochs()[-1]
        free = {key: value for key, value in settings.items() if key in FREE}
        if config.seconds:
            rows = [row for row in read_metrics(folder.metrics) if row["epoch"] == saved]
            free["seconds"] = config.seconds - (rows[0]["seconds"] if rows else 0)
            if free["seconds"] <= 0:
                return
        free["code"] = [*config.code, *_named_files(settings)]
        run = run_training(free | {"resume": path, "workers": 1, "quiet": True})
    if run.interrupted:
        raise KeyboardInterrupt


def _named_files(settings: Mapping[str, Any]) -> list[str]:
    """The user's files among the sweep's own specs, which a resumed run has to be told."""
    config = TrainConfig.parse(settings, "sweep")
    specs = [Spec.parse(given) for given in (config.left, config.right, *config.pool)]
    words = [word for spec in specs for word in (spec.head, *spec.options.values())]
    return [word.partition(".py")[0] + ".py" for word in words if names_code(word)]


def _identity(base: Mapping[str, Any]) -> dict[str, str]:
    """What all of a sweep's runs share, in a form that does not depend on how it was typed."""
    config = TrainConfig.parse(base, "sweep")
    values = config.model_dump(exclude={*FREE, "seed", "quiet"}, exclude_defaults=True)
    values |= {side: Spec.parse(getattr(config, side)) for side in ("left", "right")}
    return {key: str(v) for key, v in (values | {"rules": Rules.of(config.rules)}).items()}


def _claim(out: Path | None, base: Mapping[str, Any], grid: Grid) -> Path:
    """The same sweep gets the same folder, which is how it resumes."""
    identity = _identity(base)
    digest = hashlib.blake2b(repr((sorted(identity.items()), list(grid))).encode(), digest_size=3)
    path = out or Path("saves") / f"sweep-{digest.hexdigest()}"
    if not (record := path / "sweep.toml").exists():
        RunFolder.create(path, "sweep")
        write_toml(record, identity)
    elif (stored := read_toml(record)) != identity:
        key = min(key for key in {*stored, *identity} if stored.get(key) != identity.get(key))
        raise UserError(f"'{path}' holds a sweep with another {key}. Give another --out.")
    return path


def sweep(
    settings: Mapping[str, Any],
    grid: Grid,
    seeds: list[int],
    metric: str,
    say: Callable[[str], None],
) -> Sweep:
    """`settings` are those of training; their `out`, `workers` and `ray` are the whole sweep's."""
    config = TrainConfig.parse(settings, "sweep")
    base = {key: value for key, value in settings.items() if key not in ("out", "workers", "ray")}
    runs = cells(base, grid, seeds)
    for cell in runs[:: len(seeds)]:
        make_plan(cell.settings | {"device": "cpu"} if config.ray else cell.settings)
    if config.ray:
        check_reachable(config.ray)
    path, failures = _claim(config.out, base, grid), {}
    say(f"{len(runs)} runs in {path}. If it stops, the same command goes on.")
    jobs = [(cell.settings, path.absolute() / cell.name) for cell in runs]
    for done, (index, error) in enumerate(run_jobs(_run_cell, jobs, config.workers, config.ray), 1):
        name = runs[index].name
        if error is None and not RunFolder(path / name).epochs():
            error = f"it left nothing here. Every node needs '{path}' on a shared disk."
        if error is not None:
            failures[name] = str(error) or type(error).__name__
        say(f"[{done}/{len(runs)}] {name}: " + (f"failed: {failures[name]}" if error else "done"))
    result = Sweep(path, runs, failures)
    result.write_results(metric)
    return result
