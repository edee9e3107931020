"""From settings to a finished run."""

import contextlib
from pathlib import Path
from typing import Any

from ..players.checkpoint import pack
from ..players.loading import PlayerLike
from ..utils import tensorboard
from ..utils.machine import one_thread, reuse_freed_memory
from ..utils.metrics_log import read_metrics
from ..utils.run_folder import RunFolder
from .config import TrainConfig, given_settings, here_unless_told
from .crew import assemble
from .plan import Plan, new_plan
from .resuming import continued_plan
from .run import Run
from .run_home import claim_folder
from .session import OnEpoch, Session
from .trainer import Trainer, make_shards


def train(
    left: PlayerLike | None = None,
    right: PlayerLike | None = None,
    *,
    config: str | Path | None = None,
    on_epoch: OnEpoch | None = None,
    **settings: Any,
) -> Run:
    """Everything that `pongbox train` does; each flag is a keyword, such as `save_every=10`.

    Players are specs or objects. The work stays in this process unless `workers` or `ray` says
    otherwise. `on_epoch` gets each row of metrics, and may return False to stop.
    """
    given = given_settings(config, {"left": left, "right": right, **settings})
    return run_training(here_unless_told(given), on_epoch)


def make_plan(given: dict[str, Any]) -> Plan:
    """Check everything that can be checked, writing nothing."""
    config = TrainConfig.parse(given, "train")
    if config.device != "cpu":
        from ..models.torch_network import check_device

        check_device(config.device)
    plan = continued_plan(config, given) if config.resume or config.fork else new_plan(config)
    if plan.config.tensorboard:
        tensorboard.check_installed()
    for entrant in plan.entrants:
        pack(entrant.player)  # a player that cannot be saved says so now
    return plan


def run_training(given: dict[str, Any], on_epoch: OnEpoch | None = None) -> Run:
    with contextlib.ExitStack() as stack:
        plan = make_plan(given)
        config, shards = plan.config, make_shards(plan)
        stack.enter_context(one_thread())
        reuse_freed_memory()
        if config.watch:
            from .spectator import Spectator

            on_epoch = stack.enter_context(Spectator(plan, on_epoch))
        crew = stack.enter_context(assemble(shards, config.workers, config.ray))
        history = read_metrics(RunFolder(plan.source.parent).metrics) if plan.source else []
        folder = stack.enter_context(claim_folder(plan))
        session = Session(Trainer(plan, crew, shards[0].seed), folder, history)
        return session.run(on_epoch)
