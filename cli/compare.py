from typing import Annotated

import typer

from ..arena.settings import CompareSettings
from .options import Json, print_result, say, with_settings


@with_settings(CompareSettings)
def command(
    learners: Annotated[list[str], typer.Argument(help="two or more learners, as specs")],
    json: Json = False,
    *,
    settings: CompareSettings,
) -> None:
    """Tune learners equally, and compare them on fresh seeds. The same command resumes it.

    \b
    Example:
      pongbox compare ac ppo es --seconds 5 --trials 8 --seeds 5
    """
    from ..arena.studies.compare import compare

    result = compare(learners, **dict(settings))
    say(f"Wrote {result.page}, and tables and figures for a paper in {result.path}")
    print_result(result, json)
