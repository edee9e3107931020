from typing import Annotated

import typer

from ..arena.settings import RecordSettings
from ..utils.files.atomic import free_name
from .options import Json, print_json, print_tables, say, with_settings


@with_settings(RecordSettings)
def command(
    a: Annotated[str, typer.Argument(help="the player from whose view the points are kept")],
    b: Annotated[str, typer.Argument(help="its opponent")],
    json: Json = False,
    *,
    settings: RecordSettings,
) -> None:
    """Write whole points as arrays, for offline learning and statistics of your own."""
    from ..arena.recording import record

    path = settings.out or free_name("points", ".npz")
    points = record(a, b, **dict(settings) | {"out": path})
    say(f"Wrote {path}")
    if json:
        print_json({"file": path, "shapes": {k: one.shape for k, one in points.arrays().items()}})
    else:
        print_tables(points.tables())
