"""From settings to a finished run: resolve its spec, build its players, and train them."""

import contextlib
import importlib
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..engine.parallel.worker_pool import head_start, worker_pool_for
from ..players.store.player_spec import PlayerLike
from ..utils.machine.devices import repeatable
from ..utils.machine.resources import one_thread, reuse_freed_ram
from ..utils.notes import note, notes_to
from ..utils.storage.metrics_log import read_metrics
from ..utils.storage.run_folder import RunFolder
from ..viewer.live import LiveWindow, matchup_of
from .config import TrainConfig, given_settings, with_default_workers
from .epochs.session import OnEpoch, Session
from .epochs.trainer import Trainer, make_shards
from .planning.building import build
from .planning.resolving import resolve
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
    with open_session(with_default_workers(given)) as session:
        return session.run(on_epoch)


@contextlib.contextmanager
def open_session(given: Mapping[str, Any], reuse_folder: bool = False) -> Iterator[Session]:
    """Get a run ready: its players, its workers and its folder.

    A SIGTERM that stopped the session has its usual effect once all of those have been let go.
    """
    with contextlib.ExitStack() as stack:
        asked, notes = TrainConfig.parse(given, "train"), []
        count = asked.workers or int(not asked.ray and _is_brief(asked))
        started = stack.enter_context(head_start(count, asked.ray))
        with notes_to(notes.append):  # they wait, so that a mistake gets its one message alone
            scheme = build(spec := resolve(given))
            if any(learner.learns_with_torch for learner in scheme.learners.values()):
                importlib.import_module("torch")  # now, or its import would count as training time
            stack.enter_context(one_thread())
            stack.enter_context(repeatable(spec.config.device))
            reuse_freed_ram()
            where = spec.config.ray, started, spec.config.device
            workers = stack.enter_context(worker_pool_for(make_shards(spec), count, *where))
            # a file that is no metrics table is refused now, before anything is written
            earlier = (
                read_metrics(RunFolder(spec.parent.path.parent).metrics) if spec.parent else []
            )
            window = None
            if spec.config.watch:
                window = stack.enter_context(
                    LiveWindow(lambda: matchup_of(*scheme.sides, spec.rules))
                )
            name = "_vs_".join(scheme.title(lambda entrant: entrant.full_kind))
            folder = stack.enter_context(claim_folder(spec, name, reuse_folder))
        session = Session(Trainer(scheme, workers), folder, earlier, window)
        session.display.begin(folder.path)
        for text in dict.fromkeys(notes):
            note(text)
        yield session
    if session.stopped_by == signal.SIGTERM:
        signal.raise_signal(signal.SIGTERM)


def _is_brief(config: TrainConfig) -> bool:
    """Return whether a run will be over in about the time that a second worker takes to start."""
    frames = config.frames
    if config.epochs is not None and not config.episodes_per_epoch:
        frames = min(config.epochs * (config.frames_per_epoch or 1_000_000), frames or BRIEF_FRAMES)
    return frames is not None and frames < BRIEF_FRAMES
