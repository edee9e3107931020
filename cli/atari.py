import contextlib
import sys
from typing import Annotated, Any

import typer

from ..arena.settings import AtariSettings
from .options import Json, given, print_json, print_tables, say, with_flags


@with_flags(AtariSettings)
def command(
    player: Annotated[str, typer.Argument(help="a player spec, or a run")],
    json: Json = False,
    **flags: Any,
) -> None:
    """Play the real Atari Pong in its emulator, against its computer.

    \b
    Example:
      pongbox train --config examples/atari.toml --out saves/atari
      pongbox atari saves/atari --gif atari.gif
    """
    s = AtariSettings.parse(given(flags), "atari")
    from ..arena.ale.evaluation import atari

    with contextlib.redirect_stdout(sys.stderr):  # a user's player may print
        result = atari(player, **dict(s))
    if s.gif:
        say(f"Wrote {s.gif}")
    if json:
        print_json({"player": player} | result.as_json())
    else:
        print_tables(result.tables())
