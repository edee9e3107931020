import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..training.config import TrainConfig, given_settings
from .options import Json, given, print_json, with_flags

Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="settings, which flags override")
]


def _exit_at_once(number: int, frame: object) -> None:
    os.write(2, b"Interrupted. Nothing more was saved.\n")
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@with_flags(TrainConfig)
def command(config: Config = None, json: Json = False, **flags: Any) -> None:
    """Train two players against each other; by default, ac against tracker."""
    settings = given_settings(config, given(flags))
    TrainConfig.parse(settings, "train")  # a slip is reported before the slow imports
    with contextlib.ExitStack() as stack:
        # A KeyboardInterrupt can be lost inside compiled code. Saves are atomic, so just exit.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _exit_at_once))
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # a user's player may print
        from ..engine.matches import foresight_json
        from ..training.launch import run_training

        run = run_training(settings)
    if json:
        names = "epochs", "frames", "seconds", "gif", "interrupted"
        updates = {side: getattr(getattr(run, side), "updates", 0) for side in ("left", "right")}
        updates |= {name: learner.updates for name, learner in run.learners.items()}
        foresight = [name for name, learner in run.learners.items() if learner.view.foresight]
        print_json(
            {"run": run.path, "updates": updates}
            | {name: getattr(run, name) for name in names}
            | foresight_json(foresight)
        )
    if run.interrupted:
        raise typer.Exit(130)
