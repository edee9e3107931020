"""Checking a league's rivals, and giving each its name."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from ...players.core.learner import Learner
from ...players.core.player import Player
from ...players.store.named_code import NamedCode
from ...players.store.player_spec import PlayerSpec, find_player, new_player_class
from ...players.store.saved_files import is_epoch
from ...players.store.specs import RESERVED_NAMES, Spec, as_name
from ...utils.errors import UserError
from ...utils.storage.run_folder import rivals_in
from ..config import TrainConfig

MOST_LEARNERS = 16
# With these after another learner's name, two learners would share a column of metrics.csv.
_COLUMN_PREFIXES = ("policy", "value", "best", "learner", "win", "vs")


def named_rivals(
    config: TrainConfig, left: PlayerSpec, parents: Sequence[str], find: Callable[..., PlayerSpec]
) -> dict[str, PlayerSpec]:
    """Return the rivals by name. One that is given changes the parent's of that name, or joins."""
    _check_count(len(config.rival))
    wanted = [_names_in(given, config) for given in config.rival]
    check_names(names := names_for(wanted, [left.options.name or "left"]))
    given = dict.fromkeys(parents) | dict(zip(names, config.rival, strict=True))
    return {name: find(one, "rival", name) for name, one in given.items()}


def _names_in(given: Any, config: TrainConfig) -> tuple[str | None, str]:
    """Return a rival's own name, if any, and its kind or its name in the league that it is from."""
    if isinstance(given, Player):
        return None, given.name()
    cls = new_player_class(spec := Spec.parse(given))
    name = spec.split(cls.Settings.model_fields if cls else ())[0].name
    if cls or name:
        return name, cls.name() if cls else ""
    found = find_player(spec, NamedCode(config.code))
    file = found.save and found.save.file
    was_rival = file and is_epoch(file.parent) and file.stem in rivals_in(file.parent)
    return None, file.stem if file and was_rival else found.kind


def _check_count(rivals: int) -> None:
    if rivals >= MOST_LEARNERS:
        raise UserError(
            f"A league takes at most {MOST_LEARNERS} learners, the left one included, "
            f"not {rivals + 1}. Frozen players can be added with --pool."
        )


def names_for(wanted: Sequence[tuple[str | None, str]], taken: Collection[str] = ()) -> list[str]:
    """Name the rivals, given each one's own name, if any, and its kind.

    A second `es` becomes `es2`.
    """
    names, taken = [], {*taken, *RESERVED_NAMES, *(name for name, _ in wanted if name)}
    for name, kind in wanted:
        options = (
            f"{as_name(kind)}{number if number > 1 else ''}" for number in itertools.count(1)
        )
        names.append(name or next(option for option in options if option not in taken))
        taken.add(names[-1])
    return names


def check_names(names: Sequence[str]) -> None:
    for first, second in itertools.permutations(names, 2):
        if first == second:
            raise UserError(f"Two players are named {first}. Give one another name=.")
        if second in (f"{first}_{prefix}" for prefix in _COLUMN_PREFIXES):
            raise UserError(
                f"{second} would share columns of metrics.csv with {first}. Give it another name=."
            )


def check_rivals(players: Mapping[str, PlayerSpec]) -> None:
    """`players` are the left player, and then the rivals."""
    _check_count(len(players) - 1)
    if not isinstance((left := players["left"]).player, Learner):
        raise UserError(f"A league is made of a learner's snapshots, and {left.kind} is not one.")
    for name, rival in players.items():
        if not rival.learns and name != "left":
            raise UserError(
                f"A rival has to learn, and {name} does not. Give it as --pool instead."
            )
    if len({id(one.player) for one in players.values()}) < len(players):
        raise UserError("One player object is given twice. Make a new one for each rival.")
