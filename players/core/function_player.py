"""Any callable as a player."""

import functools
import weakref
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, ClassVar

import numpy as np

from ...pong_env.court import Court
from ...pong_env.memory import LASTING, Memory
from ...pong_env.observations.observer import Observer
from ...pong_env.observations.view import PARTS, View
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.seeds import seeded_globals
from ...utils.user_code.files import source_of
from .plain_act import MOST_COPIES, Act, Function
from .player import Player
from .policy import Policy

PROBE_GAMES, PROBE_DECISIONS = 6, 120
# A game's latest observations, and its count of them. From these, its copy of a function that
# remembers is made again after a resume.
RECENT, COUNT, MOST_RECENT = f"{LASTING}observations", f"{LASTING}count", 8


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


def seed_of(turn: Turn) -> int:
    """Return the seed for whatever a plain function draws on this turn."""
    return int(turn.noise[0] * 2**24)


class PlainFunctionPolicy(Policy):
    """Plays with a user's `def act(obs)`. If that remembers, each game has a copy of its own."""

    def __init__(self, player: "PlainFunctionPlayer") -> None:
        super().__init__(player.settings.frameskip, player.view)
        self.function, self._copies = player.act, player.copies
        self.most_games = MOST_COPIES if player.act.form.remembers else None

    def act(self, obs: Any) -> np.ndarray:
        """Each row counts as the same game from one call to the next."""
        batch, act = self.checked(obs), self.function
        own, count = self._copies.by_row, len(batch) if act.form.remembers else 0
        own += [act.fresh() for _ in range(count - len(own))]
        return act.moves(batch, own[:count])

    def initial_memory(self) -> Memory:
        if not self.function.form.remembers:
            return {}
        shape, dtype = self._layout
        return {RECENT: np.zeros((MOST_RECENT, *shape), dtype), COUNT: np.zeros((), np.int64)}

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        copies = self._copies.for_turn(turn) if self.function.form.remembers else []
        with seeded_globals(seed_of(turn), with_torch=False):
            actions = self.function.moves(obs, copies)
        if copies:
            self._copies.note(obs, turn)
        return actions


class _Copies:
    """Each game's copy of a function that remembers. They are never saved or sent."""

    def __init__(self, act: Act) -> None:
        self.act, self.by_row = act, list[Function]()
        # By court, side and game: the copy, and the last observation that it saw.
        self._by_game = weakref.WeakKeyDictionary[Court, dict[tuple[int, int], list[Any]]]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copies, (self.act,)

    def for_turn(self, turn: Turn) -> list[Function]:
        known, copies = self._by_game.setdefault(turn.court, {}), []
        for row, recent, count in zip(
            turn.rows.tolist(), turn.memory[RECENT], turn.memory[COUNT].tolist(), strict=True
        ):
            last = recent[(count - 1) % MOST_RECENT].tobytes() if count else b""
            if (own := known.get((turn.side, row))) is None or own[1] != last:
                own = known[turn.side, row] = [self.act.fresh(), last]
                with seeded_globals(0, with_torch=False):
                    for number in range(max(count - MOST_RECENT, 0), count):
                        self.act.answers(own[0], recent[number % MOST_RECENT][None])
            copies.append(own[0])
        return copies

    def note(self, obs: np.ndarray, turn: Turn) -> None:
        turn.memory[RECENT][np.arange(len(obs)), turn.memory[COUNT] % MOST_RECENT] = obs
        turn.memory[COUNT] += 1
        known = self._by_game[turn.court]
        for row, seen in zip(turn.rows.tolist(), obs, strict=True):
            known[turn.side, row][1] = seen.tobytes()


def points_to_probe(view: View) -> np.ndarray:
    """Return what is seen in a few games in which both paddles follow the ball, game by game.

    Each return doubles the ball's speed, so that fast balls are among them.
    """
    court, observer, seen = Court(PROBE_GAMES, 0, Rules(speed_up=2)), Observer(0), []
    court.keep_past(view.handicaps.delay)
    for _ in range(PROBE_DECISIONS):
        court.serve()
        seen.append(observer.observe(court, view))
        court.actions[:] = 1 + (court.ball[1] > court.paddles)
        court.advance(1)
    return np.concatenate(np.swapaxes(seen, 0, 1))


def parts_of(view: View) -> dict[str, slice] | None:
    return PARTS if view.kind == "dict" else None


class PlainFunctionPlayer(Player):
    """A file's `def act(obs)`. It returns 0 to stay, 1 to go up or 2 to go down."""

    function: ClassVar[Callable[[Any], Any]]
    rebuilt = ("act", "copies")

    def _builds_with_torch(self) -> bool:
        return False

    def build(self) -> None:
        cls = type(self)
        source = source_of(cls.__module__) if cls.__name__ == "act" else None
        self.act = Act(source or cls.function, parts_of(self.view))
        self.act.examine(points_to_probe(self.view))
        self.copies = _Copies(self.act)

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
