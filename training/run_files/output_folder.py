"""Which folder a run is written to, and what its config.toml says there."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ...players.store.registry import player_class
from ...utils.errors import DamagedFile, UserError
from ...utils.files.toml_file import read_toml
from ...utils.storage.run_folder import RunFolder, epoch_number
from ..planning.config_edits import players_in
from ..planning.plan import Plan
from .saving import SavedEpoch


@contextlib.contextmanager
def claim_folder(plan: Plan, reuse: bool = False) -> Iterator[RunFolder]:
    """Claim the run's own folder if its newest whole epoch is resumed, and otherwise a new one.

    With `reuse`, `out` may be the folder of a run that has no saved epoch.
    """
    out, name = plan.config.out, re.sub(r"[^\w-]", "_", "_vs_".join(plan.scheme.kinds))
    if plan.config.resume and plan.source and (epoch := epoch_number(plan.source.path)) is not None:
        home = RunFolder(plan.source.path.parent)
        elsewhere = out is not None and out.resolve() != home.path.resolve()
        if not elsewhere and (home.config.exists() or home.metrics.exists()):
            if plan.config.resume != plan.source.path or not _has_later_epochs(home, epoch):
                with home.locked():
                    if not _has_later_epochs(home, epoch):
                        _set_aside(home, [number for number in home.epochs() if number > epoch])
                        yield home
                        return
            plan.notices.append(f"'{home.path}' has later epochs, so this is a new run folder.")
    reused = reuse and out is not None and out.is_dir()
    folder = RunFolder(out) if out and reused else RunFolder.create(out, name)
    with contextlib.ExitStack() as afterwards, folder.locked():
        # The folder is removed after its lock is released, since Windows keeps a file that is in
        # use.
        afterwards.callback(folder.remove_if_unused)
        if reused and not folder.epochs():
            folder.clear()
        yield folder


def _has_later_epochs(run: RunFolder, epoch: int) -> bool:
    return any(_is_whole(run, number) for number in run.epochs() if number > epoch)


def _is_whole(run: RunFolder, epoch: int) -> bool:
    try:
        SavedEpoch.read(run.epoch(epoch))
    except DamagedFile:
        return False
    return True


def _set_aside(run: RunFolder, damaged: list[int]) -> None:
    """Rename damaged epochs, since only a whole save may be named epoch_*. Nothing is deleted."""
    for epoch in damaged:
        path = run.epoch(epoch)
        taken = len(list(run.path.glob(f"damaged_{path.name}*")))
        path.rename(path.with_name(f"damaged_{path.name}" + (f"_{taken}" if taken else "")))


def config_to_write(plan: Plan, folder: RunFolder) -> dict[str, Any]:
    """Return a run's config.toml.

    After a resume it goes on naming the players and parent that the run began with.
    """
    values = plan.as_toml()
    if plan.config.resume and plan.source:
        with contextlib.suppress(UserError):
            began = read_toml(RunFolder(plan.source.path.parent).config)
            values |= {key: began[key] for key in ("fork",) if key in began}
            for name, now in players_in(values).items():
                table = one if isinstance(one := players_in(began).get(name), dict) else {}
                origin = {k: v for k, v in table.items() if k in ("weights_only", "code")}
                if not player_class(str(table.get("player", "tracker"))):
                    origin["player"] = table["player"]
                now |= origin
            if plan.source.path.parent == folder.path:
                values["parent"] = began.get("parent")
    return values
