"""A sweep's grid: which runs it has, and the settings of each."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...players.store.player_spec import new_player_class
from ...players.store.specs import Spec, SpecOptions
from ...pong_env.rule_values import PER_SIDE
from ...pong_env.rules import kind_of_rules
from ...training.config import TrainConfig, overlay
from ...training.schemes.sampling import LeagueSettings
from ...utils.errors import UserError, unknown
from ...utils.settings import as_text, flattened, plain_name
from .terms import folder_name

MAX_RUNS = 10_000
# No number starts with 0 and another digit, so `1,05` must have a decimal comma.
_DECIMAL_COMMA = re.compile(r"(?<![\d.])\d+,0\d+")
Grid = dict[str, list[Any]]


class Cell(NamedTuple):
    """One combination of the grid's values."""

    choices: dict[str, Any]
    settings: dict[str, Any]


def parse_axes(axes: Sequence[str]) -> Grid:
    """Parse axes such as `key=a,b,c`. Values that hold commas themselves are parted by `;`."""
    grid: Grid = {}
    for axis in axes:
        key, equals, values = axis.partition("=")
        if not equals or plain_name(key) in grid:
            raise UserError(
                f"Give each --grid its own key and values, as in left.lr=1e-3,3e-3: {axis}"
            )
        parts = values.split(";" if ";" in values else ",")
        if ";" not in values and (slip := _DECIMAL_COMMA.search(values)):
            raise UserError(
                f"--grid {axis} has {slip[0]}, and a comma parts values there. Write a decimal "
                "point in place of a decimal comma, and no comma between thousands."
            )
        grid[plain_name(key)] = [part.strip() for part in parts if part.strip()]
    return grid


def table_axes(table: Any) -> Grid:
    """Read the axes from a TOML file's [grid]."""
    if not isinstance(table, dict):
        raise UserError("grid should be a table, with lines such as left.lr = [1e-3, 3e-3].")
    return {plain_name(k): v if isinstance(v, list) else [v] for k, v in flattened(table).items()}


def parse_seeds(given: Any, first: int) -> list[int]:
    """Parse a list of seeds, or a count of them from `first` on."""
    if isinstance(given, str) and "," in given:
        given = [part for part in given.split(",") if part.strip()]
    if isinstance(given, list | tuple | range):
        return list(dict.fromkeys(TrainConfig.parse({"seed": one}, "sweep").seed for one in given))
    if not str(given).strip().isdigit() or not 1 <= int(given) <= MAX_RUNS:
        raise UserError(f"--seeds is a count from 1 to {MAX_RUNS:,} or a list such as 4,7: {given}")
    return list(range(first, first + int(given)))


def cells(base: Mapping[str, Any], grid: Grid, seeds: int) -> dict[str, Cell]:
    """Return the grid's combinations by name."""
    if "seed" in grid:
        raise UserError("Give a sweep's seeds with --seeds, not in the grid.")
    count = seeds * math.prod(map(len, grid.values()))
    if not 1 <= count <= MAX_RUNS:
        raise UserError(f"A sweep has 1 to {MAX_RUNS:,} runs, and this one would have {count:,}.")
    found, folders = {}, set()
    combinations = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    for choices in _as_they_apply(base, combinations):
        name = ", ".join(f"{key}={as_text(value)}" for key, value in choices.items())
        if (folder := folder_name(name).lower()) in folders:
            raise UserError(
                f"Two of the sweep's rows would be named '{folder}'. Drop the repeat, "
                "or write a decimal point if that was a decimal comma."
            )
        folders.add(folder)
        found[name] = Cell(choices, _with_all(base, choices))
    return found


def _with_all(base: Mapping[str, Any], choices: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(base)
    # A player, or a variant, comes before its settings.
    for key in sorted(choices, key=lambda key: ("." in key, key != "rules.variant")):
        settings = _with(settings, key, choices[key])
    return settings


def _as_they_apply(base: Mapping[str, Any], combinations: list[dict]) -> list[dict]:
    """Drop a player's or variant's setting from the combinations that lack it, if others don't."""

    def applies(key: str, choices: dict[str, Any]) -> bool:
        side, _, name = key.partition(".")
        if side == "rules" and "rules.variant" in choices and name not in PER_SIDE:
            return name in kind_of_rules(choices["rules.variant"]).model_fields
        if side not in ("left", "right") or side not in choices or not name:
            return True
        spec = Spec.parse(choices[side])
        cls = (
            LeagueSettings
            if spec.name == "league"
            else getattr(new_player_class(spec), "Settings", None)
        )
        if cls is None:  # a saved player answers for itself
            return spec.name != "self"
        return name in cls.model_fields or (
            name in SpecOptions.model_fields and cls is not LeagueSettings
        )

    known = {key for choices in combinations for key in choices if applies(key, choices)}
    kept: list[dict] = []
    for choices in combinations:
        own = {k: v for k, v in choices.items() if k not in known or applies(k, choices)}
        if own == choices or own not in kept:
            kept.append(own)
    return kept


def _with(settings: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    owner, dot, inner = key.partition(".")
    if not dot:
        if key not in TrainConfig.model_fields:
            raise UserError(
                f"{unknown('grid key', key, TrainConfig.model_fields)} "
                f"A player's setting is written left.{key}."
            )
        return overlay(settings, {key: value})
    if owner == "rules":
        return overlay(settings, {"rules": {inner: value}})
    if owner not in ("left", "right"):
        raise unknown("grid key", key, [f"{start}.{inner}" for start in ("left", "right", "rules")])
    if settings.get("fork") and owner not in settings:  # or a new player would take its place
        raise UserError(
            f"{key} needs its player to be named in a fork. Give --{owner} the kind that the "
            f"parent has, as in --{owner} ppo, and that player goes on."
        )
    spec = Spec.parse(settings.get(owner, TrainConfig.model_fields[owner].default))
    return settings | {owner: spec.with_options(**{inner: value})}
