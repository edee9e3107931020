"""The one description of a run, and how two runs differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...players.store.player_spec import PlayerSpec
from ...pong_env.rules import SIDES, Rules
from ...utils.settings import as_text, flattened
from ...utils.storage.saved_parts import same
from ..config import (
    EXPERIMENT,
    LIMITS,
    ORIGIN,
    PLACEMENT,
    PLAYERS,
    RECORD_KEEPING,
    TrainConfig,
    players_in,
)
from ..run_files.checkpoint import Checkpoint
from ..schemes.sampling import LeagueSettings
from .games import Games

Table = dict[str, Any]  # a run's spec as plain data, which is what config.toml holds
_NO_DIFFERENCE = ("label", "code")  # these options of a player change nothing that it does


@dataclass(frozen=True)
class RunSpec:
    """All that a run will do, with every default filled in. Nothing has been built or written."""

    config: TrainConfig  # its seed, sizes, limits and saves, and where it runs
    rules: Rules
    scheme: str  # pair, self or league
    players: Mapping[str, PlayerSpec]  # left, then right or any rivals, by name
    games: list[Games]  # those of each host, with the left player's first
    league: LeagueSettings | None = None
    guests: list[Table] = field(default_factory=list)  # the players that were given for its pool
    new_pool: list[PlayerSpec] | None = None  # the guests to build, unless a saved pool goes on
    parent: Checkpoint | None = None  # the epoch from which it goes on
    changes: Mapping[str, str] = field(default_factory=dict)  # from that epoch's run

    @property
    def keeps_games(self) -> bool:
        """Whether its parent's points in progress go on too."""
        return bool(self.parent and not self.changes)

    def all_players(self) -> list[PlayerSpec]:
        """Return every player that it builds, teachers and guests included."""
        direct = *self.players.values(), *(self.new_pool or ())
        return [one for player in direct for one in player.with_others()]

    def as_table(self) -> Table:
        tables = {name: player.as_table() for name, player in self.players.items()}
        settings = self.config.model_dump(exclude={*ORIGIN, *PLAYERS, "rules", "code", "quiet"})
        return run_table(
            settings, self.rules, self.scheme, dict(self.league or {}), tables, self.guests
        )


def run_table(
    settings: Table, rules: Rules, scheme: str, league: Table, players: Table, guests: list[Table]
) -> Table:
    """Lay a run's parts out as config.toml has them. `players` has a table for each name."""
    rivals = [table | {"name": name} for name, table in players.items() if name not in SIDES]
    sides = {"left": players["left"], "right": players.get("right", {"player": scheme} | league)}
    lists = {"pool": guests} | ({"rival": rivals} if rivals else {})
    return settings | sides | lists | {"rules": rules.model_dump()}


def deciding_settings(table: Table) -> dict[str, str]:
    """Return all that decides a run but its seed and limits, with keys such as `rival.0.lr`."""
    lists = {key: dict(enumerate(table.get(key, []))) for key in ("pool", "rival")}
    others = {"seed", *LIMITS, *RECORD_KEEPING, *PLACEMENT}
    flat = flattened({key: one for key, one in (table | lists).items() if key not in others})
    return {k: as_text(v) for k, v in flat.items() if k.rpartition(".")[2] not in _NO_DIFFERENCE}


def diff(before: Table, after: Table) -> dict[str, str]:
    """Return what decides the second run's course and is not as in the first, as `left.lr` is.

    A player that has been replaced is one difference. Limits, saving and placement are none.
    """
    changes = _changed(before, after, EXPERIMENT, "")
    changes |= _changed(before["rules"], after["rules"], after["rules"], "rules.")
    then, now = players_in(before), players_in(after)
    for name in then | now:
        old, new = then.get(name, {}), now.get(name, {})
        if old.get("player") == new.get("player"):
            changes |= _changed(old, new, (new | old).keys() - _NO_DIFFERENCE, f"{name}.")
        else:
            changes[name if name in then else f"rival {name}"] = new.get("player", "none")
    if before["pool"] != after["pool"]:
        changes["pool"] = ", ".join(guest["player"] for guest in after["pool"]) or "none"
    return changes


def _changed(before: Table, after: Table, keys: Any, prefix: str) -> dict[str, str]:
    """A setting that has been given a value comes before one that has lost its own."""
    changed = [
        key for key in after | before if key in keys and not same(before.get(key), after.get(key))
    ]
    changed.sort(key=lambda key: after.get(key) is None)
    return {prefix + key: as_text(after.get(key)) for key in changed}
