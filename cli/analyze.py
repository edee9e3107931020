from typing import Annotated

import typer

from ..arena.settings import AnalyzeSettings
from ..utils.files.atomic import free_name
from .options import Json, print_result, say, with_settings


@with_settings(AnalyzeSettings)
def command(
    a: Annotated[str, typer.Argument(help="the player to judge; RUN:epoch=all for every epoch")],
    b: Annotated[str, typer.Argument(help="its opponent")],
    json: Json = False,
    *,
    settings: AnalyzeSettings,
) -> None:
    """Judge A's moves against B by proof, and write a page with its worst blunders."""
    from ..arena.analysis.analyze import analyze
    from ..utils.progress import ProgressBar

    page = settings.out or free_name("analysis", ".html")
    say(f"Playing {a} against {b} (the first time, kernels compile)…")
    with ProgressBar(1) as bar:

        def show(done: int, total: int) -> None:
            bar.show(done / total, f"{done:,} of {total:,} points judged")

        found = analyze(a, b, on_progress=show, **dict(settings) | {"out": page})
    say(f"Wrote {page}")
    print_result(found, json, a=a, b=b, page=page)
