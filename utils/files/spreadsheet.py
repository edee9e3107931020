"""Reading a table of metrics as a spreadsheet or pandas has saved it, without losing anything."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..errors import DamagedFile
from .atomic import write_text
from .csv_file import csv_lines
from .text_file import read_text

_SPACES = " \u00a0\u202f'’"  # which some countries put between thousands
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+−]?{whole}(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?\s?%?")


_NUMBER_WITH = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@dataclass
class Sheet:
    """A file's cells as text, with decimal points.

    `above` is any lines before the columns' names.
    """

    above: list[list[str]]
    names: list[str]
    lines: list[list[str]]

    @classmethod
    def read(cls, path: Path) -> "Sheet":
        try:
            text = read_text(path) if path.exists() else ""
            for delimiter in ",;\t":
                lines = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
                for at, line in enumerate(lines):
                    if "epoch" in (names := [name.strip() for name in line]):
                        below = _without_cut_line(lines[at + 1 :], text)
                        return cls(lines[:at], names, _with_points(below, names, delimiter, path))
        except (UnicodeError, csv.Error) as error:
            raise DamagedFile(f"'{path}' is not a metrics table ({error}). Move it away.") from None
        if text.strip():
            raise DamagedFile(f"'{path}' is not a metrics table: it has no 'epoch'. Move it away.")
        return cls([], ["epoch"], [])

    def epoch_of(self, line: list[str]) -> int | None:
        at = self.names.index("epoch")
        number = value_of(line[at]) if at < len(line) else None
        return int(number) if isinstance(number, int | float) and number % 1 == 0 else None

    def epochs(self) -> dict[int, list[str]]:
        """Return each epoch's line. Any other line, such as a row of averages, is the user's."""
        found: dict[int, list[str]] = {}
        for line in self.lines:
            if (epoch := self.epoch_of(line)) is not None:
                found.setdefault(epoch, line)
        # A sum of the epochs is a whole number too, but it follows no epoch.
        own = {n: line for n, line in found.items() if n - 1 in found or not _is_total(n, found)}
        return dict(sorted(own.items()))

    def put(self, cells: dict[str, str]) -> None:
        """Set these cells of an epoch's line. The line and any new columns are added."""
        if added := [name for name in cells if name not in self.names]:
            width = max(map(len, [self.names, *self.lines]))
            self.names += [""] * (width - len(self.names)) + added
        epoch = int(cells["epoch"])
        if (line := next((one for one in self.lines if self.epoch_of(one) == epoch), None)) is None:
            self.lines.append(line := [])
        line += [""] * (len(self.names) - len(line))
        for name, cell in cells.items():
            line[self.names.index(name)] = cell

    def write(self, path: Path) -> None:
        lines = (line + [""] * (len(self.names) - len(line)) for line in self.lines)
        write_text(path, csv_lines([*self.above, self.names, *lines], escape=False))


def value_of(cell: str) -> int | float | str | None:
    if (text := cell.strip()).lower() in _EMPTY:
        return None
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return text


def _is_total(number: int, epochs: Collection[int]) -> bool:
    return len(epochs) > 2 and 2 * number == sum(epochs)


def _without_cut_line(lines: list[list[str]], text: str) -> list[list[str]]:
    """Drop a last line of numbers that a crash has cut short."""
    widths = {len(line) for line in lines[:-1]}
    is_short = len(widths) == 1 and len(lines[-1]) < min(widths) and not text.endswith(("\n", "\r"))
    is_cut = is_short and not any(isinstance(value_of(cell), str) for cell in lines[-1])
    return lines[:-1] if is_cut else lines


def _with_points(
    lines: list[list[str]], names: list[str], delimiter: str, path: Path
) -> list[list[str]]:
    """Rewrite the numbers in plain form.

    1,234 can be read in two ways, so the whole table decides whether its decimal mark is a comma.
    """
    cells = {cell.strip() for line in lines for cell in line if not cell.isdigit()}
    fits = {mark: set(filter(pattern.fullmatch, cells)) for mark, pattern in _NUMBER_WITH.items()}
    only = {".": fits["."] - fits[","], ",": fits[","] - fits["."]}
    unclear = sorted(cell for cell in fits["."] & fits[","] if re.search("[.,]", cell))
    if not any(only.values()):
        marks = "." if delimiter == "," else ","
    else:
        marks = [mark for mark in ".," if only[mark]]
    if len(marks) > 1 and unclear:
        row, column = next(
            (number, at)
            for number, line in enumerate(lines, 1)
            for at, cell in enumerate(line)
            if cell.strip() == unclear[0]
        )
        raise DamagedFile(
            f"'{path}' has both decimal points and decimal commas, so {unclear[0]} in row {row}, "
            f"under {(names[column:] or ['no name'])[0]}, is unclear. Save it with one of the two."
        )
    plain = {
        cell: re.sub(r"[^\deE%+.-]", "", cell.translate(_TO_PLAIN[mark]))
        for mark in marks
        for cell in fits[mark]
    }
    return [[plain.get(cell.strip(), cell) for cell in line] for line in lines]


_TO_PLAIN = {".": str.maketrans("−", "-"), ",": str.maketrans(",−", ".-", ".")}
