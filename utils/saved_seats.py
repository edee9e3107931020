"""Who sits where in a saved epoch, read from the files' headers alone."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from .errors import UserError, reading
from .run_folder import RunFolder, player_file, rivals_in
from .shell import command_line
from .tensor_file import read_tree
from .toml_file import read_toml

SIDES = ("left", "right")


class Seat(NamedTuple):
    """One saved player."""

    file: Path
    kind: str  # a built-in player's name, or a user's class
    label: str
    learns: bool
    strength: float | None
    header: dict[str, Any]

    @property
    def name(self) -> str:
        """Its side, or its name as a league's rival."""
        return self.file.stem

    @property
    def searches(self) -> bool:
        return bool(self.header.get("searches"))

    def spec_in(self, folder: str | Path) -> str:
        """Return the spec that names this player in its run's or its epoch's `folder`."""
        choice = {"left": "", "right": ":side=right"}.get(self.name, f":name={self.name}")
        return f"{folder}{choice}"


def read_seat(file: Path, frozen: bool = False) -> Seat:
    header = read_tree(file, "player", tensors=False)
    with reading(file):
        kind, state = str(header["player"]).rpartition(":")[2], header["state"]
        # Only a learner counts its epochs. A state that is too large for the header is a learner's.
        learns = not frozen and ("epochs" in state or "$json" in state)
        strength = header.get("strength")
        aids = {
            "+foresight": header["settings"].get("foresight"),
            "+search": header.get("searches"),
        }
        label = saved_label(header) or kind + "".join(filter(aids.get, aids))
        return Seat(file, kind, label, learns, strength and float(strength), header)


def saved_label(header: dict[str, Any]) -> str | None:
    """Return what the user called a saved player, if that is more than its kind."""
    label = header.get("label") or header.get("name")
    return str(label) if label not in (None, header["player"]) else None


def stored_config(run: RunFolder) -> dict[str, Any]:
    """Return a run's config.toml, or nothing if it cannot be read."""
    with contextlib.suppress(UserError):
        return read_toml(run.config)
    return {}


def seats_in(epoch: Path, config: dict[str, Any] | None = None) -> list[Seat]:
    """Return an epoch's players, left first. In self-play and leagues the right file is a copy."""
    config = stored_config(RunFolder(epoch.parent)) if config is None else config
    sides = {side: one if isinstance(one := config.get(side), dict) else {} for side in SIDES}
    names = SIDES[:1] if sides["right"].get("player") in ("self", "league") else SIDES
    files = [player_file(epoch, name) for name in (*names, *rivals_in(epoch))]
    return [
        read_seat(file, sides.get(file.stem, {}).get("frozen") is True)
        for file in [file for file in files if file.exists()] or files
    ]


def remark_on_side(folder: str, epoch: Path) -> str | None:
    """Return a remark if a spec without a side stands for a player that is not the learner."""
    with contextlib.suppress(UserError):
        first, *others = seats_in(epoch)
        if not first.learns and (learner := next((one for one in others if one.learns), None)):
            return (
                f"'{folder}' stands for that run's left player, {first.label}, which did not "
                f"learn. Its learner, {learner.label}, is {command_line(learner.spec_in(folder))}"
            )
    return None
