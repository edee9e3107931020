"""From settings to a finished run."""

import contextlib
import importlib
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from ..engine.parallel.crew import crew_of, head_start
from ..players.store.checkpoint import pack
from ..players.store.loading import Entrant, PlayerLike
from ..players.store.saved_files import epoch_folder
from ..utils.errors import UserError, note, one_line
from ..utils.machine.devices import check_device, repeatable
from ..utils.machine.resources import one_thread, reuse_freed_ram
from ..utils.storage import tensorboard
from ..utils.storage.metrics_log import read_metrics
from ..utils.storage.run_folder import RunFolder
from ..utils.user_code.files import blaming_user_files, class_of, file_of
from ..viewer.live import LiveWindow, matchup_of
from .config import TrainConfig, given_settings, with_default_workers
from .epochs.session import OnEpoch, Session
from .epochs.trainer import Trainer, make_shards
from .planning.plan import Plan, new_plan
from .planning.resuming import continued_plan
from .run import Run
from .run_files.output_folder import claim_folder

BRIEF_FRAMES = 4_000_000


def train(
    left: PlayerLike | None = None,
    right: PlayerLike | None = None,
    *,
    config: str | Path | None = None,
    on_epoch: OnEpoch | None = None,
    **settings: Any,
) -> Run:
    """Do everything that `pongbox train` does. Each flag is a keyword, such as `save_every=10`.

    Players are specs or objects. The work stays in this process unless `workers` or `ray` says
    otherwise. `on_epoch` gets each row of metrics, and may return False to stop.
    """
    given = given_settings(config, {"left": left, "right": right, **settings})
    return run_training(with_default_workers(given), on_epoch)


@blaming_user_files()
def make_plan(given: dict[str, Any]) -> Plan:
    """Check everything that can be checked, writing nothing."""
    given = given | {key: epoch_folder(given[key]) for key in ("resume", "fork") if given.get(key)}
    config = TrainConfig.parse(given, "train")
    check_device(config.device)
    plan = continued_plan(config, given) if config.resume or config.fork else new_plan(config)
    if plan.config.tensorboard:
        tensorboard.check_installed()
    for entrant in plan.scheme.entrants.values():
        pack(entrant.player)  # a player that cannot be saved says so now
    for learner in plan.scheme.learners.values():
        learner.check_can_learn()
    if plan.config.workers != 1 or plan.config.ray:
        for entrant in plan.scheme.entrants.values():
            _check_travels(entrant)
    return plan


def _check_travels(entrant: Entrant) -> None:
    try:
        pickle.loads(cloudpickle.dumps(entrant.policy()))
    except Exception as error:
        own = [
            thing
            for thing in (entrant.player, *entrant.player.code.values())
            if file_of(class_of(thing))
        ]
        named = ", ".join(
            f"{class_of(thing).__name__} in '{file_of(class_of(thing))}'" for thing in own
        )
        raise UserError(
            f"{named or entrant.label} cannot be sent to a worker: {one_line(error)}. "
            "Use --workers 1."
        ) from error


def _is_brief(config: TrainConfig) -> bool:
    """Return whether a run will be over in about the time that a second worker takes to start."""
    frames = config.frames
    if config.epochs is not None and not config.episodes_per_epoch:
        frames = min(config.epochs * (config.frames_per_epoch or 1_000_000), frames or BRIEF_FRAMES)
    return frames is not None and frames < BRIEF_FRAMES


def run_training(
    given: dict[str, Any],
    on_epoch: OnEpoch | None = None,
    notify: Callable[[str], None] = note,
    reuse_folder: bool = False,
    also_saves: Callable[[dict[str, Any]], bool] | None = None,
) -> Run:
    with contextlib.ExitStack() as stack:
        asked = TrainConfig.parse(given, "train")
        workers = asked.workers or int(not asked.ray and _is_brief(asked))
        started = stack.enter_context(head_start(workers, asked.ray))
        plan = make_plan(given)
        if any(learner.learns_with_torch for learner in plan.scheme.learners.values()):
            importlib.import_module("torch")  # now, or its import would count as training time
        config, shards = plan.config, make_shards(plan)
        stack.enter_context(one_thread())
        stack.enter_context(repeatable(config.device))
        reuse_freed_ram()
        if config.watch:
            on_epoch = stack.enter_context(_watching(plan, on_epoch))
        crew = stack.enter_context(crew_of(shards, workers, config.ray, started, config.device))
        if plan.source:
            # a file that is no metrics table is refused now, before anything is written
            read_metrics(RunFolder(plan.source.path.parent).metrics)
        folder = stack.enter_context(claim_folder(plan, reuse_folder))
        session = Session(Trainer(plan, crew), folder, notify, also_saves)
        return session.run(on_epoch)


@contextlib.contextmanager
def _watching(plan: Plan, on_epoch: OnEpoch | None) -> Iterator[OnEpoch]:
    with LiveWindow(lambda: matchup_of(*plan.scheme.sides, plan.rules)) as window:

        def refresh(row: dict[str, Any]) -> object:
            window.refresh(f"epoch {row['epoch']}")
            return on_epoch(row) if on_epoch else None

        yield refresh
