from pathlib import Path
from typing import Annotated

import typer

from ..arena.settings import TournamentSettings
from ..utils.files.atomic import check_output
from .options import Json, console, print_json, print_tables, say, with_settings


@with_settings(TournamentSettings)
def command(
    specs: Annotated[
        list[str],
        typer.Argument(help="players, or folders of them; one run alone is all its epochs"),
    ],
    csv: Annotated[Path | None, typer.Option(help="write every pair's result here")] = None,
    heatmap: Annotated[Path | None, typer.Option(help="draw the table: .png, .svg or .pdf")] = None,
    json: Json = False,
    *,
    settings: TournamentSettings,
) -> None:
    """Play a round robin, and rate the players."""
    if csv:
        check_output(csv)
    if heatmap:
        check_output(heatmap, ".png", ".svg", ".pdf")
    from ..arena.competition.tournaments import tournament

    result = tournament(specs, **dict(settings))
    say(f"Rules: {result.rules}")
    if csv:
        result.write_csv(csv)
    if heatmap:
        from ..training.curves.figures import save_figure

        save_figure(result.plot(), heatmap)
    if json:
        print_json(result.as_json())
    else:
        print_tables(result.tables(across=max((console().width - 6) // 18, 1)))
        print(f"\n{result.glossary()}")
