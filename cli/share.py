from typing import Annotated, Any

import typer

from ..arena.settings import ShareSettings
from .options import Json, given, print_json, say, with_flags


@with_flags(ShareSettings)
def command(
    players: Annotated[list[str], typer.Argument(help="runs or player specs")],
    json: Json = False,
    **flags: Any,
) -> None:
    """Write one web page on which anyone can play, watch and review players. It works offline.

    \b
    Examples:
      pongbox share saves/RUN
      pongbox share master grandmaster --out page.html
    """
    s = ShareSettings.parse(given(flags), "share")
    from ..arena.sharing.page import share

    page = share(*players, **dict(s))
    say(f"Wrote {page.path} ({page.path.stat().st_size / 1e6:.2f} MB). Open it in any browser.")
    if json:
        print_json(page.as_json())
