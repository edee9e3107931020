"""Where things are in a run folder, and who may write to it."""

import contextlib
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import filelock

from ..errors import UserError
from ..files.atomic import numbered_folder, sweep_partials
from ..shell import command_line

T = TypeVar("T")
_EPOCH = re.compile(r"epoch_(\d{6,})")


def epoch_number(path: Path) -> int | None:
    """Return the epoch that a folder is named after, if it is."""
    match = _EPOCH.fullmatch(path.name)
    return int(match[1]) if match else None


def player_file(epoch: Path, name: str) -> Path:
    """Return the file of a side, or of a league's rival, in an epoch's folder."""
    return epoch / f"{name}.safetensors"


def rivals_in(epoch: Path) -> list[str]:
    stems = (file.stem for file in sorted(epoch.glob("*.safetensors")))
    return [stem for stem in stems if stem not in ("left", "right", "trainer") and "." not in stem]


def nearby_run(path: Path) -> Path | None:
    """Return the run that a path which does not exist may have been meant for."""
    with contextlib.suppress(OSError):
        for home in dict.fromkeys([Path("saves"), path.parent]):
            names = [folder.parent.name for folder in home.glob("*/config.toml")]
            for name in difflib.get_close_matches(path.name, names, n=1, cutoff=0.8):
                return home / name
    return None


def spread(items: Sequence[T], most: int) -> list[T]:
    """Return at most `most` evenly spaced items, with the first and last among them."""
    if len(items) <= most:
        return list(items)
    return [items[round(i * (len(items) - 1) / (most - 1))] for i in range(most)]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, out: Path | None, name: str, parent: Path = Path("saves")) -> "RunFolder":
        """Claim `out`, which must be new or empty, or else a fresh `parent/name-N`."""
        try:
            if out is None:
                return cls(numbered_folder(parent, name))
            out.mkdir(parents=True, exist_ok=True)
            if any(out.iterdir()):
                raise FileExistsError
            cls(out)._lock.touch(exist_ok=False)  # fails for the second of two started together
        except FileExistsError:
            or_resume = ", or continue that run with --resume" if out and cls(out).epochs() else ""
            raise UserError(
                f"'{out or parent}' already exists and is never overwritten. "
                f"Give another --out{or_resume}."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot make a run folder at '{out or parent}': {error.strerror}. "
                "Give another --out."
            ) from None
        return cls(out)

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        run = cls(Path(path).expanduser())
        if not run.path.is_dir():
            nearby = nearby_run(run.path)
            advice = f"Did you mean '{nearby}'?" if nearby else "`pongbox runs` lists the runs."
            raise UserError(f"There is no run folder '{path}'. {advice}")
        if not run.epochs():
            holds_runs = any(run.path.glob("*/epoch_*"))
            advice = f" `{command_line('pongbox', 'runs', path)}` lists the runs in it."
            raise UserError(
                f"'{path}' is not a run folder: it has no saved epoch.{advice * holds_runs}"
            )
        return run

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def gifs(self) -> Path:
        return self.path / "gifs"

    @property
    def made_from(self) -> Path:
        return self.path / "made_from.json"

    @property
    def sources(self) -> Path:
        """Copies of the user's files. They are for the record, and are never imported."""
        return self.path / "sources"

    def source(self, name: str, digest: str) -> Path:
        """Return the copy of one version of a user's file."""
        return self.sources / f"{Path(name).stem}-{digest[:8]}.py.txt"

    @property
    def diverged(self) -> Path:
        """Why training ended, if it diverged."""
        return self.path / "diverged.txt"

    @property
    def scores(self) -> Path:
        """What sweeps and comparisons have found of the run."""
        return self.path / "scores.json"

    @property
    def _lock(self) -> Path:
        return self.path / ".lock"

    @property
    def events(self) -> Path:
        return self.path / "tensorboard"

    def clear(self) -> None:
        """Remove what pongbox wrote to a run that has no saved epoch, and nothing else."""
        gifs = (
            gif for gif in self.gifs.glob("*.gif") if epoch_number(gif.with_suffix("")) is not None
        )
        records = self.made_from, self.scores, *self.sources.glob("*.py.txt")
        for file in (
            self.config,
            self.metrics,
            *records,
            *gifs,
            *self.events.glob("events.out.tfevents.*"),
        ):
            file.unlink(missing_ok=True)

    def remove_if_unused(self) -> None:
        """Remove a new run that failed before its first save, so that its name is free again."""
        with contextlib.suppress(OSError):
            if not self.epochs():
                self.clear()
                self._lock.unlink(missing_ok=True)
                for folder in filter(
                    Path.exists, (self.gifs, self.events, self.sources, self.path)
                ):
                    folder.rmdir()

    def epoch(self, number: int) -> Path:
        return self.path / f"epoch_{number:06d}"

    def gif(self, number: int) -> Path:
        return self.gifs / f"epoch_{number:06d}.gif"

    def epochs(self) -> list[int]:
        """Return the saved epochs, oldest first."""
        numbers = (epoch_number(path) for path in self.path.glob("epoch_*") if path.is_dir())
        return sorted(number for number in numbers if number is not None)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the run's only writer."""
        busy = f"'{self.path}' is being trained by another process. Wait for it, or use --fork."
        with only_writer(self.path, busy):
            self.gifs.mkdir(exist_ok=True)
            sweep_partials(self.gifs)
            yield


@contextlib.contextmanager
def only_writer(folder: Path, if_busy: str) -> Iterator[None]:
    """Lock a folder, and clear what a killed writer left. The lock ends with the process."""
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise UserError(if_busy) from None
    try:
        sweep_partials(folder)
        yield
    finally:
        lock.release()


def runs_under(path: Path, depth: int = 4) -> list[RunFolder]:
    """Return the run at `path` or else the runs in its folders, such as a sweep's."""
    with contextlib.suppress(OSError):  # a folder that may not be read holds nothing to show
        if (run := RunFolder(path)).epochs():
            return [run]
        inner = sorted(one for one in path.iterdir() if one.is_dir() and one.name[0] != ".")
        return [run for one in inner if depth for run in runs_under(one, depth - 1)]
    return []
