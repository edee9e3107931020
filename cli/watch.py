from pathlib import Path
from typing import Annotated, Any

import typer

from ..arena.settings import WatchSettings
from .options import given, with_flags


@with_flags(WatchSettings)
def command(
    a: Annotated[str, typer.Argument(help="the left player, or a run to follow as it trains")],
    b: Annotated[str | None, typer.Argument(help="the right player")] = None,
    **flags: Any,
) -> None:
    """Watch A against B in a window."""
    s = WatchSettings.parse(given(flags), "watch")
    from ..engine.matches import contestants
    from ..players.store.run_specs import is_saved_folder, with_opponent
    from ..players.store.specs import Spec
    from ..utils.storage.run_folder import RunFolder, epoch_number
    from ..viewer.live import following, matchup_of
    from ..viewer.window import Window

    spec = Spec.parse(a)
    whole_run = is_saved_folder(spec) and not spec.options and epoch_number(Path(a)) is None
    if b is None and whole_run:
        Window(
            following(RunFolder.open(a), s.rules, s.code), s.fps, s.seed, fullscreen=s.fullscreen
        ).run()
        return
    (left, right), rules = contestants(with_opponent(spec, b), s.rules, s.seed, s.code, humans=True)
    matchup = matchup_of(left, right, rules)
    Window(lambda: matchup, s.fps, s.seed, fullscreen=s.fullscreen).run()
