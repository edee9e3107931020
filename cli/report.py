from pathlib import Path
from typing import Annotated

import typer

from .options import Code, say


def command(
    runs: Annotated[list[Path], typer.Argument(help="runs, or folders of runs")],
    out: Annotated[
        Path | None, typer.Option(help="an .html page, or one figure as .pdf, .svg or .png")
    ] = None,
    x: Annotated[str, typer.Option(help="any column of metrics.csv, such as seconds")] = "frames",
    y: Annotated[
        str | None,
        typer.Option(help="a figure's columns (default: win_rate, of each side that learns)"),
    ] = None,
    code: Code = None,
) -> None:
    """Write a page about runs that works offline, or one figure for a paper."""
    from ..arena.reports.command import report

    say(f"Wrote {report(runs, out=out, x=x, y=y, code=code or ())}")
