"""In an entry's process: playing any player, on a court that mirrors the referee's."""

import contextlib
import functools
import pickle
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ...engine.matches import play_match, refuse_humans
from ...players.core.policy import MatchPolicy, OrderedPolicy, decide_with
from ...players.store.loading import Entrant, load_entrant, load_policy
from ...players.store.specs import Spec
from ...pong_env.court import Court
from ...pong_env.memory import GameMemory
from ...pong_env.observations.handicaps import Handicaps
from ...pong_env.observations.observer import Observer
from ...pong_env.rules import Rules
from ...pong_env.turn import Turn
from ...pong_env.variants.saved import saved_rules
from ...utils.aids import Aids
from ...utils.seeds import seeded_globals
from ...utils.user_code.files import Sources, forget_user_code, import_for, imported_sources


class About(NamedTuple):
    """What a tournament needs to know of a player, as plain values."""

    label: str | None  # the user's own
    aids: Aids
    caveat: str
    rules: Rules | None  # that it was trained under, without any code of a variant
    frameskip: int
    handicaps: Handicaps
    obs_bytes: int
    needs_order: bool

    @classmethod
    def of(cls, entrant: Entrant) -> "About":
        policy = entrant.policy()
        return cls(
            entrant.options.label,
            entrant.aids,
            entrant.caveat,
            entrant.rules and saved_rules(entrant.rules.model_dump()),
            int(policy.frameskip),
            policy.view.handicaps,
            policy.view.layout().nbytes,
            isinstance(policy, OrderedPolicy) and policy.needs_order,
        )


def trial_rules(own: Rules | None) -> Rules:
    """Return the rules for an entry's trial, if the tournament's are not known yet."""
    return (own or Rules()).without_variant()


def rules_to_send(rules: Rules | None) -> tuple[bytes, Sources]:
    """Return rules in a form that brings a variant's code with it."""
    return cloudpickle.dumps(rules), imported_sources() if rules and rules.variant else {}


@functools.cache
def _received(message: bytes, sources: tuple[Any, ...]) -> Rules | None:
    import_for(message, dict(sources))
    return pickle.loads(message)


def warm_up() -> None:
    import torch  # noqa: F401 (every player of a user's own is built with it)

    play_match(load_policy("ac"), load_policy("planner"), 2, 0, Rules())


class PlayerInMatch:
    """One match of a player, which starts as if its files had just been run."""

    def __init__(
        self, spec: Spec, code: list[str], seed: int, sent: tuple[bytes, Sources], in_order: bool
    ) -> None:
        """`sent` is as `rules_to_send` gives it. Without rules, it has its `trial_rules`."""
        rules = _received(sent[0], tuple(sent[1].items()))
        forget_user_code()
        self._stack = contextlib.ExitStack()
        self._stack.enter_context(seeded_globals(0))
        entrant = load_entrant(spec, seed=seed, code=code, assumed=rules and (rules, 0))
        refuse_humans([entrant])
        self.rules = entrant.match_rules = rules or trial_rules(entrant.rules)
        entrant.check_rules(self.rules)
        self.about, self.policy = About.of(entrant), entrant.policy()
        if isinstance(self.policy, OrderedPolicy):
            self.policy = self._stack.enter_context(self.policy.in_match(in_order))

    def close(self) -> None:
        self._stack.close()

    def play(self, rows: np.ndarray, first: int | None, side: int, *arrays: np.ndarray) -> Any:
        """Return the actions in a court that has these arrays. A new court has its `first` game."""
        if first is not None:
            self.court = Court(arrays[0].shape[1], 0, self.rules, first)
            self.observer, self.memory = Observer(side), GameMemory(self.court.games)
        court = self.court
        court.state, court.counts, court.keys, court.past = arrays
        obs = self.observer.observe(court, self.policy.view, rows)
        return decide_with(self.policy, obs, Turn(court, side, rows), self.memory)

    def confirm(self) -> None:
        if isinstance(self.policy, MatchPolicy):
            self.policy.confirm()
