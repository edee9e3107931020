"""Running a grid of settings and seeds, each as an ordinary run."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...engine.parallel.jobs import run_jobs
from ...engine.parallel.ray_cluster import check_reachable
from ...players.store.checkpoint import read_player
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, Rules
from ...training.config import EPOCH_SIZES, LIMITS, RECORD_KEEPING, TrainConfig, overlay
from ...training.launch import make_plan, run_training
from ...utils.errors import RunFailed, UserError, note
from ...utils.metrics_log import Row, read_metrics
from ...utils.run_folder import RunFolder, player_file
from ...utils.toml_file import read_toml, write_toml
from ...utils.user_code import names_code, split_reference
from .grid import Cell, Grid, cells
from .results import Sweep

FREE = (*LIMITS, *RECORD_KEEPING, "device", "code")  # what may change when a sweep is run again


def _run_cell(settings: dict[str, Any], path: Path) -> tuple[Row | None, list[str]]:
    """Start a run, or take it up where it stopped. Return its row at the budget, and its notes."""
    settings, folder, notes = settings | {"workers": 1, "quiet": True}, RunFolder(path), []
    config, run = TrainConfig.parse(settings, "sweep"), None
    saved = folder.epochs()
    reached = (
        [row for row in read_metrics(folder.metrics) if row["epoch"] <= saved[-1]] if saved else []
    )
    if not saved:
        run = run_training(settings | {"out": path}, notify=notes.append, reuse_folder=True)
    elif not _row_at_budget(reached, config):
        free = {key: value for key, value in settings.items() if key in FREE}
        if config.seconds and reached:
            free["seconds"] = config.seconds - reached[-1]["seconds"]
        free |= {"code": [*config.code, *_named_files(settings)], "workers": 1, "quiet": True}
        run = run_training(free | {"resume": path}, notify=notes.append)
    if run and run.interrupted:
        raise KeyboardInterrupt
    rows = read_metrics(folder.metrics)
    row = _row_at_budget(rows, config)
    if row is None and rows and config.epochs != 0 and config.frames != 0:
        raise RunFailed(
            f"'{folder.metrics}' has no row at the budget. Delete that run to repeat it."
        )
    if row and row is not rows[-1] and config.eval_every:
        row |= _strengths_at(row, settings, folder)
    return row, notes


def _row_at_budget(rows: list[Row], config: TrainConfig) -> Row | None:
    """Return the row on which a run with these limits ends, even if this one has since gone
    further.
    """
    limits = {"epoch": config.epochs, "frames": config.frames, "seconds": config.seconds}
    for row in rows if 0 not in limits.values() else ():
        if any(limit is not None and row[name] >= limit for name, limit in limits.items()):
            return row
    return None


def _strengths_at(row: Row, settings: dict[str, Any], folder: RunFolder) -> Row:
    """Find the strengths at an epoch at which a longer run was not evaluated, from its save or by
    repeating it.
    """
    blank = [side for side in SIDES if row.get(f"{side}_strength", 0) is None]
    if row["epoch"] in folder.epochs():
        trees = {side: read_player(player_file(folder.epoch(row["epoch"]), side)) for side in blank}
        if all(tree["strength"] is not None for tree in trees.values()):
            return {f"{side}_strength": tree["strength"] for side, tree in trees.items()}
    if not blank:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        again = {"epochs": row["epoch"], "out": scratch, "gifs": False, "tensorboard": False}
        last = run_training(overlay(settings, again), notify=lambda text: None).metrics[-1]
    return {f"{side}_strength": last[f"{side}_strength"] for side in blank}


def _named_files(settings: Mapping[str, Any]) -> list[str]:
    """Return the user's files among the sweep's own specs, which a resumed run has to be told."""
    config = TrainConfig.parse(settings, "sweep")
    specs = [
        Spec.parse(given) for given in (config.left, config.right, *config.pool, *config.rival)
    ]
    words = [word for spec in specs for word in (spec.head, *spec.options.values())]
    return [split_reference(word)[0] for word in words if names_code(word)]


def _identity(base: Mapping[str, Any]) -> dict[str, str]:
    """Return what all of a sweep's runs share, in a form that does not depend on how it
    was typed.
    """
    config = TrainConfig.parse(base, "sweep")
    values = config.model_dump(exclude={*FREE, "seed", "quiet"}, exclude_defaults=True)
    values |= {side: Spec.parse(getattr(config, side)) for side in ("left", "right")}
    return {key: str(v) for key, v in (values | {"rules": Rules.of(config.rules)}).items()}


def _claim(out: Path | None, base: Mapping[str, Any], grid: Grid) -> Path:
    """Claim the sweep's folder. The same sweep gets the same folder, which is how it resumes."""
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


def _at_one_budget(runs: list[Cell], seeds: int, on_ray: bool) -> list[Cell]:
    """Check each setting. Then give every run its limits, and the shortest default epoch."""
    configs = [
        make_plan(run.settings | {"device": "cpu"} if on_ray else run.settings).config
        for run in runs[::seeds]
    ]
    lengths = {config.frames_per_epoch for config in configs if config.frames_per_epoch}
    is_open = not any(
        run.settings.get(name) or run.settings.get("fork") for run in runs for name in EPOCH_SIZES
    )
    shared = {"frames_per_epoch": min(lengths)} if is_open and len(lengths) > 1 else {}
    limits = [config.model_dump(include=set(LIMITS), exclude_none=True) for config in configs]
    return [
        run._replace(settings=run.settings | shared | limits[i // seeds])
        for i, run in enumerate(runs)
    ]


def sweep(
    settings: Mapping[str, Any],
    grid: Grid,
    seeds: list[int],
    metric: str,
    say: Callable[[str], None],
) -> Sweep:
    """Run a sweep.

    `settings` are those of training, and their `out`, `workers` and `ray` are the whole sweep's.
    """
    config = TrainConfig.parse(settings, "sweep")
    base = {key: value for key, value in settings.items() if key not in ("out", "workers", "ray")}
    runs = cells(base, grid, seeds)
    runs = _at_one_budget(runs, len(seeds), bool(config.ray))
    if config.ray:
        check_reachable(config.ray)
    path, failures = _claim(config.out, base, grid), {}
    say(f"{len(runs)} runs in {path}. If it stops, the same command goes on.")
    jobs = [(cell.settings, path.absolute() / cell.name) for cell in runs]
    finals, told = {}, set()
    for done, (index, outcome) in enumerate(
        run_jobs(_run_cell, jobs, config.workers, config.ray, config.device), 1
    ):
        name = runs[index].name
        if isinstance(outcome, Exception):
            failures[name] = str(outcome) or type(outcome).__name__
        elif not RunFolder(path / name).epochs():
            failures[name] = f"it left nothing here. Every node needs '{path}' on a shared disk."
        else:
            finals[name], notes = outcome
            for text in (text for text in notes if text not in told):
                told.add(text)
                note(text)
        say(
            f"[{done}/{len(runs)}] {name}: "
            + (f"failed: {failures[name]}" if name in failures else "done")
        )
    return Sweep(path, runs, finals, failures, metric)
