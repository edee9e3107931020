"""Calling a user's hook, such as a variant's method, and naming the line that is at fault."""

import random
import sys
import traceback
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ..errors import UserError, reason_for

Hook = Callable[..., Any]
GLOBAL_DRAW = "it draws from a global generator, so a run could not be repeated or resumed exactly."


def call_hook(hook: Hook, *args: Any) -> Any:
    """Call a hook, and turn any error into one message with the user's file and line."""
    try:
        with np.errstate(all="ignore"):  # a value that is not finite is reported by the caller
            return hook(*args)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [(*one,)[:3] for one in frames if one.filename == frames[0].filename]
        reason = reason_for(error)
        raise _failure(own[-1] if own else _definition(hook), reason) from error


def fault_in(
    hook: Hook, args: Sequence[Any], reason: str, is_bad: Callable[[], object] = lambda: False
) -> UserError:
    """Return the error for a hook that does wrong with `args`, which have to be as yet untouched.

    The hook is run line by line. The line at fault is the last one before which `is_bad` is false.
    """
    places = [_definition(hook)]

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        if event == "line" and not is_bad():
            places.append((code.co_filename, frame.f_lineno, code.co_name))
        return trace if code.co_filename == places[0][0] else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call_hook(hook, *args)
    finally:
        sys.settrace(before)
    return _failure(places[-1], reason)


def refusal_of(thing: Hook, reason: str) -> UserError:
    """Return the error for a function whose fault lies in no one line."""
    return _failure(_definition(thing), reason)


def global_generators() -> tuple[Any, ...]:
    """Return a value that changes with any draw from Python's or numpy's global generator."""
    _, words, *rest = np.random.get_state()
    return np.asarray(words).tobytes(), *rest, random.getstate()


def _definition(hook: Hook) -> tuple[str, int, str]:
    function = getattr(hook, "func", hook)  # which is a partial's own function
    code = getattr(function, "__code__", None) or type(function).__call__.__code__
    return code.co_filename, code.co_firstlineno, code.co_name


def _failure(place: Sequence[Any], reason: str) -> UserError:
    file, line, function = place
    return UserError(f"Your code failed at '{file}', line {line}, in {function}: {reason}")
