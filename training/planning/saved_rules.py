"""The rules of a new run that was given none: those by which its saved players learnt."""

from collections.abc import Iterator
from typing import Any

from ...players.core.learner import Learner
from ...players.core.player import Player
from ...players.core.settings import PLAYER_SETTINGS
from ...players.store.checkpoint import recorded_rules
from ...players.store.loading import Entrant, new_player_class
from ...players.store.named_code import Code
from ...players.store.saved_files import saved_file
from ...players.store.specs import Spec
from ...pong_env.rules import Rules, one_of
from ...utils.storage.saved_seats import read_seat
from ..config import TrainConfig


def rules_of_saved_players(config: TrainConfig) -> Rules:
    """All saves have to agree on the physics, and those that go on learning on the rewards too."""
    seats = [(config.left, 0, True), (config.right, 1, True)]
    seats += [(one, 0, True) for one in config.rival] + [(one, 1, False) for one in config.pool]
    found = [one for seat in seats for one in _learnt_by(*seat, config.code)]
    of_learners = [rules for rules, learns in found if learns]
    physics = one_of(rules.physics() for rules, _ in found)
    return one_of(of_learners or [physics])


def _learnt_by(given: Any, side: int, may_learn: bool, code: Code) -> Iterator[tuple[Rules, bool]]:
    """Yield the rules of a player, and of those that it names, with whether it goes on learning.

    A player that changes sides takes its own paddle and rewards with it.
    """
    if isinstance(given, Player):
        rules, home = given.assumed_rules
        if isinstance(given, Learner) and given.epochs:
            yield rules.seen_from(int(home != side)), may_learn
        elif "notices" in vars(given):
            yield from _named_in(
                type(given), dict(given.settings) | given._given_players, side, may_learn, code
            )
        return
    if isinstance(given, Entrant) or (callable(given) and not isinstance(given, type)):
        return
    if (spec := Spec.parse(given)).name in ("self", "league"):
        return
    if cls := new_player_class(spec):
        yield from _named_in(cls, spec.options, side, may_learn, code)
        return
    options = spec.split()[0]
    seat = read_seat(saved_file(spec, options), options.frozen)
    named = [*filter(None, [options.code]), *spec.code, *code]
    rules = recorded_rules(seat.header, seat.file).with_code(named)
    yield rules.seen_from(int((seat.name == "right") != side)), may_learn and seat.learns


def _named_in(
    cls: type[Player], settings: dict[str, Any], side: int, may_learn: bool, code: Code
) -> Iterator[tuple[Rules, bool]]:
    for name in sorted({*PLAYER_SETTINGS} & set(cls._aid_settings) - cls.Settings.taken_names()):
        if other := settings.get(name):
            other = Spec.within_spec(other) if isinstance(other, str) else other
            yield from _learnt_by(other, side, may_learn and name == "init", code)
