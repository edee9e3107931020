"""A run's metrics.csv. Users open it in spreadsheets, and whatever they add to it is kept.

On Windows a spreadsheet locks the file that it has open. The table then waits in a second file
beside it, which is read in its place, until the lock is gone.
"""

import contextlib
import csv
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..errors import DamagedFile
from ..files.csv_file import csv_lines
from ..files.spreadsheet import Sheet, value_of
from ..notes import note

Row = dict[str, Any]


def _waiting_file(path: Path) -> Path:
    return path.with_suffix(".waiting.csv")


def _cells_of(sheet: Sheet, line: list[str]) -> dict[str, str]:
    return {name: cell for name, cell in zip(sheet.names, line, strict=False) if name}


def _cut_after(sheet: Sheet, epoch: int) -> None:
    """Remove the lines of later epochs, which are about to be played again."""
    epochs = sheet.epochs()
    own = {id(line): number for number, line in epochs.items()}
    sheet.lines = [line for line in sheet.lines if own.get(id(line), epoch) <= epoch]
    for line in sheet.lines:  # or a user's row would pass for an epoch that is still to come
        if id(line) not in own and (number := sheet.epoch_of(line) or 0) > epoch:
            line[sheet.names.index("epoch")] = f"#{number}"


def _read_whole(path: Path) -> Sheet:
    """The waiting file is the whole table, as the run last knew it."""
    return Sheet.read(waiting if (waiting := _waiting_file(path)).exists() else path)


def read_metrics(path: Path) -> list[Row]:
    """Return a dict for each epoch, with None for empty cells."""
    sheet = _read_whole(path)
    blank = dict.fromkeys(filter(None, sheet.names))
    return [
        blank | {k: value_of(cell) for k, cell in _cells_of(sheet, line).items()} | {"epoch": epoch}
        for epoch, line in sheet.epochs().items()
    ]


class MetricsLog:
    """Appends a row per epoch, widening the file when a row brings a new column."""

    def __init__(
        self, path: Path, earlier: Path | None, epoch: int, cleared: Collection[str] = ()
    ) -> None:
        """Start from the file `earlier` as far as `epoch`, whose `cleared` cells go blank."""
        self.path = path
        self._sheet = _read_whole(earlier) if earlier else Sheet([], ["epoch"], [])
        self._written = self._stamp()  # the file's size and time, when it was last as we knew it
        waiting = _waiting_file(path)
        if waiting.exists() and self._written and self._written[1] > waiting.stat().st_mtime_ns:
            self._written = None
            self._take_users_edits()
        _cut_after(self._sheet, epoch)
        if epoch in self._sheet.epochs():
            self._sheet.put(
                {"epoch": str(epoch)} | {n: "" for n in cleared if n in self._sheet.names}
            )
        self._is_behind = True
        self._catch_up()

    def append(self, row: Row) -> None:
        cells = dict(zip(row, next(csv.reader([csv_lines([row.values()])])), strict=True))
        self._take_users_edits()
        sheet = self._sheet
        if self._is_behind or cells.keys() - set(sheet.names):
            sheet.put(cells)
            self._catch_up()
            return
        sheet.lines.append([cells.get(name, "") for name in sheet.names])
        try:
            with self.path.open("a", encoding="utf-8", newline="") as file:
                file.write(csv_lines(sheet.lines[-1:], escape=False))
            self._written = self._stamp()
        except PermissionError:
            self._wait()

    def close(self) -> None:
        if self._is_behind:
            self._take_users_edits()
            self._catch_up()
        if self._is_behind:
            note(
                f"'{self.path}' is open in another program, so the whole table is in "
                f"'{_waiting_file(self.path).name}'. pongbox reads that, and a resume moves it "
                f"back."
            )

    def _stamp(self) -> tuple[int, int] | None:
        return (
            ((info := self.path.stat()).st_size, info.st_mtime_ns) if self.path.exists() else None
        )

    def _take_users_edits(self) -> None:
        """If the user has saved the file, go on from their version, and add the rows it lacks."""
        if self._stamp() == self._written:
            return
        try:
            theirs = Sheet.read(self.path)
        except (PermissionError, DamagedFile):  # it is locked, or half saved
            self._is_behind = True
            return
        ours, known = self._sheet.epochs(), theirs.epochs()
        _cut_after(theirs, max(ours, default=0))
        for epoch in sorted(ours.keys() - known.keys()):
            theirs.put(_cells_of(self._sheet, ours[epoch]))
        self._sheet, self._written, self._is_behind = theirs, self._stamp(), True

    def _catch_up(self) -> None:
        try:
            self._sheet.write(self.path)
        except PermissionError:
            self._wait()
            return
        self._written, self._is_behind = self._stamp(), False
        _waiting_file(self.path).unlink(missing_ok=True)

    def _wait(self) -> None:
        self._is_behind = True
        with contextlib.suppress(PermissionError):
            self._sheet.write(_waiting_file(self.path))
