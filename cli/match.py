from typing import Annotated

import typer

from ..arena.settings import MatchSettings
from ..utils.aids import CAVEAT, NO_INPUTS
from .options import Json, print_json, say, with_settings


def _title(spec: str, label: str) -> str:
    """Return a player's spec as it was typed, with its label if that says more."""
    if "label=" in spec.lower():
        return label
    name = label.partition(" (")[0].partition("+")[0]
    title = spec if name.lower() in spec.lower() else f"{spec} ({name})"
    return title + "".join(f" ({caveat})" for caveat in (CAVEAT, NO_INPUTS) if caveat in label)


@with_settings(MatchSettings)
def command(
    a: Annotated[str, typer.Argument(help="a player spec")],
    b: Annotated[str, typer.Argument(help="its opponent")],
    json: Json = False,
    *,
    settings: MatchSettings,
) -> None:
    """Play A against B, on both sides equally."""
    from ..engine.matches import match

    result = match(a, b, **dict(settings))
    say(f"Rules: {result.rules}")
    if json:
        print_json({"a": a, "b": b} | result.as_json())
        return
    print(*result.in_words(*map(_title, (a, b), result.labels)), sep="\n")
    print(
        f"{result.wins:,} wins, {result.losses:,} losses, {result.draws:,} draws; "
        f"{result.frames / result.points:.0f} frames per point"
    )
