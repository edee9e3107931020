"""Where a policy keeps the searches that it has done, so that it searches each flight once."""

import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..court import Court
from ..rules import Rules
from ..turn import Turn

Searcher = TypeVar("Searcher")
Make = Callable[[Rules, int, int], Searcher]  # from the rules, a side and a number of games


class Memos(Generic[Searcher]):
    """A searcher for each court and side. They only save time, so they are never saved or sent."""

    def __init__(self) -> None:
        self._by_court = weakref.WeakKeyDictionary[Court, dict[int, Searcher]]()
        self._outside: tuple[int, Searcher] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Memos, ()

    def in_game(self, make: Make[Searcher], turn: Turn) -> Searcher:
        by_side = self._by_court.setdefault(turn.court, {})
        if turn.side not in by_side:
            by_side[turn.side] = make(turn.court.rules, turn.side, turn.court.games)
        return by_side[turn.side]

    def outside(self, make: Make[Searcher], rules: Rules, side: int, games: int) -> Searcher:
        """Return the searcher for calls from a user's own loop."""
        if self._outside is None or self._outside[0] < games:
            self._outside = games, make(rules, side, games)
        return self._outside[1]
