"""Writing CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .atomic import write_text


def _cell(value: Any, escape: bool) -> Any:
    if escape and isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value  # or a spreadsheet would run it as a formula
    return f"{value:.9g}" if isinstance(value, float) else value


def csv_lines(rows: Iterable[Iterable[Any]], escape: bool = True) -> str:
    text = io.StringIO()
    cells = ([_cell(cell, escape) for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(cells)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as CSV.

    The columns are the rows' keys, in the order in which they first appear.
    """
    rows = list(rows)
    names = list(dict.fromkeys(key for row in rows for key in row))
    write_text(path, csv_lines([names, *([row.get(name) for name in names] for row in rows)]))
