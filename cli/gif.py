from typing import Annotated

import typer

from ..arena.settings import GifSettings
from .options import say, with_settings


@with_settings(GifSettings)
def command(
    a: Annotated[str, typer.Argument(help="the left player, or a run to show its own pair")],
    b: Annotated[str | None, typer.Argument(help="the right player")] = None,
    *,
    settings: GifSettings,
) -> None:
    """Record A against B as a GIF or MP4. No display is needed."""
    from ..arena.filming import gif

    say(f"Wrote {gif(a, b, **dict(settings)).path}")
