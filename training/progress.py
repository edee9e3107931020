"""Telling the user how training is going, on stderr."""

import os
import time
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ..players.core.learner import Learner
from ..utils.shell import command_line
from .run import Run

LINE_SECONDS = 2.0


class Display:
    """A live bar in a terminal, and a plain line every few seconds anywhere else."""

    def __init__(self, labels: tuple[str, str], quiet: bool) -> None:
        self.labels = labels
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True,
            force_jupyter=False,
        )  # fmt: skip
        self._live = self.console.is_terminal and self.console.file.isatty() and not quiet
        self._bar = Progress(
            BarColumn(bar_width=12),
            TaskProgressColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            refresh_per_second=4,
            transient=True,
            disable=not self._live,
        )
        self._task = self._bar.add_task("starting (the first time, kernels compile)", total=1)
        self._known: dict[str, Any] = {}
        self._next_line = 0.0

    def __enter__(self) -> "Display":
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bar.stop()

    def interrupt(self) -> None:
        """Called from a signal handler, so it must not wait for the bar's lock."""
        if not self.console.quiet:
            cursor = "\x1b[?25h\n" if self._live else ""  # a second Ctrl-C would leave it hidden
            os.write(
                2, f"{cursor}Stopping after this epoch. Ctrl-C again exits at once.\n".encode()
            )

    def say(self, text: str) -> None:
        self.console.print(text)

    def note(self, row: dict[str, Any]) -> None:
        self._known |= {name: value for name, value in row.items() if value is not None}

    def show(self, row: dict[str, Any], done: float, seconds: float) -> None:
        """`done` is the share of this invocation's work that its `seconds` so far have done."""
        self.note(row)
        if self._live:
            self._bar.update(self._task, completed=done, description=self._status())
        elif time.monotonic() >= self._next_line or done >= 1:
            self._next_line = time.monotonic() + LINE_SECONDS
            left = seconds * (1 - done) / max(done, 1e-9)
            self.say(f"{done:4.0%}  ETA {left:.0f} s  {self._status()}")

    def _status(self) -> str:
        known = self._known
        parts = [f"epoch {known['epoch']}"]
        if "left_win_rate" in known:
            parts.append(f"win rate {known['left_win_rate']:.0%}")
        if strengths := [known[k] for k in ("left_strength", "right_strength") if k in known]:
            parts.append("ladder " + " / ".join(f"{strength:.0%}" for strength in strengths))
        return "  ".join([*parts, f"{known['frames_per_s'] / 1e6:.2f}M frames/s"])

    def finish(self, run: Run, learners: Mapping[str, Learner]) -> None:
        known, ending = self._known, "Stopped" if run.interrupted else "Finished"
        self.say(f"{ending} at epoch {run.epochs}: {run.frames:,} frames in {run.seconds:.1f} s.")
        if "left_win_rate" in known:
            first, second = self.labels
            self.say(
                f"{first} won {known['left_win_rate']:.1%} of its last points against {second}."
            )
        if learners:
            counts = (f"{one.name()} ({name}) {one.updates:,}" for name, one in learners.items())
            self.say(f"Updates made: {', '.join(counts)}.")
        for side, label in zip(("left", "right"), self.labels, strict=True):
            rungs = {k.partition("_vs_")[2]: v for k, v in known.items() if f"{side}_vs_" in k}
            if rungs:
                rates = ", ".join(f"{name} {rate:.0%}" for name, rate in rungs.items())
                self.say(f"{label} ({side}) against the ladder: {rates}.")
        if run.gif:
            self.say(f"Watch:   {run.gif}")
        self.say(f"Report:  pongbox report {command_line(run.path)}")
        further = "" if run.interrupted else f" --epochs {max(2 * run.epochs, 1)}"
        self.say(f"Resume:  {run.resume_command()}{further}")
