import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..utils.files.text_tables import TextTable
from ..utils.settings import as_text, plain_name
from .options import Json, console, print_json, print_tables

if TYPE_CHECKING:
    from ..players.store.specs import Spec


# The settings that matter most, in any player that has them.
MAIN = ("teacher", "depth", "obs", "frameskip", "lr", "hidden", "population", "sigma", "gamma")


def _entries() -> dict[str, dict]:
    from ..players.store.registry import PLAYERS, player_class
    from ..players.store.specs import SpecOptions
    from ..training.schemes.sampling import LeagueSettings

    entries = {name: _entry(player_class(name), PLAYERS[name][2:]) for name in PLAYERS}
    others = {
        "champion": ("A strong saved player that ships with pongbox.", ()),
        "master": ("A stronger one with foresight, trained by self-play alone.", ()),
        "grandmaster": ("The strongest: a saved zero, which searches with the rules.", ()),
        "self": ("As --right: the left learner plays both sides.", ()),
        "league": (
            "As --right: the left learner meets its own past, and any --rival.",
            LeagueSettings.describe(),
        ),
        "saves/RUN": ("A saved player. Its own settings may follow too.", SpecOptions.describe()),
    }
    return entries | {name: _plain(*entry) for name, entry in others.items()}


def _variant_entry(name: str) -> dict[str, dict]:
    """Describe the variant that `variant=NAME` gives, with its own rules."""
    from ..pong_env.rules import Rules, kind_of_rules

    kind = kind_of_rules(name)
    rows = (row for row in kind.describe() if row[0] not in (*Rules.model_fields, "swap_sides"))
    return {f"variant={name}": _plain((inspect.getdoc(kind) or "").partition("\n")[0], rows)}


def _plain(about: str, rows: Iterable[tuple[str, str, str]]) -> dict:
    rows = sorted(rows, key=lambda row: MAIN.index(row[0]) if row[0] in MAIN else len(MAIN))
    settings = {name: {"default": default, "meaning": meaning} for name, default, meaning in rows}
    return {"about": about, "also": [], "settings": settings}


def _entry(cls: type | None, others: Iterable[str] = ()) -> dict:
    assert cls is not None
    entry = _plain((inspect.getdoc(cls) or "").partition("\n")[0], cls.Settings.describe())
    return entry | {"also": [other.replace("_", "-") for other in others]}


def _saved_entries(spec: "Spec") -> dict[str, dict]:
    """Describe a run's players, or one saved player, with the settings that each really has."""
    from ..players.store.registry import player_class
    from ..players.store.saved_files import saved_file
    from ..utils.storage.saved_players import read_header, saved_players_in

    options, entries = spec.split()[0], {}
    file = saved_file(spec, options)
    is_one = Path(spec.head).expanduser().is_file() or options.model_fields_set & {"side", "name"}
    for seat in [read_header(file)] if is_one else saved_players_in(file.parent):
        cls = player_class(seat.kind)
        known = {row[0]: row[1:] for row in cls.Settings.describe()} if cls else {}
        values = {name: as_text(value) for name, value in seat.header["settings"].items()}
        learns = "learns" if seat.learns else "does not learn"
        about = f"{seat.label} at epoch {seat.header['epoch']}. It {learns}."
        entry = _plain(about, ((name, *known.get(name, ("", ""))) for name in values))
        for name, setting in entry["settings"].items():
            setting["value"] = values[name]
        entries[str(spec) if is_one else seat.spec_in(spec.head)] = entry
    return entries


def _explain(entry: dict) -> None:
    settings = entry["settings"]
    columns = list(next(iter(settings.values()), {}))
    columns.sort(key=["value", "default", "meaning"].index)
    rows = {name: [name, *(about[key] for key in columns)] for name, about in settings.items()}
    main = [rows.pop(name) for name in MAIN if name in rows]
    parts = (("Start with these:", main), ("The rest:" if main else "", list(rows.values())))
    print_tables(TextTable(title, ["setting", *columns], part) for title, part in parts if part)


def command(
    name: Annotated[
        str | None, typer.Argument(help="a player, a run or variant=NAME, to explain its settings")
    ] = None,
    json: Json = False,
) -> None:
    """List the players, or explain the settings of one."""
    from ..players.store.player_spec import new_player_class
    from ..players.store.specs import Spec
    from ..pong_env.rules import VARIANTS

    entries, out, spec = _entries(), console(), Spec.parse(name or "all")
    if name and (name.startswith("variant=") or plain_name(name) in VARIANTS):
        entries = _variant_entry(name.removeprefix("variant="))
    elif name and (cls := new_player_class(spec)):
        entries = {cls.name(): entries.get(cls.name()) or _entry(cls)}
    elif name and plain_name(name) in entries:
        entries = {name: entries[plain_name(name)]}
    elif name:
        entries = _saved_entries(spec)
    if json:
        print_json(entries)
        return
    for title, entry in entries.items():
        also = f" (also {', '.join(entry['also'])})" if entry["also"] else ""
        out.print(title + also, style="bold")
        out.print(f"  {entry['about']}")
        main = [f"{k}={one['default']}" for k, one in entry["settings"].items() if k in MAIN]
        if name:
            _explain(entry)
        elif len(main) > 1:
            out.print(f"  {', '.join(main)}", style="dim")
    if not name:
        out.print("\nSettings follow a name, as in ac:frameskip=2,lr=3e-3.")
        out.print("`pongbox players NAME` explains all of a player's settings.")
        out.print(f"Variants of the game, for --rules variant=NAME: {', '.join(VARIANTS)}.")
