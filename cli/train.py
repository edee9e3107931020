import contextlib
import itertools
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..pong_env.rules import SIDES
from ..training.config import TrainConfig, given_settings
from ..utils.aids import aids_json
from ..utils.errors import UserError
from .options import Json, given, print_json, with_flags

Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="settings, which flags override")
]


def _exit_at_once(number: int, frame: object) -> None:
    os.write(2, b"Interrupted. Nothing more was saved.\n")
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@with_flags(TrainConfig)
def command(
    players: Annotated[
        list[str] | None,
        typer.Argument(metavar="[LEFT] [RIGHT]", help="short for --left and --right"),
    ] = None,
    config: Config = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Train two players against each other; by default, ac against tracker.

    \b
    Examples:
      pongbox train ppo predictor --seconds 20          any pair; see `pongbox players`
      pongbox train --left ac:frameskip=2,lr=3e-3       a player's settings follow its name
      pongbox train --left ac:obs=pixels                learn from the picture
      pongbox train --left ppo --right self             self-play
      pongbox train --resume saves/RUN --epochs 400     go on; see `pongbox runs`
      pongbox train --fork saves/RUN --right planner    go on with changes, as a new run
    """
    players = [player for player in players or [] if player.lower() not in ("vs", "against")]
    for side, player in itertools.zip_longest(SIDES, players):
        if player and (not side or flags[side]):
            raise UserError(
                f"'{player}' is one player too many. Give two, as in `pongbox train ac tracker`, "
                "and write a player's settings without spaces, as in ac:frameskip=2,lr=3e-3."
            )
        flags |= {side: player} if player else {}
    settings = given_settings(config, given(flags))
    TrainConfig.parse(settings, "train")  # a slip is reported before the slow imports
    with contextlib.ExitStack() as stack:
        # A KeyboardInterrupt can be lost inside compiled code. Saves are atomic, so just exit.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _exit_at_once))
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # a user's player may print
        from ..training.launch import open_session

        run = stack.enter_context(open_session(settings)).run()
        if json:
            names = "epochs", "frames", "seconds", "gif", "interrupted"
            everyone = {"left": run.left, "right": run.right} | run.learners
            updates = {name: getattr(player, "updates", 0) for name, player in everyone.items()}
            print_json(
                {"run": run.path, "updates": updates}
                | {name: getattr(run, name) for name in names}
                | aids_json({name: learner.aids() for name, learner in run.learners.items()})
            )
        if run.interrupted:
            raise typer.Exit(130)
