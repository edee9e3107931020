from typing import Annotated, Any

import typer

from ..arena.settings import ScoringSettings
from ..training.config import TrainConfig
from .options import Json, given, print_json, print_tables, say, with_flags
from .train import Config

Axes = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=A,B,…",
        help="values to try, such as left=ac,ppo or left.lr=1e-3,3e-3 or rules.hit_reward=0,1",
    ),
]
Seeds = Annotated[str | None, typer.Option(metavar="N", help="how many (default: 3), or a list")]


@with_flags(ScoringSettings, TrainConfig, skip=("resume", "watch", "quiet", "processor_time"))
def command(
    grid: Axes = None,
    seeds: Seeds = None,
    y: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="a metric to plot and compare (default: the score)"),
    ] = None,
    config: Config = None,
    json: Json = False,
    **flags: Any,
) -> None:
    """Train a grid of settings and seeds. Run the same command again to resume it."""
    from ..arena.studies.sweep import sweep

    result = sweep(config=config, **given({"grid": grid, "seeds": seeds, "y": y} | flags))
    if json:
        print_json(result.as_json())
    else:
        print_tables(result.tables())
        say(f"Wrote {result.csv}, {result.figure}, and tables and figures for a paper beside them")
    if result.failures:
        runs = sum(len(group.seeds) for group in result.groups)
        say(f"{len(result.failures)} of {runs} runs failed or diverged.")
        raise typer.Exit(1)
