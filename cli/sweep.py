from typing import Annotated, Any

import typer

from ..training.config import TrainConfig, given_settings
from ..utils.errors import UserError, note
from .options import Json, console, given, print_json, say, with_flags
from .train import Config

Axes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=A,B,…",
        help="values to try, such as left=ac,ppo or left.lr=1e-3,3e-3 or rules.hit_reward=0,1",
    ),
]
Seeds = Annotated[str | None, typer.Option(metavar="N", help="how many (default: 3), or a list")]


@with_flags(TrainConfig, skip=("resume", "watch", "quiet"))
def command(
    grid: Axes = None,
    seeds: Seeds = None,
    y: Annotated[str, typer.Option(help="the metric to plot and compare")] = "win_rate",
    config: Config = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Train a grid of settings and seeds. Run the same command again to resume it."""
    from rich.table import Column, Table

    from ..arena.sweeps.grid import parse_axes, parse_seeds, table_axes
    from ..arena.sweeps.running import sweep
    from ..engine.matches import foresight_json

    settings = given_settings(config, given(flags))
    axes = table_axes(settings.pop("grid", {})) | parse_axes(grid or [])
    stored_seeds = settings.pop("seeds", 3)
    if "resume" in settings:
        raise UserError("A sweep takes no resume. Run the same command again to go on.")
    first = TrainConfig.parse(settings, "sweep").seed
    result = sweep(settings, axes, parse_seeds(seeds or stored_seeds, first), y, say)

    result.write_files()
    frames = [row["total_frames"] for row in result.summary()]
    if frames and max(frames) > 1.1 * min(frames):
        note("these settings played different numbers of frames. For equal ones, give --frames.")
    if foresight := [label for label, runs in result.groups.items() if runs[0].has_foresight]:
        note(f"with foresight, which works out inputs from the rules: {'; '.join(foresight)}.")
    if json:
        runs = [result.path / cell.name for cell in result.cells]
        files = {"sweep": result.path, "csv": result.csv, "plot": result.plot, "runs": runs}
        found = {"summary": result.summary(), "beats": result.beats(), "failed": result.failures}
        print_json(files | {"tables": result.table_files} | found | foresight_json(foresight))
    else:
        for caption, (first, *header), rows in result.tables():
            table = Table(Column(first, overflow="fold"), *header, box=None)
            for row in rows:
                table.add_row(*row)
            console().print(caption, table)
        say(f"Wrote {result.csv}, {result.plot}, and the tables as summary.csv, .md and .tex")
    if result.failures:
        say(f"{len(result.failures)} of {len(result.cells)} runs failed.")
        raise typer.Exit(1)
