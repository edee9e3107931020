"""A run's metrics.csv. Users open it in spreadsheets, and whatever they add to it is kept."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .atomic import write_text
from .csv_file import csv_lines
from .errors import DamagedFile
from .text_file import read_text

Row = dict[str, Any]


@dataclass
class _Sheet:
    """The file's cells as text. `above` is any lines before the names of the columns."""

    above: list[list[str]]
    names: list[str]
    lines: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> "_Sheet":
        try:
            text = read_text(path) if path.exists() else ""
            for delimiter in ",;\t":
                lines = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
                for at, line in enumerate(lines):
                    if "epoch" in (names := [name.strip() for name in line]):
                        return cls(lines[:at], names, _tidied(lines[at + 1 :], text, delimiter))
        except (UnicodeError, csv.Error) as error:
            raise DamagedFile(f"'{path}' is not a metrics table ({error}). Move it away.") from None
        if text.strip():
            raise DamagedFile(f"'{path}' is not a metrics table: it has no 'epoch'. Move it away.")
        return cls([], ["epoch"], [])

    def epochs(self) -> dict[int, list[str]]:
        """Each epoch's line. Any other, such as a row of averages, is the user's."""
        at, found = self.names.index("epoch"), {}
        for line in self.lines:
            if isinstance(epoch := _value(line[at]) if at < len(line) else None, int):
                found.setdefault(epoch, line)
        # A sum of the epochs is a whole number too, but it follows no epoch.
        own = {n: line for n, line in found.items() if n - 1 in found or not _is_total(n, found)}
        return dict(sorted(own.items()))

    def write(self, path: Path) -> None:
        lines = (line + [""] * (len(self.names) - len(line)) for line in self.lines)
        write_text(path, csv_lines([*self.above, self.names, *lines], escape=False))


def _is_total(number: int, epochs: Collection[int]) -> bool:
    return len(epochs) > 2 and 2 * number == sum(epochs)


def _tidied(lines: list[list[str]], text: str, delimiter: str) -> list[list[str]]:
    """With decimal points, and without a last line that a crash cut short."""
    widths = {len(line) for line in lines[:-1]}
    if len(widths) == 1 and len(lines[-1]) < min(widths) and not text.endswith(("\n", "\r")):
        lines = (
            lines[:-1]
            if all(isinstance(_value(c), int | float | None) for c in lines[-1])
            else lines
        )
    if delimiter == ",":
        return lines
    return [
        [re.sub(r"^(-?\d+),(\d+([eE][-+]?\d+)?%?)$", r"\1.\2", cell) for cell in line]
        for line in lines
    ]


def _value(cell: str) -> int | float | str | None:
    text = cell.strip()
    if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", text):
        text = text.replace(",", "")
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return text or None


def read_metrics(path: Path) -> list[Row]:
    """A dict per epoch, with None for empty cells."""
    sheet = _Sheet.read(path)
    return [
        {
            name: _value(line[at]) if at < len(line) else None
            for at, name in enumerate(sheet.names)
            if name
        }
        for line in sheet.epochs().values()
    ]


class MetricsLog:
    """Appends a row per epoch, widening the file when a row brings a new column."""

    def __init__(
        self, path: Path, earlier: Path | None, epoch: int, cleared: Collection[str] = ()
    ) -> None:
        """Start from the file `earlier` as far as `epoch`, whose `cleared` cells go blank."""
        self.path, sheet = path, _Sheet.read(earlier) if earlier else _Sheet([], ["epoch"], [])
        epochs, at = sheet.epochs(), sheet.names.index("epoch")
        replayed = {id(line) for number, line in epochs.items() if number > epoch}
        sheet.lines = [line for line in sheet.lines if id(line) not in replayed]
        own = {id(line) for line in epochs.values()}
        for line in sheet.lines:  # or a user's row would pass for an epoch that is still to come
            if (
                id(line) not in own
                and line[at:]
                and isinstance(number := _value(line[at]), int)
                and number > epoch
            ):
                line[at] = f"#{number}"
        last = epochs.get(epoch, [])
        for index, name in enumerate(sheet.names[: len(last)]):
            last[index] = "" if name in cleared else last[index]
        self._rewrite(sheet)

    def append(self, row: Row) -> None:
        if added := [name for name in row if name not in self.columns]:
            sheet = _Sheet.read(self.path)
            width = max(map(len, [sheet.names, *sheet.lines]))
            sheet.names += [""] * (width - len(sheet.names)) + added
            self._rewrite(sheet)
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(csv_lines([[row.get(name) for name in self.columns]]))

    def _rewrite(self, sheet: _Sheet) -> None:
        self.columns = sheet.names
        sheet.write(self.path)
