import time
from typing import Annotated, Any

import typer

from ..arena.settings import AnalyzeSettings
from ..utils.atomic import free_name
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
    from ..arena.analysis.running import analyze

    page, due = s.out or free_name("analysis", ".html"), 0.0

    def show(done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() > due:
            say(f"{done / total:4.0%}  {done:,} of {total:,} points judged")
            due = time.monotonic() + 2

    say(f"Playing {a} against {b} (the first time, kernels compile)…")
    found = analyze(a, b, on_progress=show, **dict(s) | {"out": page})
    say(f"Wrote {page}")
    if json:
        print_json({"a": a, "b": b, "page": page} | found.as_json())
        return
    print_tables(found.tables())
