"""In an entry's process: playing any player, on a court that mirrors the referee's."""

import pickle
from typing import NamedTuple

import cloudpickle
import numpy as np

from ...engine.matches import games_that_fit, play_match, refuse_humans
from ...players.core.policy import decide_with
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
from ...utils.seeds import seed_globals
from ...utils.user_code.files import Sources, forget_user_code, import_for, imported_sources
from .entry_process import Request


class About(NamedTuple):
    """What a tournament needs to know of a player, as plain values."""

    label: str | None  # the user's own
    aids: Aids
    caveat: str
    rules: Rules | None  # that it was trained under, without any code of a variant
    frameskip: int
    handicaps: Handicaps
    most_games: int  # that it can play at once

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
            policy.most_games or games_that_fit([policy]),
        )


def trial_rules(own: Rules | None) -> Rules:
    """Return the rules for an entry's trial, if the tournament's are not known yet."""
    return (own or Rules()).without_variant()


def rules_to_send(rules: Rules | None) -> tuple[bytes, Sources]:
    """Return rules in a form that brings a variant's code with it."""
    return cloudpickle.dumps(rules), imported_sources() if rules and rules.variant else {}


def warm_up() -> None:
    import torch  # noqa: F401 (every player of a user's own is built with it)

    play_match(load_policy("ac"), load_policy("planner"), 2, 0, Rules())


class PlayingPlayer:
    """Any player, which is loaded anew for each match."""

    def __init__(self, spec: Spec, code: list[str], seed: int, sent: tuple[bytes, Sources]) -> None:
        """`sent` is as `rules_to_send` gives it. Without rules, it has its `trial_rules`."""
        import_for(*sent)
        self.spec, self.code, self.seed, self.given = spec, code, seed, pickle.loads(sent[0])

    def begin(self) -> About:
        forget_user_code()
        seed_globals(0)
        assumed = self.given and (self.given, 0)
        entrant = load_entrant(self.spec, seed=self.seed, code=self.code, assumed=assumed)
        refuse_humans([entrant])
        self.rules = entrant.match_rules = self.given or trial_rules(entrant.rules)
        entrant.check_rules(self.rules)
        self.policy = entrant.policy()
        return About.of(entrant)

    def decide(self, request: Request) -> np.ndarray:
        first, side, rows, arrays = request
        if first is not None:
            self.court = Court(arrays[0].shape[1], 0, self.rules, first)
            self.observer, self.memory = Observer(side), GameMemory(self.court.games)
        court = self.court
        court.state, court.counts, court.keys, court.past = arrays
        obs = self.observer.observe(court, self.policy.view, rows)
        return decide_with(self.policy, obs, Turn(court, side, rows), self.memory)
