"""Telling the user how training is going, on stderr."""

import os
import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ..engine.matches import LADDER
from ..utils.shell import command_line
from .run import Run
from .schemes.scheme import Scheme

LINE_SECONDS = 2.0


class Display:
    """A live bar in a terminal, and a plain line every few seconds anywhere else."""

    def __init__(self, scheme: Scheme, quiet: bool) -> None:
        self.scheme, self.is_pair = scheme, scheme.kind == "pair"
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
        self._task = self._bar.add_task("starting", total=1)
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
        """Against itself a player always wins half, so then the ladder and rallies say more."""
        known, parts = self._known, [f"epoch {self._known['epoch']}"]
        if self.is_pair and "left_win_rate" in known:
            parts.append(f"win rate {known['left_win_rate']:.0%}")
        elif "left_rally_length" in known:
            parts.append(f"returns {known['left_rally_length']:.1f}")
        strengths = [known.get(f"{name}_strength") for name in self.scheme.learners]
        if shown := [f"{strength:.0%}" for strength in strengths if strength is not None]:
            parts.append("ladder " + " / ".join(shown))
        if not self.is_pair and "left_vs_planner" in known:
            parts.append(f"vs planner {known['left_vs_planner']:.0%}")
        return "  ".join([*parts, f"{known['frames_per_s'] / 1e6:.2f}M frames/s"])

    def _title(self, name: str) -> str:
        label = self.scheme.entrants[name].label
        return name if label == name else f"{label} ({name})"

    def finish(self, run: Run) -> None:
        known, ending = self._known, "Stopped" if run.interrupted else "Finished"
        self.say(f"{ending} at epoch {run.epochs}: {run.frames:,} frames in {run.seconds:.1f} s.")
        if "left_win_rate" in known and self.scheme.kind != "self":
            first, second = self.scheme.labels
            self.say(
                f"{first} won {known['left_win_rate']:.1%} of its last points against {second}."
            )
        titles = {name: self._title(name) for name in run.learners}
        if counts := [f"{titles[name]} {one.updates:,}" for name, one in run.learners.items()]:
            self.say(f"Updates made: {', '.join(counts)}.")
        for name, title in titles.items():
            if restarts := known.get(f"{name}_restarts"):
                self.say(f"{title} has won and started afresh {restarts} time(s).")
            if f"{name}_strength" in known:
                rates = ", ".join(f"{rung} {known[f'{name}_vs_{rung}']:.0%}" for rung in LADDER)
                self.say(f"{title} against the ladder: {rates}.")
        if run.gif:
            self.say(f"Watch:   {run.gif}")
        self.say(f"Report:  pongbox report {command_line(run.path)}")
        further = "" if run.interrupted else f" --epochs {max(2 * run.epochs, 1)}"
        self.say(f"Resume:  {run.resume_command()}{further}")
