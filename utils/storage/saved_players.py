"""Who sits where in a saved epoch, read from the files' headers alone."""

import contextlib
import json
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ..aids import Aids, aids_in_save
from ..errors import UserError, reading
from ..files.toml_file import read_toml
from .run_folder import RunFolder, player_file, rivals_in
from .tensor_file import read_tree

SIDES = ("left", "right")


class SavedPlayer(NamedTuple):
    """One saved player."""

    file: Path
    kind: str  # a built-in player's name, or a user's class
    label: str
    learns: bool
    strength: float | None
    header: dict[str, Any]
    is_main: bool = False  # whether it is the player that its run's name stands for

    @property
    def name(self) -> str:
        """Its side, or its name as a league's rival."""
        return self.file.stem

    @property
    def aids(self) -> Aids:
        return aids_in_save(self.header)

    def spec_in(self, folder: str | Path) -> str:
        """Return the spec that names this player in its run's or its epoch's `folder`."""
        key = "side" if self.name in SIDES else "name"
        return str(folder) if self.is_main else f"{folder}:{key}={self.name}"


def read_header(file: Path, frozen: bool = False) -> SavedPlayer:
    header = read_tree(file, "player", tensors=False)
    with reading(file):
        kind, state = str(header["player"]).rpartition(":")[2], header["state"]
        # Only a learner counts its epochs. A state that is too large for the header is a learner's.
        learns = not frozen and ("epochs" in state or "$json" in state)
        strength = header.get("strength")
        label = saved_label(header) or "+".join([kind, *aids_in_save(header)])
        return SavedPlayer(file, kind, label, learns, strength and float(strength), header)


def saved_label(header: dict[str, Any]) -> str | None:
    """Return what the user called a saved player, if that is more than its kind."""
    label = header.get("label") or header.get("name")
    return str(label) if label not in (None, header["player"]) else None


def stored_config(run: RunFolder) -> dict[str, Any]:
    """Return a run's config.toml, or nothing if it cannot be read."""
    with contextlib.suppress(UserError):
        return read_toml(run.config)
    return {}


def study_scores(run: RunFolder) -> dict[str, Any]:
    """Return what a study last found for a run, if any did: its `setting`, `score` and more."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        found = json.loads(run.scores.read_bytes())
        return {"score": None} | (found if "score" in found else found | _older_score(run, found))
    if (run.path.parent / "sweep.toml").exists():  # the run has not been scored yet
        return {"setting": run.name.rpartition(",seed=")[0].replace(",", ", "), "score": None}
    return {}


def _older_score(run: RunFolder, found: dict[str, Any]) -> dict[str, Any]:
    """An older file has only win rates. A comparison's include yardsticks that did not count."""
    rates = next(iter([*found["outcomes"].values()][-1]["rates"].values()), {})
    first, is_compared = next(iter(rates), None), (run.path.parent / "protocol.txt").exists()
    if is_compared and stored_config(run)["right"]["player"] not in ("self", "league") and first:
        rates = {first: rates[first]}
    return {"score": fmean(rates.values() or [0]), "against": [*rates]}


def saved_players_in(epoch: Path, config: dict[str, Any] | None = None) -> list[SavedPlayer]:
    """Return an epoch's players, left first. In self-play and leagues the right file is a copy."""
    config = stored_config(RunFolder(epoch.parent)) if config is None else config
    names = SIDES[:1] if _table(config, "right").get("player") in ("self", "league") else SIDES
    files = [player_file(epoch, name) for name in (*names, *rivals_in(epoch))]
    seats = [
        read_header(file, _table(config, file.stem).get("frozen") is True)
        for file in [file for file in files if file.exists()] or files
    ]
    main = next((seat for seat in seats if seat.learns), seats[0])
    return [seat._replace(is_main=seat is main) for seat in seats]


def main_player(epoch: Path) -> str:
    """Return whom a run's name stands for: its first learner, or else its first player.

    A lost or damaged file is an error only if its player might be that one.
    """
    config, is_whole = (
        stored_config(RunFolder(epoch.parent)),
        (epoch / "trainer.safetensors").exists(),
    )
    names = [side for side in SIDES if is_whole or player_file(epoch, side).exists()]
    for name in (*names, *rivals_in(epoch)):
        if read_header(player_file(epoch, name), _table(config, name).get("frozen") is True).learns:
            return name
    return [*names, "left"][0]


def _table(config: dict[str, Any], name: str) -> dict[str, Any]:
    return table if isinstance(table := config.get(name), dict) else {}
