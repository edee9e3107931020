import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..training.config import TrainConfig, given_settings
from .options import Json, given, print_json, with_flags

Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="settings, which flags override")
]


@with_flags(TrainConfig)
def command(config: Config = None, json: Json = False, **flags: Any) -> None:
    """Train two players against each other; by default, ac against tracker."""
    settings = given_settings(config, given(flags))
    TrainConfig.parse(settings, "train")  # a slip is reported before the slow imports
    from ..training.session import run_training

    with contextlib.redirect_stdout(sys.stderr):  # whatever a user's player prints
        run = run_training(settings)
    if json:
        names = "epochs", "frames", "seconds", "gif", "interrupted"
        print_json({"run": run.path} | {name: getattr(run, name) for name in names})
    if run.interrupted:
        raise typer.Exit(130)
