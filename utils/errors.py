"""The errors that users are meant to read."""

import contextlib
import difflib
import importlib
from collections.abc import Iterable, Iterator
from types import ModuleType


class UserError(ValueError):
    """A mistake in what the user asked for. The message names the cause and the fix."""


class DamagedFile(UserError):
    """A file that is cut short, empty or not one of ours."""


class RunFailed(RuntimeError):
    """Work that was asked for properly and could not go on."""


class Diverged(RunFailed):
    """A learner's loss or weights are no longer finite."""


class MissingExtra(UserError, ImportError):
    """An optional dependency is not installed."""


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}".removesuffix(": ")


def reason_for(error: BaseException) -> str:
    """Return pongbox's own message as it is, and any other error with its kind."""
    return str(error) if isinstance(error, UserError | RunFailed) else one_line(error)


def unknown(what: str, name: str, valid: Iterable[str], also: Iterable[str] = ()) -> UserError:
    """Return the error for a misspelt name, which offers the nearest valid one, or else all."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name, [*names, *also], n=1):
        return UserError(f"Unknown {what} '{name}'. Did you mean '{nearest[0]}'?")
    return UserError(f"Unknown {what} '{name}'. Choose from: {', '.join(names)}.")


@contextlib.contextmanager
def reading(source: object) -> Iterator[None]:
    """Report a save whose contents make no sense as a damaged file."""
    try:
        yield
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        reason = " ".join(reason.split())[:200].rstrip(".")
        raise DamagedFile(
            f"'{source}' is damaged, or does not fit its player: {reason}."
        ) from error


def import_extra(module: str, extra: str, package: str = "") -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.replace("_", "-")
        raise MissingExtra(
            f"This needs the '{extra}' extra. Run: pip install {package}"
            f'  (or, in a pongbox checkout: pip install ".[{extra}]")'
        ) from error
