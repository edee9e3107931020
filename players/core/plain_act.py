"""Calling a user's `def act(obs)` as its author would. Nothing heavy is imported here.

Such a function may remember the last frame, so each game gets a copy of its own. Only one that
changes nothing when it is called serves all the games itself.
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...utils.errors import UserError, one_line
from ...utils.seeds import seeded_globals
from ...utils.user_code.files import FreshCopy, Source, is_library, place_in_user_code

Function = Callable[[Any], Any]
PROBE_ROWS = 11  # a size of batch that no observation has
MOST_COPIES = 64  # that a match keeps at once, since each may hold its own weights


@dataclass
class Form:
    takes_one: bool = False  # whether it takes a single observation
    takes_batch: bool = False  # whether it takes a batch, and gives the same moves for it
    remembers: bool = False  # whether a call changes anything that it holds


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Discard what a copy of the user's function prints."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def _pickled(function: Function) -> bytes | None:
    """Return a function with all the variables that it uses, and the helpers of a file's.

    Return None if it holds something such as an open file.
    """
    import cloudpickle

    own = sys.modules.get(getattr(function, "__module__", ""))
    modules = [own] if own and not is_library(getattr(own, "__file__", None) or "") else []
    held: Any = function
    if isinstance(function, FreshCopy):
        modules = function.modules()
        held = [function.thing, *modules[2:]]
    with contextlib.ExitStack() as stack, contextlib.suppress(Exception):
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(held)
    return None


class Act:
    """A function from a file or from Python. `parts` are the slices of a `dict` observation."""

    def __init__(
        self, origin: Source | Function, parts: Mapping[str, slice] | None, form: Form | None = None
    ) -> None:
        self.origin, self.parts, self.form = origin, parts, form or Form()
        self._as_given = None if isinstance(origin, Source) else _pickled(origin)
        self._shared: Function | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": None}

    def fresh(self) -> Function:
        """Return a copy that shares no state, if there can be one. A file is run again for it."""
        with seeded_globals(0, with_torch=False), _silenced():
            if isinstance(self.origin, Source):
                return FreshCopy(self.origin, "act")
            return pickle.loads(self._as_given) if self._as_given else self.origin

    def moves(self, obs: np.ndarray, copies: Sequence[Function] = ()) -> np.ndarray:
        """Return the actions for the rows of `obs`. If it remembers, each row has its copy."""
        if copies:
            return np.concatenate([self.answers(one, obs[[row]]) for row, one in enumerate(copies)])
        if self._shared is None:
            self._shared = self.fresh() if isinstance(self.origin, Source) else self.origin
        return self.answers(self._shared, obs)

    def _shown(self, obs: np.ndarray) -> Any:
        return {k: obs[..., at].copy() for k, at in self.parts.items()} if self.parts else obs

    def answers(self, function: Function, obs: np.ndarray) -> np.ndarray:
        """Return its actions for the rows of `obs`, which it is free to keep or to change."""
        rows, is_alone = obs.copy(), len(obs) == 1 and self.form.takes_one
        with function.at_home() if isinstance(function, FreshCopy) else contextlib.nullcontext():
            call = function.thing if isinstance(function, FreshCopy) else function
            if self.form.takes_batch and not is_alone:
                return np.asarray(call(self._shown(rows)))
            return np.array([call(row) for row in (map(self._shown, rows) if self.parts else rows)])

    def examine(self, obs: np.ndarray) -> None:
        """Find the function's form on copies of it. `obs` is some points, each in order."""
        problems = []
        for self.form in (Form(takes_one=True), Form(takes_batch=True)):
            function, rows = self.fresh(), obs[: PROBE_ROWS if self.form.takes_batch else 1]
            if not (problem := self._problem_with(function, rows)):
                break
            problems.append(problem)
        else:
            batch = f" Given a batch it {problems[1]}." if problems[0] != problems[1] else ""
            raise UserError(
                "act(obs) should return 0 (stay), 1 (up) or 2 (down) as an integer, or one for "
                f"each row of a batch. Given one observation it {problems[0]}.{batch}"
            )
        # Its first call is over, so weights that it loads then do not count as a change.
        order, states = np.arange(len(obs)), {_pickled(function)}
        in_order, shuffled = (
            self._one_by_one(function, obs, one, states)
            for one in (order, np.random.default_rng(0).permutation(order))
        )
        self.form.remembers = len(states) > 1 or in_order is None or in_order != shuffled
        if self.form.takes_one and not self.form.remembers:
            as_batch = Act(self.origin, self.parts, Form(takes_batch=True))
            with contextlib.suppress(Exception), seeded_globals(0, with_torch=False), _silenced():
                self.form.takes_batch = as_batch.answers(function, obs).tolist() == in_order

    def _problem_with(self, function: Function, rows: np.ndarray) -> str | None:
        try:
            with seeded_globals(0, with_torch=False), _silenced():
                found = self.answers(function, rows)
        except (Exception, SystemExit) as error:
            return f"failed at {place_in_user_code(error) or 'its call'}: {one_line(error)}"
        if found.shape == (len(rows),) and found.dtype.kind in "iu":
            return None
        shown = found[0] if self.form.takes_one else found
        return f"returned {' '.join(repr(np.asarray(shown).tolist()).split())[:60]}"

    def _one_by_one(
        self, function: Function, obs: np.ndarray, order: np.ndarray, states: set[bytes | None]
    ) -> list | None:
        """Return each row's action, when each has its own seed. Real play reports any error.

        What the function holds is added to `states` a few times on the way.
        """
        actions = [None] * len(obs)
        with contextlib.suppress(Exception, SystemExit), _silenced():
            for rows in np.array_split(order, 3):
                for row in rows.tolist():
                    with seeded_globals(row, with_torch=False):
                        actions[row] = self.answers(function, obs[row : row + 1]).item()
                states.add(_pickled(function))
            return actions
        return None
