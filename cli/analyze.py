import time
from typing import Annotated, Any

import typer

from ..arena.settings import AnalyzeSettings
from ..utils.atomic import free_name
from .options import Json, console, given, print_json, say, with_flags


@with_flags(AnalyzeSettings)
def command(
    a: Annotated[str, typer.Argument(help="the player to judge; RUN:epoch=all for every epoch")],
    b: Annotated[str, typer.Argument(help="its opponent")],
    json: Json = False,
    **flags: Any,
) -> None:
    """Judge A's moves against B by proof, and write a page with its worst blunders."""
    s = AnalyzeSettings.parse(given(flags), "analyze")
    from rich.table import Table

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
    stats = found.statistics
    low, high = stats["interval"]
    print(
        f"{a} blundered in {found.blunder_rate:.1%} of flights "
        f"(95% interval {low:.1%} to {high:.1%})."
    )
    print(
        f"It held {stats['wins_held']:,} proven wins, threw away {stats['wins_thrown_away']:,}, "
        f"and won {stats['win_rate']:.1%} of {stats['points']:,} points."
    )
    for key, rows in (("returns", stats["by_rally_length"]), ("epoch", found.epochs)):
        table = Table(key, "flights", "attack", "defence", "per flight", box=None)
        for row in (row for row in rows if row["flights"]):
            counts = (str(row[name]) for name in (key, "flights", "attack", "defence"))
            table.add_row(*counts, f"{row['blunder_rate']:.1%}")
        if rows:
            console().print(table)
