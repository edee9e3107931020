"""Calling a user's `def act(obs)` as its author would. Nothing heavy is imported here.

Such a function may remember the last frame, so it has to see one point at a time, in order. Many
games at once are far faster, so a match plays those on a spare copy of the function, and then
shows the same points in order to a fresh copy. If that makes the same moves, the match is exactly
the one that it would have played. If not, the match is played again in order.
"""

import contextlib
import io
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...utils.errors import UserError, one_line
from ...utils.seeds import seeded_globals
from ...utils.user_code.files import FreshCopy, Source, is_library, place_in_user_code

Function = Callable[[Any], Any]
PROBE_ROWS = 11  # a size of batch that no observation has


class OutOfOrder(Exception):
    """A function's moves depend on the order of its calls, so the match has to start again."""


@dataclass
class Form:
    takes_one: bool = False  # whether it takes a single observation
    takes_batch: bool = False  # whether it takes a batch, and gives the same moves for it
    remembers: bool = False  # whether its moves were seen to depend on its earlier calls
    needs_order: bool = False  # the same, or a match has shown that it needs the order


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Discard what a copy of the user's function prints."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def _copier_of(function: Function) -> Callable[[], Function]:
    """Return a maker of copies of a function as it is now, with the variables that it uses."""
    import cloudpickle

    module = sys.modules.get(getattr(function, "__module__", ""))
    is_users = module is not None and not is_library(getattr(module, "__file__", None) or "")
    with contextlib.ExitStack() as stack, contextlib.suppress(TypeError, pickle.PicklingError):
        if is_users and module:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        pickled = cloudpickle.dumps(function)
        return lambda: pickle.loads(pickled)
    return lambda: function  # it holds something such as an open file, so there is only this one


class Act:
    """A function from a file or from Python. `parts` are the slices of a `dict` observation."""

    def __init__(
        self, origin: Source | Function, parts: Mapping[str, slice] | None, form: Form | None = None
    ) -> None:
        self.origin, self.parts, self.form = origin, parts, form or Form()
        self._shared: Function | None = None
        self._before_match: Callable[[], Function] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": None}

    def copier(self) -> Callable[[], Function]:
        """Return a maker of copies that share no state. A file is run again for each."""
        if isinstance(source := self.origin, Source):
            return lambda: FreshCopy(source, "act")
        return self._before_match or _copier_of(source)

    def fresh(self) -> Function:
        with seeded_globals(0, with_torch=False), _silenced():
            return self.copier()()

    @property
    def shared(self) -> Function:
        """The instance that serves many games at once, if the function remembers nothing."""
        if self._shared is None:
            self._shared = self.fresh() if isinstance(self.origin, Source) else self.origin
        return self._shared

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
            raise UserError(
                "act(obs) should return 0 (stay), 1 (up) or 2 (down) as an integer, or one for "
                f"each row of a batch. Given one observation it {problems[0]}."
                + f" Given a batch it {problems[1]}."
                * (problems[0] != problems[1])
            )
        order = np.arange(len(obs))
        in_order = self._one_by_one(function, obs, order)
        shuffled = self._one_by_one(function, obs, np.random.default_rng(0).permutation(order))
        self.form.remembers = self.form.needs_order = in_order is None or in_order != shuffled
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

    def _one_by_one(self, function: Function, obs: np.ndarray, order: np.ndarray) -> list | None:
        """Return each row's action, when each has its own seed. Real play reports any error."""
        actions = [None] * len(obs)
        with contextlib.suppress(Exception, SystemExit), _silenced():
            for row in order.tolist():
                with seeded_globals(row, with_torch=False):
                    actions[row] = self.answers(function, obs[row : row + 1]).item()
            return actions
        return None


class ActInMatch:
    """One match of a function, which starts as if its file had just been run."""

    def __init__(self, act: Act, in_order: bool) -> None:
        self.act, self._seen = act, list[tuple[np.ndarray, np.ndarray, np.ndarray]]()
        # A function that takes only batches was written for many games at once.
        self.is_direct = in_order or not act.form.takes_one
        self._spare = None if self.is_direct else act.shared
        self._stack, self._copier = contextlib.ExitStack(), act.copier()
        self._stack.enter_context(seeded_globals(0, with_torch=False))
        is_as_given = self.is_direct and not in_order and not isinstance(act.origin, Source)
        with _silenced():
            self.function = act.shared if is_as_given else self._copier()

    def close(self) -> None:
        self._stack.close()

    def play(self, obs: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the actions. `points` numbers each row's point, in the order of play."""
        if self._spare is None:
            return self.act.answers(self.function, obs)
        with self._or_else_in_order():
            actions = self.act.answers(self._spare, obs)
            is_whole = actions.shape == points.shape and actions.dtype.kind in "iu"
            if is_whole and 0 <= actions.min() <= actions.max() <= 2:
                self._seen.append((points, obs, actions))
                return actions
            raise OutOfOrder

    def confirm(self) -> None:
        """Raise OutOfOrder unless the fresh copy makes the same moves in the points so far."""
        if not self._seen:
            return
        points, obs, actions = map(np.concatenate, zip(*self._seen, strict=True))
        order, self._seen = np.argsort(points, kind="stable"), []
        with self._or_else_in_order(), _silenced():
            for rows in np.array_split(order, len(order) // 1000 + 1):
                if not np.array_equal(self.act.answers(self.function, obs[rows]), actions[rows]):
                    raise OutOfOrder

    @contextlib.contextmanager
    def _or_else_in_order(self) -> Iterator[None]:
        """An error may come from the order too. If not, it comes again when the order is right."""
        try:
            yield
        except (Exception, SystemExit):
            self.act.form.needs_order, self.act._before_match = True, self._copier
            raise OutOfOrder from None
