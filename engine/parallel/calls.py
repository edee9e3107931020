"""What every kind of worker shares: its messages, and the responder that answers them."""

import contextlib
import importlib
import pickle
import traceback
from collections.abc import Callable
from typing import Any, Protocol

import cloudpickle
import numpy as np

from ...models.dense import DenseNetwork
from ...players.planner import Planner
from ...players.store.registry import PLAYERS, player_class
from ...utils.errors import RunFailed, UserError, one_line
from ...utils.machine.jit import compile_clock
from ...utils.machine.resources import one_thread, reuse_freed_ram
from ...utils.user_code.files import Sources, import_for, place_in_user_code

RETRIES = 3


class WorkerLost(Exception):
    """A worker died, or was restarted and has lost what it held."""


class Worker(Protocol):
    def send(self, message: bytes) -> None: ...

    def receive(self) -> bytes:
        """Return the reply to the last message. Raises WorkerLost."""
        ...

    def restart(self) -> None: ...

    def close(self) -> None: ...


def request(function: Callable[..., Any], *args: Any) -> bytes:
    """Return a message that has a worker call `function(held, *args)`.

    `held` is a dict that the worker keeps.
    """
    try:
        return cloudpickle.dumps((function, args))
    except (TypeError, pickle.PicklingError) as error:
        raise UserError(f"A player cannot be sent to workers: {error}. Use --workers 1.") from error


def result(reply: bytes) -> tuple[Any, float]:
    """Return what a call returned and its seconds of compiling, or raise what it raised."""
    failed, value, compiling = pickle.loads(reply)
    if failed:
        raise value
    return value, compiling


def import_players() -> None:
    """Import torch and every built-in player, so that no import counts as training time."""
    importlib.import_module("torch")
    for name in PLAYERS:
        player_class(name)


def compile_ahead() -> None:
    """Compile the kernels that a run needs second, while the parent compiles the game's own."""
    Planner().policy().act(np.ones((1, 8)))
    with contextlib.suppress(UserError):  # the compiler is switched off
        network = DenseNetwork([8, 8, 3])
        outputs, backward = network.trace(np.ones(network.size, np.float32), np.ones((1, 8)))
        backward(outputs)


class Responder:
    """Runs the calls that a worker is sent, each on one thread."""

    def __init__(self, sources: Sources) -> None:
        reuse_freed_ram()
        self._sources = sources
        self.held: dict[str, Any] = {}
        self._stack = contextlib.ExitStack()
        self._clock = self._stack.enter_context(compile_clock())
        self._stack.enter_context(one_thread())

    def handle(self, message: bytes) -> bytes:
        before = self._clock.seconds
        try:
            import_for(message, self._sources)
            function, args = pickle.loads(message)
            outcome = False, function(self.held, *args)
        except Exception as error:
            outcome = True, _portable(error)
        return cloudpickle.dumps((*outcome, self._clock.seconds - before))

    def close(self) -> None:
        self._stack.close()


def run_job(sources: Sources, message: bytes) -> bytes:
    """Answer one message that stands alone."""
    with contextlib.closing(Responder(sources)) as responder:
        return responder.handle(message)


def _portable(error: Exception) -> Exception:
    vars(error)["place_in_worker"] = place = place_in_user_code(error)
    error.add_note("In a worker:\n" + "".join(traceback.format_exception(error)))
    try:
        return pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RunFailed(f"A worker failed{f' at {place}' if place else ''}: {one_line(error)}")
