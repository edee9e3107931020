"""Acting, apart from learning: what the loop asks of a side."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...pong_env.court import Court, checked_actions
from ...pong_env.flight import MODELLED_RULES
from ...pong_env.memory import GameMemory, Memory
from ...pong_env.observations.foresight import PLAIN
from ...pong_env.observations.view import View, as_array
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...utils.errors import UserError
from ...utils.notes import note

if TYPE_CHECKING:
    from torch import nn


class Policy:
    """A way of playing that never changes, so that it can be kept or sent to a worker."""

    script: int | None = None  # set for the players that the game's kernels can run by themselves
    searches = False  # whether it searches with the rules as it plays, which results then say
    is_random = False  # whether it is known to draw its actions, at least now and then
    most_games: int | None = None  # that a match plays at once, if it needs a limit
    assumed_rules: Rules | None = None  # its player's, which `turn.rules` gives outside a game

    def __init__(self, frameskip: int = 1, view: View | None = None) -> None:
        if not isinstance(frameskip, int | np.integer) or not isinstance(view, View | None):
            raise TypeError(
                "Policy.__init__ takes a frameskip and a view, as in "
                "super().__init__(player.settings.frameskip, player.view)"
            )
        self.frameskip, self.view = frameskip, view or View()

    def act(self, obs: Any) -> np.ndarray:
        """Return actions, int [n], for observations [n, ...]: 0 stay, 1 up, 2 down."""
        raise NotImplementedError

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """Return the actions in a game.

        The loop calls this: override it to use the games' ids, noise or memory.
        """
        return self.act(self.view.present(obs))

    def advise(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        """Return what a student should do here, as probabilities [n, 3].

        By default that is what `decide` does. Override this where several moves are as good.
        """
        return np.eye(3)[checked_actions(self.decide(obs, turn), len(obs), "The teacher's")]

    def initial_memory(self) -> Memory:
        """Return one game's memory at the serve, by name.

        `decide` finds its games' rows in `turn.memory`.
        """
        return {}

    def with_memory(self, games: int) -> "PolicyWithMemory":
        """Return this policy with a memory for so many games, to use in a loop of your own."""
        return PolicyWithMemory(self, games)

    def explain(self, obs: np.ndarray) -> tuple[np.ndarray, float | None]:
        """Return the three action probabilities and the value for a batch of one, to display."""
        return np.eye(3)[self.act(self.view.present(obs))[0]], None

    def explain_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, float | None]:
        """Do as `explain` does, given a copy of that game's memory."""
        return self.explain(obs)

    def check_rules(self, rules: Rules) -> None:
        """Raise a UserError if the policy cannot play by these rules."""

    def note_unknown_rules(self, rules: Rules) -> None:
        """Tell the user of any of these rules that the policy works from without knowing."""
        if self.view.foresight and (others := rules.changed_beyond(MODELLED_RULES)):
            note(f"its foresight does not take {', '.join(others)} into account.")

    def examine_for_training(self) -> None:
        """Raise a UserError if the policy is unfit for training, and note any doubts."""

    def plain_module(self) -> "nn.Module | None":
        """Return a new torch module from observations to action scores, if there is a network."""
        return None

    @functools.cached_property
    def _layout(self) -> tuple[tuple[int, ...], np.dtype]:
        return self.view.layout()

    def checked(self, obs: Any) -> np.ndarray:
        """Return a caller's batch of observations as an array that kernels can take."""
        array, (shape, dtype) = self.view.completed(given := as_array(obs)), self._layout
        if array.shape[1:] != shape:
            plain = (*shape[:-1], PLAIN) if self.view.foresight else shape
            wanted = ", ".join(map(str, ("n", *plain)))
            raise UserError(f"Observations should have shape ({wanted}), not {given.shape}.")
        if dtype == np.uint8 and array.dtype.kind == "f" and array.max(initial=0) <= 1:
            array = np.round(255 * array)  # pixels from 0 to 1, as a module takes them
        return np.array(array, dtype, order="C")


class PolicyWithMemory:
    """Does for a policy what the loop does: keeps each game's memory between its decisions."""

    def __init__(self, policy: Policy, games: int) -> None:
        self.policy, self._memory = policy, GameMemory(games)
        # This court is never played. It supplies each turn's frame numbers and random numbers.
        self._clock = Court(games, 0, policy.assumed_rules or Rules())
        self._games = self._clock.serve()

    def act(self, obs: Any) -> np.ndarray:
        """Return actions, int [games].

        Call this once for each decision, with all the games in one order.
        """
        if len(batch := self.policy.checked(obs)) != len(self._games):
            raise UserError(f"This memory is for {len(self._games)} games, not {len(batch)}.")
        if not self.policy.initial_memory() and type(self.policy).act is not Policy.act:
            return self.policy.act(batch if self.policy.view.foresight else obs)
        actions = decide_with(self.policy, batch, Turn(self._clock, 0, self._games), self._memory)
        self._clock.ages[:] += self.policy.frameskip
        return actions

    def reset(self, ended: Any = True) -> None:
        """Forget the games whose point has `ended`, bool [games]; by default, all."""
        self._clock.abandon_points(np.broadcast_to(np.asarray(ended, bool), len(self._games)))
        self._clock.serve()


def decide_with(
    policy: Policy,
    obs: np.ndarray,
    turn: Turn,
    memory: GameMemory,
    on_recall: Callable[[Memory], None] | None = None,
    advises: bool = False,
) -> np.ndarray:
    """Hand a policy its games' memory, which `on_recall` sees first, and keep the new one."""
    ask = policy.advise if advises else policy.decide
    if not (initial := policy.initial_memory()):
        return ask(obs, turn)
    recalled = memory.recall(initial, turn.rows, turn.new_point)
    if on_recall:
        on_recall(recalled)
    answer = ask(obs, turn._replace(memory=recalled))
    memory.store(initial, turn.rows, recalled)
    return answer


class PolicyForEachSide(Policy):
    """A user's policy under rules that favour a side. It has a version for each side's rules."""

    def __init__(self, own: Policy, versions: Sequence[Policy]) -> None:
        vars(self).update(vars(own))
        super().__init__(own.frameskip, own.view)
        self.own, self.versions = own, versions
        self.is_random, self.searches = own.is_random, own.searches
        for name in _SAME_ON_BOTH_SIDES:
            setattr(self, name, getattr(own, name))

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        return self.versions[turn.side].decide(obs, turn)

    def advise(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        return self.versions[turn.side].advise(obs, turn)


_SAME_ON_BOTH_SIDES = (
    *("act", "initial_memory", "with_memory", "explain", "explain_with", "plain_module"),
    *("check_rules", "note_unknown_rules", "examine_for_training"),
)
