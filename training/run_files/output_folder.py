"""Which folder a run is written to, and what its config.toml says there."""

import contextlib
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from ...players.store.registry import player_class
from ...pong_env.rules import RULES_VERSION
from ...utils.errors import DamagedFile
from ...utils.notes import note
from ...utils.storage.run_folder import RunFolder, epoch_number
from ...utils.storage.saved_players import stored_config
from ..config import CONFIG_FORMAT, players_in
from ..planning.run_spec import RunSpec
from .checkpoint import Checkpoint


@contextlib.contextmanager
def claim_folder(spec: RunSpec, name: str, reuse: bool = False) -> Iterator[RunFolder]:
    """Claim the run's own folder if its newest whole epoch is resumed, and otherwise a new one.

    A new one is `out`, or else has the `name`. With `reuse`, `out` may be the folder of a run that
    has no saved epoch.
    """
    out, name = spec.config.out, re.sub(r"[^\w-]", "_", name)
    if spec.config.resume and spec.parent and (epoch := epoch_number(spec.parent.path)) is not None:
        home = RunFolder(spec.parent.path.parent)
        elsewhere = out is not None and out.resolve() != home.path.resolve()
        if not elsewhere and (home.config.exists() or home.metrics.exists()):
            if spec.config.resume != spec.parent.path or not _has_later_epochs(home, epoch):
                with home.locked():
                    if not _has_later_epochs(home, epoch):
                        _set_aside(home, [number for number in home.epochs() if number > epoch])
                        yield home
                        return
            note(f"'{home.path}' has later epochs, so this is a new run folder.")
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
        Checkpoint.read(run.epoch(epoch))
    except DamagedFile:
        return False
    return True


def _set_aside(run: RunFolder, damaged: list[int]) -> None:
    """Rename damaged epochs, since only a whole save may be named epoch_*. Nothing is deleted."""
    for epoch in damaged:
        path = run.epoch(epoch)
        taken = len(list(run.path.glob(f"damaged_{path.name}*")))
        path.rename(path.with_name(f"damaged_{path.name}" + (f"_{taken}" if taken else "")))


def config_to_write(spec: RunSpec, folder: RunFolder) -> dict[str, Any]:
    """Return a run's config.toml, which repeats the run.

    After a resume it goes on naming the players and parent that the run began with.
    """
    about = {"version": version("pongbox"), "format": CONFIG_FORMAT, "rules_version": RULES_VERSION}
    table = spec.as_table()
    if not spec.parent:
        return about | table
    epoch = str(spec.parent.path.resolve())
    origin = {
        "fork": epoch if spec.changes else None,
        "parent": {"epoch": epoch, "changed": spec.changes},
    }
    if spec.config.resume:
        began = stored_config(RunFolder(spec.parent.path.parent))
        origin["fork"] = began.get("fork")
        if spec.parent.path.parent == folder.path:
            origin["parent"] = began.get("parent")
        for name, now in players_in(table).items():
            then = one if isinstance(one := players_in(began).get(name), dict) else {}
            kept = [
                "weights_only",
                "code",
                *["player"] * (not player_class(str(then.get("player")))),
            ]
            now |= {key: then[key] for key in kept if key in then}
    return about | table | origin
