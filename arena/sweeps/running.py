"""Running a grid of settings and seeds, each as an ordinary run."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...engine.parallel.jobs import JobPool
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.config import EPOCH_SIZES, LIMITS, TrainConfig, given_settings
from ...training.plan import Plan
from ...utils.errors import UserError, note, say_nothing, tell
from ...utils.run_folder import RunFolder
from ...utils.toml_file import read_toml, write_toml
from ...utils.user_code import blaming_user_files
from ..settings import ScoringSettings
from ..studies.bench import Bench, plan_for, scoring_by, usual_opponents
from ..studies.trials import FREE, Outcome, Trial
from .grid import Cell, Grid, cells, parse_axes, parse_seeds, table_axes
from .results import Sweep


def _identity(base: Mapping[str, Any]) -> dict[str, str]:
    """Return what all of a sweep's runs share, in one form however it was typed."""
    config = TrainConfig.parse(base, "sweep")
    values = config.model_dump(exclude={*FREE, "seed", "quiet"}, exclude_defaults=True)
    values |= {side: Spec.parse(getattr(config, side)) for side in ("left", "right")}
    return {key: str(v) for key, v in (values | {"rules": Rules.of(config.rules)}).items()}


def _folder_for(out: Path | None, base: Mapping[str, Any], grid: Grid) -> Path:
    """Return the sweep's folder. The same sweep gets the same folder, which is how it resumes."""
    identity = _identity(base)
    digest = hashlib.blake2b(repr((sorted(identity.items()), list(grid))).encode(), digest_size=3)
    path = out or Path("saves") / f"sweep-{digest.hexdigest()}"
    if (record := path / "sweep.toml").exists() and (stored := read_toml(record)) != identity:
        key = min(key for key in {*stored, *identity} if stored.get(key) != identity.get(key))
        raise UserError(f"'{path}' holds a sweep with another {key}. Give another --out.")
    return path


def _at_one_budget(runs: list[Cell], plans: Sequence[Plan]) -> list[Cell]:
    """Give every run its limits, and the shortest default epoch.

    `plans` has one plan for each setting.
    """
    configs, seeds = [plan.config for plan in plans], len(runs) // len(plans)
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


@blaming_user_files()
def sweep(
    grid: Mapping[str, Any] | Sequence[str] = (),
    *,
    seeds: int | str | Sequence[int] | None = None,
    y: str | None = None,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Sweep:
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
    whole = TrainConfig.parse(settings, "sweep")
    chosen = parse_seeds(stored_seeds if seeds is None else seeds, whole.seed)
    base = {key: value for key, value in settings.items() if key not in ("out", "workers", "ray")}
    runs, say = cells(base, axes, chosen), say_nothing if quiet else tell
    pool = JobPool(whole.workers, whole.ray, whole.device)
    plans = [plan_for(run.settings, pool) for run in runs[:: len(chosen)]]
    against = scored.against or usual_opponents(plans, [plan.config.right for plan in plans])
    scoring = scoring_by(against, scored.points, [plan.rules for plan in plans], whole.code)
    runs, path = _at_one_budget(runs, plans), _folder_for(whole.out, base, axes)
    trials = [Trial(path / cell.name, cell.label, cell.settings) for cell in runs]
    bench = Bench(pool, len(trials), say)
    for trial in trials:
        bench.check(trial)
    with pool:
        if not (record := path / "sweep.toml").exists():
            RunFolder.create(path, "sweep")
            write_toml(record, _identity(base))
        bench.refuse_other_code(path)
        say(f"{len(runs)} runs in {path}. If it stops, the same command goes on.")
        outcomes = dict(zip((cell.name for cell in runs), bench.run(trials, scoring), strict=True))
    finished = {
        n: one for n, one in outcomes.items() if isinstance(one, Outcome) and not one.diverged
    }
    failures = {
        name: str(getattr(one, "diverged", one)) or type(one).__name__
        for name, one in outcomes.items()
        if name not in finished
    }
    result = Sweep(path, runs, finished, failures, y, list(scoring.against), scoring.points)
    result.write_files()
    for remark in result.remarks:
        note(remark)
    return result
