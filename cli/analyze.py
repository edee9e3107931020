from typing import Annotated, Any

import typer

from ..arena.settings import AnalyzeSettings
from ..utils.files.atomic import free_name
from .options import Json, given, print_json, print_tables, say, with_flags


@with_flags(AnalyzeSettings)
def command(
    a: Annotated[str, typer.Argument(help="the player to judge; RUN:epoch=all for every epoch")],
    b: Annotated[str, typer.Argument(help="its opponent")],
    json: Json = False,
    **flags: Any,
) -> None:
    """Judge A's moves against B by proof, and write a page with its worst blunders."""
    s = AnalyzeSettings.parse(given(flags), "analyze")
    from ..arena.analysis.analyze import analyze
    from ..utils.progress import ProgressBar

    page = s.out or free_name("analysis", ".html")
    say(f"Playing {a} against {b} (the first time, kernels compile)…")
    with ProgressBar(1) as bar:

        def show(done: int, total: int) -> None:
            bar.show(done / total, f"{done:,} of {total:,} points judged")

        found = analyze(a, b, on_progress=show, **dict(s) | {"out": page})
    say(f"Wrote {page}")
    if json:
        print_json({"a": a, "b": b, "page": page} | found.as_json())
        return
    print_tables(found.tables())
