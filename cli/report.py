from pathlib import Path
from typing import Annotated

import typer

from ..utils.atomic import check_output
from ..utils.errors import UserError
from .options import Code, say


def command(
    runs: Annotated[list[Path], typer.Argument(help="run folders, or a sweep's folder")],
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
    from ..arena.curves import by_setting, check_column, columns_for, find_runs
    from ..arena.figures import FIGURE_SUFFIXES, curve_figure, save_figure

    records, path = find_runs(runs), out or runs[0] / "report.html"
    check_output(path, ".html", *FIGURE_SUFFIXES)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        x, ys = check_column(records, x), columns_for(records, y or "win_rate")
        if not any(record.series(x, column) for record in records for column in ys):
            raise UserError(f"These runs have no values of {ys[0]}. Choose another --y.")
        save_figure(curve_figure(by_setting(records), x, *ys), path)
    elif y:
        raise UserError("--y chooses what one figure shows. Add --out fig.pdf, .svg or .png.")
    else:
        from ..arena.report import write_report

        write_report(records, path, x if x == "frames" else check_column(records, x), code or ())
    say(f"Wrote {path}")
