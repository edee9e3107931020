from typing import Annotated

import typer

from ..arena.settings import ShareSettings
from .options import Json, print_json, say, with_settings


@with_settings(ShareSettings)
def command(
    players: Annotated[list[str], typer.Argument(help="runs or player specs")],
    json: Json = False,
    *,
    settings: ShareSettings,
) -> None:
    """Write one web page on which anyone can play, watch and review players. It works offline.

    \b
    Examples:
      pongbox share saves/RUN
      pongbox share master grandmaster --out page.html
    """
    from ..arena.sharing.page import share

    page = share(*players, **dict(settings))
    say(f"Wrote {page.path} ({page.path.stat().st_size / 1e6:.2f} MB). Open it in any browser.")
    if json:
        print_json(page.as_json())
