from ..arena.settings import TuneSettings
from .options import Json, print_result, say, with_settings


@with_settings(TuneSettings)
def command(json: Json = False, *, settings: TuneSettings) -> None:
    """Search a learner's settings. Run the same command again to resume it.

    \b
    Example:
      pongbox tune --left ppo --frames 5e6 --trials 20
    """
    from ..arena.studies.tune import tune

    result = tune(**dict(settings))
    say(f"Wrote {result.figure}, trials.csv and summary.md")
    print_result(result, json)
