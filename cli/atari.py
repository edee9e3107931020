import contextlib
import sys
from typing import Annotated

import typer

from ..arena.settings import AtariSettings
from .options import Json, print_result, say, with_settings


@with_settings(AtariSettings)
def command(
    player: Annotated[str, typer.Argument(help="a player spec, or a run")],
    json: Json = False,
    *,
    settings: AtariSettings,
) -> None:
    """Play the real Atari Pong in its emulator, against its computer.

    \b
    Example:
      pongbox train --config examples/atari.toml --out saves/atari
      pongbox atari saves/atari --gif atari.gif
    """
    from ..arena.ale.evaluation import atari

    with contextlib.redirect_stdout(sys.stderr):  # a user's player may print
        result = atari(player, **dict(settings))
    if settings.gif:
        say(f"Wrote {settings.gif}")
    print_result(result, json, player=player)
