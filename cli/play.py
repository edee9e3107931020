from typing import Annotated, Any

import typer

from ..arena.settings import PlaySettings
from .options import given, with_flags


@with_flags(PlaySettings)
def command(
    opponent: Annotated[str, typer.Argument(help="any player; human for two people")] = "champion",
    **flags: Any,
) -> None:
    """Play a game to 11 yourself, on W and S or the arrow keys."""
    s = PlaySettings.parse(given(flags), "play")
    from ..engine.matches import contestants
    from ..viewer.live import matchup_of
    from ..viewer.window import Window

    (left, right), rules = contestants(["human", opponent], s.rules, s.seed, s.code, humans=True)
    two = right.label == "human"
    matchup = matchup_of(
        left, right, rules, f"first to {s.points}" + ("" if two else " · W/S or arrows")
    )
    matchup = matchup._replace(names=("W/S", "arrows") if two else ("you", right.label))
    window = Window(lambda: matchup, s.fps, s.seed, s.points)
    window.run()
    (first, second), score = matchup.names, window.show.score
    print(f"{first} {score[0]} : {score[1]} {second}")
