"""CSV files: a run's metrics.csv, and tables that may hold users' text."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .atomic import write_text
from .errors import DamagedFile
from .text_file import read_text

Row = dict[str, Any]


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value  # or a spreadsheet would run it as a formula
    return f"{value:.9g}" if isinstance(value, float) else value


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[Mapping[str, Any]], columns: Iterable[str] = ()) -> None:
    """Write `rows` under `columns`, then any other keys in the order in which they first appear."""
    rows = list(rows)
    names = list(dict.fromkeys([*columns, *(key for row in rows for key in row)]))
    write_text(path, _lines([names, *([row.get(name) for name in names] for row in rows)]))


def _number(text: str) -> int | float | None:
    if not text.strip():
        return None
    return int(text) if text.lstrip("-").isdigit() else float(text)


def read_metrics(path: Path) -> list[Row]:
    """A dict per epoch, with None for empty cells. A last line cut short by a crash is dropped."""
    if not path.exists():
        return []
    try:
        text = read_text(path)
        names, *lines = list(csv.reader(io.StringIO(text, newline=""))) or [["epoch"]]
        rows = [
            dict(zip(names, map(_number, line), strict=True))
            for line in lines
            if len(line) == len(names) and any(line)
        ]
    except (ValueError, csv.Error) as error:
        raise DamagedFile(f"'{path}' is not a metrics table ({error}). Move it away.") from None
    if "epoch" not in names:
        raise DamagedFile(f"'{path}' is not a metrics table: it has no 'epoch'. Move it away.")
    return rows


class MetricsLog:
    """Appends a row per epoch, widening the file when a row brings a new column."""

    def __init__(self, path: Path, rows: list[Row]) -> None:
        self.path = path
        self.columns = list(rows[0]) if rows else ["epoch"]
        write_csv(path, rows, self.columns)

    def append(self, row: Row) -> None:
        if added := [name for name in row if name not in self.columns]:
            self.columns += added
            write_csv(self.path, read_metrics(self.path), self.columns)
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(_lines([[row.get(name) for name in self.columns]]))
