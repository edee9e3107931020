from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..arena.settings import TournamentSettings
from ..utils.atomic import check_output
from .options import Json, console, given, print_json, say, with_flags

if TYPE_CHECKING:
    from ..arena.tournaments import Tournament


@with_flags(TournamentSettings)
def command(
    specs: Annotated[list[str], typer.Argument(help="players; one run alone is all its epochs")],
    csv: Annotated[Path | None, typer.Option(help="write every pair's result here")] = None,
    heatmap: Annotated[Path | None, typer.Option(help="draw the table: .png, .svg or .pdf")] = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Play a round robin, and rate the players."""
    settings = TournamentSettings.parse(given(flags), "tournament")
    if csv:
        check_output(csv)
    if heatmap:
        check_output(heatmap, ".png", ".svg", ".pdf")
    from ..arena.tournaments import tournament

    result = tournament(specs, **dict(settings))
    say(f"Rules: {result.rules}")
    if csv:
        result.write_csv(csv)
    if heatmap:
        from ..arena.figures import heat_map, save_figure

        save_figure(heat_map(result.names, result.win_rates), heatmap)
    if json:
        print_json(result.as_json())
    else:
        _print_tables(result)


def _print_tables(result: "Tournament") -> None:
    from rich.table import Column, Table

    def numbers(*headers: object) -> list[Column]:
        return [Column(str(header), justify="right", no_wrap=True) for header in headers]

    out, averages = console(), result.nash_averages
    names = sorted(result.names, key=lambda name: -result.ratings[name])
    player = Column("player", overflow="fold")
    ranking = Table("#", player, *numbers("Elo", "Nash weight", "Nash average"), box=None)
    for rank, name in enumerate(names, 1):
        figures = f"{result.ratings[name]:.0f}", f"{result.nash_weights[name]:.2f}"
        ranking.add_row(str(rank), name, *figures, f"{round(averages[name], 3) + 0.0:+.3f}")
    out.print(ranking)
    out.print(f"\nCycling, the share of the results that no ranking explains: {result.cycling:.0%}")

    out.print(f"\nThe row's win rate in %, with its 95% interval, over {result.points:,} points:")
    cells = {
        (row["player"], row["opponent"]): "{:.1f} [{:.0f}, {:.0f}]".format(
            *(100 * row[key] for key in ("win_rate", "low", "high"))
        )
        for row in result.pairs()
    }
    across = max((out.width - 6) // 18, 1)
    for start in range(0, len(names), across):
        opponents = names[start : start + across]
        cross = Table("#", *numbers(*range(start + 1, start + 1 + len(opponents))), box=None)
        for rank, name in enumerate(names, 1):
            cross.add_row(str(rank), *(cells.get((name, other), "·") for other in opponents))
        out.print(cross)
