from typing import Annotated, Any

import typer

from ..arena.settings import CompareSettings
from .options import Json, given, print_json, print_tables, say, with_flags


@with_flags(CompareSettings)
def command(
    learners: Annotated[list[str], typer.Argument(help="two or more learners, as specs")],
    json: Json = False,
    **flags: Any,
) -> None:
    """Tune learners equally, and compare them on fresh seeds. The same command resumes it.

    \b
    Example:
      pongbox compare ac ppo es --seconds 5 --trials 8 --seeds 5
    """
    settings = CompareSettings.parse(given(flags), "compare")
    from ..arena.studies.compare import compare

    result = compare(learners, **dict(settings))
    say(f"Wrote {result.page}, and tables and figures for a paper in {result.path}")
    if json:
        print_json(result.as_json())
    else:
        print_tables(result.tables())
