from pathlib import Path
from typing import Annotated

import typer

from ..utils.shell import command_line
from .options import Json, print_json, print_tables, say


def command(
    folder: Annotated[Path, typer.Argument(help="a folder of runs, or one run")] = Path("saves"),
    json: Json = False,
) -> None:
    """List a folder's runs, best first, or give one run's details and saved epochs."""
    from ..arena.run_list import runs

    found = runs(folder)
    if json:
        print_json(found)
    elif not found:
        print(f"There are no runs in '{folder}'. `pongbox train` makes one.")
    else:
        print_tables(found.tables())
        if len(found) > 1:
            say(f"Rank them by play:  {command_line('pongbox', 'tournament', folder)}")
