from pathlib import Path
from typing import Annotated

import typer

from ..arena.settings import WatchSettings
from .options import with_settings


@with_settings(WatchSettings)
def command(
    a: Annotated[str, typer.Argument(help="the left player, or a run to follow as it trains")],
    b: Annotated[str | None, typer.Argument(help="the right player")] = None,
    *,
    settings: WatchSettings,
) -> None:
    """Watch A against B in a window."""
    from ..engine.matches import contestants
    from ..players.store.run_specs import is_saved_folder, with_opponent
    from ..players.store.specs import Spec
    from ..utils.storage.run_folder import RunFolder, epoch_number
    from ..viewer.live import following, matchup_of
    from ..viewer.window import Window

    spec = Spec.parse(a)
    whole_run = is_saved_folder(spec) and not spec.options and epoch_number(Path(a)) is None
    if b is None and whole_run:
        source = following(RunFolder.open(a), settings.rules, settings.code)
        Window(source, settings.fps, settings.seed, fullscreen=settings.fullscreen).run()
    else:
        pair, seed = with_opponent(spec, b), settings.seed
        (left, right), rules = contestants(pair, settings.rules, seed, settings.code, humans=True)
        matchup = matchup_of(left, right, rules)
        Window(lambda: matchup, settings.fps, seed, fullscreen=settings.fullscreen).run()
