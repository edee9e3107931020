"""Specs that stand for more than one player: a run's own pair, or its epochs."""

from pathlib import Path

from ...utils.run_folder import RunFolder, spread
from .loading import new_player_class
from .specs import Spec


def is_saved_folder(spec: Spec) -> bool:
    return not new_player_class(spec) and Path(spec.head).expanduser().is_dir()


def with_opponent(spec: Spec, opponent: str | None) -> list[Spec]:
    """Without an opponent, a saved player meets the one it trained with, and any other tracker."""
    if opponent is not None or not is_saved_folder(spec):
        return [spec, Spec.parse(opponent or "tracker")]
    shared = {key: value for key, value in spec.options.items() if key in ("epoch", "code")}
    other = "left" if spec.split()[0].side == "right" else "right"
    return [spec, Spec(spec.head, shared | {"side": other})]


def epochs_of(spec: Spec, most: int | None = None) -> list[Spec]:
    """A run's player at each of its saved epochs, or at `most` evenly spaced ones."""
    epochs = RunFolder.open(spec.head).epochs()
    chosen = spread(epochs, most) if most else epochs
    return [Spec(spec.head, spec.options | {"epoch": epoch}) for epoch in chosen]
