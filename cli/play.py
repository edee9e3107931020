from typing import Annotated, Any

import typer

from ..arena.settings import PlaySettings
from .options import given, with_flags


@with_flags(PlaySettings)
def command(
    opponent: Annotated[
        str, typer.Argument(help="easy, medium, hard or any player; human for two people")
    ] = "medium",
    **flags: Any,
) -> None:
    """Play a game to 11 yourself, on W and S or the arrow keys."""
    s = PlaySettings.parse(given(flags), "play")
    from ..engine.matches import contestants
    from ..players.scripted import LEVELS
    from ..viewer.live import matchup_of
    from ..viewer.window import Source, Window

    def against(spec: str) -> Source:
        (left, right), rules = contestants(["human", spec], s.rules, s.seed, s.code, humans=True)
        names = ("W/S", "arrows") if right.kind == "human" else ("you", right.label)
        matchup = matchup_of(left, right, rules, f"first to {s.points}")._replace(names=names)
        return lambda: matchup

    levels = {name: against(name) for name in LEVELS} if opponent.lower() in LEVELS else None
    window = Window(against(opponent), s.fps, s.seed, s.points, levels, s.fullscreen)
    window.run()
    (first, second), score = window.show.matchup.names, window.show.score
    print(f"{first} {score[0]} : {score[1]} {second}")
