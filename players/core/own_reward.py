"""A learner's own reward: what its function is given, finding that function, and calling it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ...utils.errors import UserError
from ...utils.user_code.files import (
    file_name,
    import_file,
    name_of,
    names_code,
    not_named,
    split_reference,
)
from ...utils.user_code.hooks import (
    GLOBAL_DRAW,
    call_hook,
    fault_in,
    global_generators,
    refusal_of,
)


@dataclass(frozen=True)
class Step:
    """A batch of decisions, from the learner's side, for its own `reward(step)`."""

    before: np.ndarray  # float32 [n, 8]: the true state when it decided, whatever it sees
    after: np.ndarray  # the same after the decision's frames, or as the point ended
    reward: np.ndarray  # float32 [n]: the game's
    returned: np.ndarray  # bool [n]: it returned the ball
    terminated: np.ndarray  # bool [n]: the point was won or lost
    truncated: np.ndarray  # bool [n]: the point ended in a draw
    frames: np.ndarray  # int32 [n]: the frames since the serve, after the decision
    gamma: float  # the learner's own discount per decision; it is 1 for evolution

    def __len__(self) -> int:
        return len(self.reward)

    def rows(self, chosen: slice) -> "Step":
        """Return a copy of some of the decisions."""
        arrays = {name: one[chosen].copy() for name, one in vars(self).items() if name != "gamma"}
        return Step(**arrays, gamma=self.gamma)


Reward = Callable[[Step], Any]


@dataclass(frozen=True)
class UnnamedReward:
    """Stands for a save's reward function that the user has not named. Only training needs it."""

    wanted: str

    def __call__(self, step: Step | None = None) -> NoReturn:
        raise not_named(self.wanted, "To go on learning, this saved player")


def reward_in(text: str) -> Reward:
    """Return the function that `FILE.py` or `FILE.py:NAME` stands for."""
    path, name = split_reference(text)
    if not names_code(text) or path == "<python>":
        raise UserError(f"reward= takes FILE.py, FILE.py:NAME or a function, not '{text}'.")
    function = getattr(import_file(path), name or "reward", None)
    if not callable(function) or isinstance(function, type):
        raise UserError(f"'{path}' defines no function {name or 'reward'}(step).")
    return function


def saved_reward(wanted: str, code: Iterable[Any]) -> Reward:
    """Find a save's function in the code that the user has named.

    Most are called `reward`, so a file has to have the name that it had.
    """
    path, name = split_reference(wanted)
    files = [one for one in code if isinstance(one, str | Path)]
    objects = [one for one in code if callable(one) and not isinstance(one, type)]
    for function in (one for one in objects if name_of(one) == name):
        return function
    for file in sorted(files, key=lambda one: str(Path(one).absolute()) != path):
        is_it = path == "<python>" or Path(file).name == file_name(path)
        if is_it and callable(function := getattr(import_file(file), str(name), None)):
            return function
    return UnnamedReward(wanted)


def rewards_for(function: Reward, step: Step) -> np.ndarray:
    """Return a function's rewards, float32 [n], or raise a UserError with the line at fault."""
    given = call_hook(function, step)
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        problem = f"it should return an array of numbers, not {type(given).__name__}."
    elif array.shape != (len(step),):
        problem = f"it should return [n], not {array.shape} for {len(step)} decisions."
    elif not (abs(array.astype(float)) < 1e30).all():
        problem = "it returns a value that is not finite."
    else:
        return array.astype(np.float32)
    raise fault_in(function, [step], problem)


def check_repeats(function: Reward, step: Step) -> None:
    """Refuse a function whose rewards depend on anything but each decision itself."""
    before, everything = global_generators(), slice(None)
    rewards = rewards_for(function, step.rows(everything))
    if (after := global_generators()) != before:
        again = [step.rows(everything)]
        raise fault_in(function, again, GLOBAL_DRAW, lambda: global_generators() != after)
    for rows, reason in (
        (everything, "it gives the same decisions other rewards when it is asked again."),
        (slice(1, len(step) // 2), "one decision's reward depends on the others in its batch."),
    ):
        if not np.allclose(rewards[rows], rewards_for(function, step.rows(rows)), 1e-4, 1e-6):
            raise refusal_of(function, f"{reason} Let it follow from that row of `step` alone.")
