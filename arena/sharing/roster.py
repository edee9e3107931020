"""Who is on a shared page: the players named, each run's players, and the scripted ones."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...players.core.player import Player
from ...players.store.player_spec import PlayerLike
from ...players.store.run_specs import is_saved_folder, with_opponent
from ...players.store.saved_files import is_epoch, saved_file
from ...players.store.specs import Spec
from ...training.curves.curves import series_of
from ...training.run_files.saved_run import SavedRun
from ...utils.storage.run_folder import RunFolder, spread
from ...utils.storage.saved_players import SavedPlayer, saved_players_in

SCRIPTED = ("easy", "medium", "hard", "random", "tracker", "predictor")
Curves = dict[str, list[list[float]]]  # by title: each point's epoch and win rate


@dataclass
class Guest:
    """One player of the page."""

    latest: PlayerLike
    opponent: PlayerLike = "predictor"  # whom it meets in half of its recorded points
    earlier: list[Spec] = field(default_factory=list)  # the same player at earlier epochs
    curves: Curves = field(default_factory=dict)
    is_reviewed: bool = True
    is_scripted: bool = False  # whether it is one of those that every page has


def guests_of(given: PlayerLike, most_epochs: int) -> list[Guest]:
    """A run stands for all its players, with the learners first, unless the spec chooses one."""
    if isinstance(given, Player) or callable(given):
        return [Guest(given)]
    spec = Spec.parse(given)
    if not is_saved_folder(spec):
        return [Guest(spec)]
    if str(spec.options.get("epoch")).lower() == "all":
        options = {key: value for key, value in spec.options.items() if key != "epoch"}
        spec = Spec(spec.head, options, spec.code)
    file = saved_file(spec, spec.split()[0])
    seats = sorted(saved_players_in(file.parent), key=lambda seat: not seat.learns)
    if spec.options.keys() & {"side", "name"}:
        seat = next((seat for seat in seats if seat.file == file), seats[0])
        return [_seated(spec, seat, most_epochs)]
    # Further options, such as a label or a handicap, are for the first learner.
    shared = {key: value for key, value in spec.options.items() if key in ("epoch", "code")}
    specs = [spec, *[Spec(spec.head, shared, spec.code)] * (len(seats) - 1)]
    guests = [
        _seated(one.with_options(name=seat.name), seat, most_epochs)
        for one, seat in zip(specs, seats, strict=True)
    ]
    for guest, seat in zip(guests[1:], seats[1:], strict=True):
        guest.is_reviewed = seat.learns
    return guests


def _seated(spec: Spec, seat: SavedPlayer, most_epochs: int) -> Guest:
    guest, folder = Guest(spec, with_opponent(spec, None)[1]), Path(spec.head).expanduser()
    if not seat.learns or "epoch" in spec.options or is_epoch(folder):
        return guest
    run = RunFolder.open(folder)
    epochs = spread(run.epochs(), most_epochs) if most_epochs > 1 else run.epochs()[-1:]
    *guest.earlier, guest.latest = (spec.with_options(epoch=epoch) for epoch in epochs)
    guest.curves = _curves(SavedRun(run.path, last_epoch=epochs[-1]), seat.name)
    return guest


def _curves(run: SavedRun, name: str) -> Curves:
    """Return a learner's curves by epoch. Against itself it always wins half, which is left out."""
    titles = {"strength": "won against four scripted players"}
    if run.settings.get("right.player") not in ("self", "league"):
        titles["win_rate"] = "won in training"
    return {
        title: np.transpose(series).round(4).tolist()
        for column, title in titles.items()
        if (series := series_of(run, "epoch", f"{name}_{column}"))
    }
