"""Writing a page or one figure about some runs."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...training.curves.figures import FIGURE_SUFFIXES, plot_runs, save_figure
from ...training.curves.records import check_column, find_runs
from ...utils.errors import UserError
from ...utils.files.atomic import check_output
from .page import write_report

PathLike = str | os.PathLike[str]


def report(
    runs: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    x: str = "frames",
    y: str | None = None,
    code: Code = (),
) -> Path:
    """Write a page about runs or, if `out` names a picture, one figure. Return its path."""
    given = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    paths = [Path(run).expanduser() for run in given]
    code = [
        *code,
        *(one for run in given if hasattr(run, "as_spec") for one in Spec.parse(run).code),
    ]
    records, path = find_runs(paths), Path(out or paths[0] / "report.html")
    check_output(path, ".html", *FIGURE_SUFFIXES)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        save_figure(plot_runs(paths, x, y or "win_rate"), path)
    elif y:
        raise UserError("--y chooses what one figure shows. Add --out fig.pdf, .svg or .png.")
    else:
        is_folder = records[0].folder.path != paths[0]
        x = x if x == "frames" else check_column(records, x)
        write_report(records, path, x, code, paths[0].resolve().name if is_folder else None)
    return path
