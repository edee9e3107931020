"""Showing how long work will take, on stderr, which leaves stdout to the results."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

LINE_SECONDS = 2.0


class ProgressBar:
    """A live bar in a terminal, and a plain line every few seconds anywhere else."""

    def __init__(self, total: float, quiet: bool = False, first_line_after: float = 0.0) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True,
            force_jupyter=False,
        )  # fmt: skip
        self.is_live = self.console.is_terminal and self.console.file.isatty() and not quiet
        self._bar = Progress(
            BarColumn(bar_width=12),
            TaskProgressColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            refresh_per_second=4,
            speed_estimate_period=3600,
            transient=True,
            redirect_stdout=False,
            disable=not self.is_live,
        )
        self._task = self._bar.add_task("starting", total=total)
        self._next_line, self._has_spoken = time.monotonic() + first_line_after, False

    def __enter__(self) -> Self:
        if self.is_live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.is_live:
            self._bar.stop()

    def start_clock(self) -> None:
        """Estimate from now, and not from the first result, which others may follow at once."""
        self._bar.advance(self._task, 0)

    def say(self, text: str) -> None:
        """Print a line that stays."""
        self.console.print(text)

    def show(self, done: float, status: str, keep: bool = False) -> None:
        """`done` is how much of the total is done. With `keep`, the status is printed to stay."""
        self._bar.update(self._task, completed=done, description="" if keep else status)
        (task,) = self._bar.tasks
        is_due = time.monotonic() >= self._next_line or (task.finished and self._has_spoken)
        if keep or (is_due and not self.is_live):
            self._next_line, self._has_spoken = time.monotonic() + LINE_SECONDS, True
            left = "" if task.time_remaining is None else f"ETA {_duration(task.time_remaining)}  "
            self.say(f"{task.percentage:3.0f}%  {left}{status}")


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
