"""Any callable as a player."""

import functools
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, ClassVar

import numpy as np

from ...pong_env.observations.view import View
from ...pong_env.turn import Turn
from ...utils.errors import UserError, one_line
from ...utils.seeds import seeded_globals
from ...utils.user_code import place_in_user_code
from .player import Player
from .policy import Policy

PROBE_ROWS = 11


class FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Any], Any], frameskip: int, view: View) -> None:
        super().__init__(frameskip, view)
        self.function = function

    def act(self, obs: Any) -> np.ndarray:
        return np.asarray(self.function(obs))


class FunctionPlayer(Player):
    """Plays with a function from a batch of observations, [n, ...], to actions, int [n]."""

    rebuilt = ("function",)

    def __init__(self, function: Callable[[Any], Any], **settings: Any) -> None:
        super().__init__(**settings)
        self.function = function

    def policy(self, sample: bool = False) -> Policy:
        return FunctionPolicy(self.function, self.settings.frameskip, self.view)


class PlainFunctionPolicy(FunctionPolicy):
    """Plays with a user's `def act(obs)`, which takes either a batch or one observation."""

    def __init__(self, player: "PlainFunctionPlayer") -> None:
        super().__init__(type(player).function, player.settings.frameskip, player.view)
        self.takes_batch = player.takes_batch

    def act(self, obs: Any) -> np.ndarray:
        if self.takes_batch:
            return super().act(obs)
        return np.array([self.function(self.view.present(one)) for one in self.checked(obs)])

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """Seed whatever the function draws from, so that its games repeat."""
        with seeded_globals(int(turn.noise[0] * 2**24), with_torch=False):
            return super().decide(obs, turn)


class PlainFunctionPlayer(Player):
    """A file's `def act(obs)`. It returns 0 to stay, 1 to go up or 2 to go down."""

    function: ClassVar[Callable[[Any], Any]]
    rebuilt = ("takes_batch",)

    def _builds_with_torch(self) -> bool:
        return False

    def build(self) -> None:
        """Try the function on a batch, of a size that no observation has, and then on one row."""
        batch, outcomes = self.view.samples(PROBE_ROWS), []
        for obs, shape in ((batch, (PROBE_ROWS,)), (batch[0], ())):
            try:
                answer = type(self).function(self.view.present(obs.copy()))
            except Exception as error:
                outcomes.append(f"failed at {place_in_user_code(error)}: {one_line(error)}")
                continue
            if np.shape(answer) == shape and np.asarray(answer).dtype.kind in "iu":
                self.takes_batch = bool(shape)
                return
            outcomes.append(f"returned {' '.join(repr(answer).split())[:60]}")
        raise UserError(
            f"{self.name()}(obs) should return 0 (stay), 1 (up) or 2 (down) as an integer, or one "
            f"for each row of a batch. Given one observation it {outcomes[1]}."
            + f" Given a batch it {outcomes[0]}."
            * (outcomes[0] != outcomes[1])
        )

    def policy(self, sample: bool = False) -> Policy:
        return PlainFunctionPolicy(self)


@functools.cache
def player_class_for(function: Callable[[Any], Any], name: str, module: str) -> type[Player]:
    """Return a class of player that plays with a function, as if that module had defined it."""
    about = {"__module__": module, "__doc__": function.__doc__ or PlainFunctionPlayer.__doc__}
    return type(name, (PlainFunctionPlayer,), about | {"function": staticmethod(function)})


def act_in(module: ModuleType) -> type[Player] | None:
    """Return the player that a file's `def act(obs)` stands for, if it has one."""
    function = getattr(module, "act", None)
    is_function = callable(function) and not isinstance(function, type)
    return player_class_for(function, "act", module.__name__) if is_function else None


def as_class_if_function(thing: Any) -> Any:
    """Return the class of player for a plain function. Anything else is returned as it is."""
    if not isinstance(thing, FunctionType):
        return thing
    return player_class_for(thing, thing.__name__.strip("<>"), thing.__module__)


def as_player_if_function(thing: Any) -> Any:
    return as_class_if_function(thing)() if isinstance(thing, FunctionType) else thing
