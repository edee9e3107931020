"""Specs that stand for more than one player: a run's own pair, its learners, or its epochs."""

from pathlib import Path

from ...utils.storage.run_folder import RunFolder, rivals_in, spread
from .player_spec import new_player_class
from .registry import PACKAGED
from .saved_files import is_epoch, saved_file
from .specs import Spec


def is_saved_folder(spec: Spec) -> bool:
    is_named = spec.name in PACKAGED or new_player_class(spec)
    return not is_named and Path(spec.head).expanduser().is_dir()


def with_opponent(spec: Spec, opponent: str | None) -> list[Spec]:
    """Return a spec and its opponent.

    By default a saved player meets the one that it trained with, and any other meets tracker.

    For a league's rival, that is the left learner. A run's own pair stand as they did in training.
    """
    if opponent is not None or not is_saved_folder(spec):
        return [spec, Spec.parse(opponent or "tracker")]
    shared = {key: value for key, value in spec.options.items() if key in ("epoch", "code")}
    which = Spec(spec.head, {k: v for k, v in spec.options.items() if k in ("side", "name")})
    side = "right" if saved_file(which, which.split()[0]).stem == "left" else "left"
    other = Spec(spec.head, shared | {"side": side}, spec.code)
    return [other, spec] if side == "left" and not which.options else [spec, other]


def learners_of(spec: Spec) -> list[Spec]:
    """Return each learner of a league with rivals, unless the spec chooses one."""
    options = {k: v for k, v in spec.options.items() if (k, str(v).lower()) != ("name", "all")}
    if not is_saved_folder(spec) or options.keys() & {"side", "name"}:
        return [spec]
    if not is_epoch(folder := Path(spec.head).expanduser()):
        run = RunFolder.open(folder)
        folder = run.epoch(run.epochs()[-1])
    if not (rivals := rivals_in(folder)):
        return [Spec(spec.head, options, spec.code)]
    return [Spec(spec.head, {"name": name} | options, spec.code) for name in ("left", *rivals)]


def epochs_of(spec: Spec, most: int | None = None) -> list[Spec]:
    """Return a run's player at each of its saved epochs, or at `most` evenly spaced ones."""
    epochs = RunFolder.open(spec.head).epochs()
    chosen = spread(epochs, most) if most else epochs
    return [spec.with_options(epoch=epoch) for epoch in chosen]
