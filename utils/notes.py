"""Notes: things that change how a result should be read. All of them travel through `note`."""

import contextlib
import contextvars
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager


def _print(text: str) -> None:
    print(f"Note: {text}", file=sys.stderr, flush=True)


_listener = contextvars.ContextVar[Callable[[str], None]]("who gets notes", default=_print)


def note(text: str) -> None:
    """Tell the user something. It goes to stderr, unless `notes_to` has named a listener."""
    _listener.get()(text)


note_once = functools.cache(note)


@contextlib.contextmanager
def notes_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def notes_about(subject: str) -> AbstractContextManager[None]:
    """Begin each note with the player that it is about."""
    outer = _listener.get()
    return notes_to(lambda text: outer(f"{subject}: {text}"))


def no_notes() -> AbstractContextManager[None]:
    return notes_to(lambda text: None)
