"""Files and folders that appear whole or not at all."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..errors import UserError


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to fill, as a file or a folder. On success it becomes `path`."""
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(path)  # a full disk names no file, and the scratch name is ours
        raise
    finally:
        _remove(scratch)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def sweep_partials(folder: Path) -> None:
    """Remove what a killed writer left behind."""
    for path in folder.glob(".partial-*"):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def numbered_folder(parent: Path, name: str) -> Path:
    """Make the first free `parent/name-N`.

    Making it is the claim, so two processes get different ones.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count():
        with contextlib.suppress(FileExistsError):
            (parent / f"{name}-{number}").mkdir()
            return parent / f"{name}-{number}"
    raise AssertionError("unreachable")


def check_output(path: Path, *suffixes: str) -> None:
    """Refuse, before any work, an output file that could not be written."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise UserError(f"Cannot write '{path}': the name should end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise UserError(f"Cannot write '{path}': it is a folder. Name a file.")
    home = next(parent for parent in path.absolute().parents if parent.exists())
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise UserError(f"Cannot write '{path}': '{home}' is not a writable folder.")


@contextlib.contextmanager
def output(path: Path) -> Iterator[Path]:
    """Do as `atomic` does, for a file whose folder may not exist yet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for partial in path.parent.glob(".partial-*"):  # from a writer that was killed
        if (writer := partial.name.split("-")[1]).isdigit() and not psutil.pid_exists(int(writer)):
            _remove(partial)
    with atomic(path) as scratch:
        yield scratch


def free_name(stem: str, suffix: str) -> Path:
    """Return a name for a default output that overwrites nothing."""
    path, number = Path(f"{stem}{suffix}"), 0
    while path.exists():
        number += 1
        path = Path(f"{stem}-{number}{suffix}")
    return path
