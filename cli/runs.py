from pathlib import Path
from typing import Annotated, Any

import typer

from ..arena.settings import RankingSettings
from ..utils.shell import command_line
from .options import Json, print_json, print_tables, say, with_flags


@with_flags(RankingSettings)
def command(
    folder: Annotated[Path, typer.Argument(help="a folder of runs, or one run")] = Path("saves"),
    json: Json = False,
    **flags: Any,
) -> None:
    """List a folder's runs, best first, or give one run's details and saved epochs."""
    from ..arena.run_list import runs

    found = runs(folder, **flags)
    if json:
        print_json(found)
    elif not found:
        print(f"There are no runs in '{folder}'. `pongbox train` makes one.")
    else:
        print_tables(found.tables())
        if len(found) > 1 and found[0]["scored_by"] == "wins":
            say(f"Rank them by play:  {command_line('pongbox', 'tournament', folder)}")
