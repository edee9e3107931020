import inspect
from collections.abc import Iterable
from typing import Annotated

import typer

from ..utils.errors import unknown
from ..utils.settings import plain_name
from .options import Json, console, print_json


def _entries() -> dict[str, dict]:
    from ..players.store.registry import PLAYERS, player_class
    from ..players.store.specs import SpecOptions
    from ..training.schemes.sampling import LeagueSettings

    entries = {name: _entry(player_class(name), PLAYERS[name][2:]) for name in PLAYERS}
    others = {
        "champion": ("A strong saved player that ships with pongbox.", ()),
        "master": ("A stronger one with foresight, trained by self-play alone.", ()),
        "self": ("As --right: the left learner plays both sides.", ()),
        "league": (
            "As --right: the left learner meets its own past, and any --rival.",
            LeagueSettings.describe(),
        ),
        "saves/RUN": ("A saved player. Its own settings may follow too.", SpecOptions.describe()),
    }
    return entries | {name: _plain(*entry) for name, entry in others.items()}


def _plain(about: str, rows: Iterable[tuple[str, str, str]]) -> dict:
    settings = {name: {"default": default, "meaning": meaning} for name, default, meaning in rows}
    return {"about": about, "also": [], "settings": settings}


def _entry(cls: type | None, others: Iterable[str] = ()) -> dict:
    assert cls is not None
    entry = _plain((inspect.getdoc(cls) or "").partition("\n")[0], cls.Settings.describe())
    return entry | {"also": [other.replace("_", "-") for other in others]}


def command(
    name: Annotated[str | None, typer.Argument(help="explain one player's settings")] = None,
    json: Json = False,
) -> None:
    """List the players, with their settings and defaults."""
    from rich.padding import Padding
    from rich.table import Table

    from ..players.store.loading import new_player_class
    from ..players.store.specs import Spec

    entries, out = _entries(), console()
    if name and (cls := new_player_class(Spec.parse(name))):
        entries = {cls.name(): entries.get(cls.name()) or _entry(cls)}
    elif name:
        if plain_name(name) not in entries:
            raise unknown("player", name, entries)
        entries = {name: entries[plain_name(name)]}
    if json:
        print_json(entries)
        return
    for title, entry in entries.items():
        also = f" (also {', '.join(entry['also'])})" if entry["also"] else ""
        out.print(title + also, style="bold")
        out.print(f"  {entry['about']}")
        if name:
            table = Table("setting", "default", "meaning", box=None)
            for key, about in entry["settings"].items():
                table.add_row(key, about["default"], about["meaning"])
            out.print(table)
        elif entry["settings"]:
            pairs = ", ".join(
                f"{key}={about['default']}" for key, about in entry["settings"].items()
            )
            out.print(Padding(pairs, (0, 0, 0, 2), expand=False), style="dim", width=100)
    if not name:
        out.print("\n`pongbox players NAME` explains each setting.")
