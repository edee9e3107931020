from typing import Annotated

import typer

from ..arena.settings import PlaySettings
from .options import with_settings


@with_settings(PlaySettings)
def command(
    opponent: Annotated[
        str, typer.Argument(help="easy, medium, hard or any player; human for two people")
    ] = "medium",
    *,
    settings: PlaySettings,
) -> None:
    """Play a game to 11 yourself, on W and S or the arrow keys."""
    from ..engine.matches import contestants
    from ..players.scripted import LEVELS
    from ..viewer.live import matchup_of
    from ..viewer.window import Source, Window

    seed, points = settings.seed, settings.points

    def against(spec: str) -> Source:
        pair = "human", spec
        (left, right), rules = contestants(pair, settings.rules, seed, settings.code, humans=True)
        names = ("W/S", "arrows") if right.kind == "human" else ("you", right.label)
        matchup = matchup_of(left, right, rules, f"first to {points}")._replace(names=names)
        return lambda: matchup

    levels = {name: against(name) for name in LEVELS} if opponent.lower() in LEVELS else None
    window = Window(against(opponent), settings.fps, seed, points, levels, settings.fullscreen)
    window.run()
    (first, second), score = window.show.matchup.names, window.show.score
    print(f"{first} {score[0]} : {score[1]} {second}")
