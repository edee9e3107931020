"""Who enters a tournament: specs and players, and whatever a folder holds."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...players.core.function_player import FunctionPlayer, as_player_if_function
from ...players.core.player import Player
from ...players.core.settings import PLAYER_SETTINGS
from ...players.store.loading import Entrant
from ...players.store.player_spec import PlayerLike, PlayerSpec
from ...players.store.registry import PACKAGED, player_class
from ...players.store.run_specs import epochs_of, learners_of
from ...players.store.saved_files import is_epoch, saved_file
from ...players.store.specs import Spec
from ...utils.errors import UserError
from ...utils.notes import note
from ...utils.storage.run_folder import RunFolder
from ...utils.storage.saved_players import read_header
from ...utils.user_code.files import names_code, split_reference
from .hosting import Hosted
from .scripts import scripts_in
from .submissions import Submissions

MAX_PLAYERS = 200


class Entry(NamedTuple):
    player: Spec | Player
    was_found: bool = False  # whether it was found in a folder, and not named by the user

    def hosted(
        self, name: str, code: Sequence[Any], seed: int
    ) -> tuple[Hosted, Entrant | None] | None:
        """Return the entry for a process of its own, if loading it would run a user's file.

        A plain `act` comes with a stand-in that has its settings.
        """
        if not isinstance(spec := self.player, Spec) or not all(map(_is_path, spec.code)):
            return None
        files = [Path(one).expanduser().absolute() for one in (*_files_in(spec), *spec.code)]
        named = [Path(one).expanduser().absolute() for one in code if _is_path(one)]
        if not files and not (named and _needs_code(spec)):
            return None
        for file in files:
            if not file.is_file():
                raise UserError(f"There is no file '{file}'.")
        options = {key: _absolute(key, value) for key, value in spec.options.items()}
        own = tuple(str(Path(one).absolute()) for one in spec.code)
        spec, stand_in = Spec(_absolute("player", spec.head), options, own), None
        if len(files) == 1 and _is_plain_act(spec):
            usage, settings = spec.split()
            player = FunctionPlayer(int, **settings)
            stand_in = Entrant(PlayerSpec(player, player.settings, usage))
            stand_in.kind = files[0].stem
            spec = Spec(str(files[0]))
        folder, as_act = (files or named)[0].parent, stand_in and stand_in.policy()
        return Hosted(name, spec, folder, [*map(str, named)], seed, as_act), stand_in


def _is_path(thing: Any) -> bool:
    return isinstance(thing, str | Path)


def _files_in(spec: Spec) -> Iterator[str]:
    """Yield the Python files that a spec names, itself or through a player such as its teacher."""
    for key, value in {"player": spec.head, **spec.options}.items():
        if key in PLAYER_SETTINGS and _is_path(value):
            yield from _files_in(Spec.within_spec(value))
        elif key not in ("label", "name") and _is_path(value):
            path = split_reference(str(value))[0]
            yield from [path] if path.lower().endswith(".py") else []


def _absolute(key: str, value: Any) -> Any:
    """An entry works in its own folder, so a path from the user's has to be made whole."""
    if key not in (
        "player",
        "code",
        "model",
        "transform",
        "reward",
        "init",
        "teacher",
    ) or not _is_path(value):
        return value
    is_named = player_class(str(value)) or str(value) in PACKAGED
    path = Path(split_reference(str(value))[0]).expanduser()
    return str(Path(value).expanduser().absolute()) if path.exists() and not is_named else value


def _needs_code(spec: Spec) -> bool:
    if player_class(spec.head) or spec.name in PACKAGED:
        return False
    header = read_header(saved_file(spec, spec.split()[0])).header
    return any(map(names_code, [header["player"], *header["settings"].values()]))


def _is_plain_act(spec: Spec) -> bool:
    path, chosen = split_reference(spec.head)
    if not path.lower().endswith(".py") or chosen or "class" in spec.options:
        return False
    scripts = scripts_in(Path(path).parent)
    script = scripts[Path(path).stem]
    return (
        not script.has_player_class(scripts) and "act" in {*script.defined, *script.taken}
    ) or script.is_broken_entry


class Field:
    """A tournament's entries by name, and all that is known of what is no entry or is left out."""

    def __init__(self, players: Sequence[PlayerLike], scratch: Path) -> None:
        """A .zip is unpacked in `scratch`."""
        self.entries: dict[str, Entry] = {}
        self.failed: dict[str, str] = {}
        self.parts: dict[str, str] = {}
        self.printed: dict[str, list[str]] = {}
        self._scratch = scratch
        for given in map(as_player_if_function, players):
            if isinstance(given, Player):
                self._add(given.name(), Entry(given))
            else:
                self._add_spec(Spec.parse(given), given, alone=len(players) == 1)

    def drop(self, name: str, reason: str) -> None:
        self.entries.pop(name, None)
        self.failed[name] = " ".join(reason.split())
        note(f"{name} is left out: {self.failed[name]}")

    def _add(self, name: str, entry: Entry) -> None:
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        free = (one for one in itertools.chain([name], numbered) if one not in self.entries)
        self.entries[next(free)] = entry

    def _add_spec(self, spec: Spec, given: Any, alone: bool) -> None:
        path = Path(spec.head).expanduser()
        is_folder = path.is_dir() and not player_class(spec.head) and spec.name not in PACKAGED
        is_run = is_folder and bool(RunFolder(path).epochs())
        if is_folder and not is_run and not is_epoch(path):
            self._add_folder(path, spec.options)
            return
        specs, asked = learners_of(spec) if is_folder else [spec], spec.options.get("epoch", "")
        if str(asked).lower() == "all" or (alone and is_run and not asked):
            most = None if len(specs) == 1 else MAX_PLAYERS // len(specs)
            specs = [one for learner in specs for one in epochs_of(learner, most)]
        if specs != [spec]:
            for one in specs:
                self._add(str(one), Entry(one))
        else:
            name = given if isinstance(given, str) else str(spec)
            self._add(str(spec.options.get("label", name)), Entry(spec))

    def _add_folder(self, top: Path, options: dict[str, Any]) -> None:
        found = Submissions(top, options, self._scratch)
        if not found.entries and not found.failed:
            raise UserError(f"'{top}' holds no runs, saved players or .py files.")
        for name, spec in found.entries.items():
            self._add(name, Entry(spec, was_found=True))
        for name, reason in found.failed.items():
            self.drop(name, reason)
        self.parts |= found.parts
