from pathlib import Path
from typing import Annotated, Any

import typer

from ..arena.settings import RankingSettings
from .options import Code, say, with_flags


@with_flags(RankingSettings)
def command(
    runs: Annotated[list[str], typer.Argument(help="runs, folders of runs, or any one player")],
    out: Annotated[
        Path | None, typer.Option(help="an .html page, or one figure as .pdf, .svg or .png")
    ] = None,
    x: Annotated[str, typer.Option(help="any column of metrics.csv, such as seconds")] = "frames",
    y: Annotated[
        str | None,
        typer.Option(help="a figure's columns (default: the score, of each side that learns)"),
    ] = None,
    picture: Annotated[
        str | None,
        typer.Option(help="a figure of its attention, policy, value, robustness, table or network"),
    ] = None,
    code: Code = None,
    **flags: Any,
) -> None:
    """Write a page about runs that works offline, or one figure for a paper."""
    from ..arena.reports.command import report

    say(f"Wrote {report(runs, out=out, x=x, y=y, picture=picture, code=code or (), **flags)}")
