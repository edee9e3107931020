"""Checking a league's rivals, and giving each its name."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from ...players.store.loading import Entrant
from ...players.store.specs import RESERVED_NAMES, as_name
from ...utils.errors import UserError

MOST_LEARNERS = 16
# With these after another learner's name, two learners would share a column of metrics.csv.
_COLUMN_PREFIXES = ("policy", "value", "best", "learner", "win", "vs")


def check_count(rivals: int) -> None:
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


def check_rivals(rivals: Mapping[str, Entrant], left: Entrant) -> None:
    check_count(len(rivals))
    for name, rival in rivals.items():
        if not rival.learner:
            raise UserError(
                f"A rival has to learn, and {name} does not. Give it as --pool instead."
            )
    if len({id(one.player) for one in (left, *rivals.values())}) <= len(rivals):
        raise UserError("One player object is given twice. Make a new one for each rival.")
