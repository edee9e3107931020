from typing import Annotated, Any

import typer

from ..arena.settings import GifSettings
from .options import given, say, with_flags


@with_flags(GifSettings)
def command(
    a: Annotated[str, typer.Argument(help="the left player, or a run to show its own pair")],
    b: Annotated[str | None, typer.Argument(help="the right player")] = None,
    **flags: Any,
) -> None:
    """Record A against B as a GIF or MP4. No display is needed."""
    s = GifSettings.parse(given(flags), "gif")
    from ..arena.filming import gif

    say(f"Wrote {gif(a, b, **dict(s)).path}")
