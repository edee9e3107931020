from typing import Any

from ..arena.settings import TuneSettings
from .options import Json, given, print_json, print_tables, say, with_flags


@with_flags(TuneSettings)
def command(json: Json = False, **flags: Any) -> None:
    """Search a learner's settings. Run the same command again to resume it.

    \b
    Example:
      pongbox tune --left ppo --frames 5e6 --trials 20
    """
    settings = TuneSettings.parse(given(flags), "tune")
    from ..arena.studies.tune import tune

    result = tune(**dict(settings))
    say(f"Wrote {result.figure}, trials.csv and summary.md")
    if json:
        print_json(result.as_json())
    else:
        print_tables(result.tables())
