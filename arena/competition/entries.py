"""Who enters a tournament: specs and players, and whatever a folder holds."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...players.core.function_player import as_player_if_function
from ...players.core.player import Player
from ...players.store.loading import PlayerLike
from ...players.store.registry import PACKAGED, player_class
from ...players.store.run_specs import epochs_of, learners_of
from ...players.store.saved_files import is_epoch
from ...players.store.specs import Spec
from ...utils.errors import UserError, note
from ...utils.run_folder import RunFolder, epoch_number
from ...utils.saved_seats import Seat, read_seat, seats_in, stored_config
from ...utils.user_code import names_code, split_reference
from ..run_list import newest_seats

MAX_PLAYERS = 200
_NOT_ENTRIES = re.compile(r"[._].*|venv|.*\.replay\.safetensors|trainer\.safetensors")


class Entry(NamedTuple):
    player: Spec | Player
    was_found: bool = False  # whether it was found in a folder, and not named by the user

    @property
    def runs_files(self) -> bool:
        """Whether loading the entry runs a user's file."""
        if not isinstance(spec := self.player, Spec):
            return False
        words = [spec.head, *map(str, spec.options.values()), *spec.code]
        return any(map(names_code, words))


class Field:
    """A tournament's entries by name, and what went wrong with those that are left out."""

    def __init__(self, players: Sequence[PlayerLike]) -> None:
        self.entries: dict[str, Entry] = {}
        self.failed: dict[str, str] = {}
        for given in map(as_player_if_function, players):
            if isinstance(given, Player):
                self._add(given.name(), Entry(given))
            else:
                self._add_spec(Spec.parse(given), given, alone=len(players) == 1)

    def drop(self, name: str, reason: object) -> None:
        self.entries.pop(name, None)
        self.failed[name] = " ".join(str(reason).split())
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
        before = len(self.entries) + len(self.failed)
        self._search(top, top, options)
        if len(self.entries) + len(self.failed) == before:
            raise UserError(f"'{top}' holds no runs, saved players or .py files.")

    def _search(self, folder: Path, top: Path, options: dict[str, Any], depth: int = 4) -> None:
        """Enter a folder's saves and .py files. A file that a save needs is no entry itself."""
        paths = [one for one in sorted(folder.iterdir()) if not _NOT_ENTRIES.fullmatch(one.name)]
        files = [path for path in paths if path.suffix.lower() == ".py" and path.is_file()]
        needed: set[Path] = set()
        for path in (path for path in paths if path not in files):
            try:
                if path.is_dir() and not _holds_one_save(path):
                    if depth:
                        self._search(path, top, options, depth - 1)
                    continue
                seats = _seats_at(path)
            except (UserError, OSError) as error:
                self.drop(str(path), error)
                continue
            is_run = bool(RunFolder(path).epochs())
            own = [] if is_run else sorted(path.glob("*.py"))
            for seat in seats:
                needed.update(code := _code_for(seat, [*own, *files]))
                name = seat.spec_in(path) if is_run or len(seats) > 1 else str(path)
                spec = _spec_of(seat, path, options, code)
                self._add(name, Entry(spec, True))
        if folder != top and needed:
            return  # a student's other files are the helpers of their save
        imported = " ".join(
            re.findall(r"^\s*(?:from|import)\s+(\w+)", "\n".join(map(_text, files)), re.M)
        )
        for file in files:
            if file not in needed and file.stem not in imported.split():
                self._add(str(file), Entry(Spec(str(file)), True))


def _text(file: Path) -> str:
    return file.read_text("utf-8", errors="replace")


def _holds_one_save(folder: Path) -> bool:
    return bool(RunFolder(folder).epochs()) or is_epoch(folder)


def _seats_at(path: Path) -> list[Seat]:
    """Return the learners in a run, an epoch or a file, or else its first player."""
    if path.is_file():
        if path.suffix.lower() in (".pt2", ".onnx", ".pt", ".pth", ".zip", ".safetensors"):
            return [read_seat(path)]
        return []
    run = RunFolder(path)
    seats = newest_seats(run, stored_config(run))[1] if run.epochs() else seats_in(path)
    return [seat for seat in seats if seat.learns] or seats[:1]


def _spec_of(seat: Seat, path: Path, options: dict[str, Any], code: list[Path]) -> Spec:
    files = tuple(map(str, code))
    if "epoch" in options and epoch_number(seat.file.parent) is not None:
        return Spec(str(path), options | {"name": seat.name}, files)
    return Spec(str(seat.file), {k: v for k, v in options.items() if k != "epoch"}, files)


def _code_for(seat: Seat, files: list[Path]) -> list[Path]:
    """Return those of the files that were handed in beside a save which it refers to."""
    words = [seat.header["player"], *seat.header["settings"].values()]
    wanted = [split_reference(word) for word in words if names_code(word)]
    code = []
    for source, name in wanted:
        defining = [file for file in files if re.search(rf"\b(class|def) {name}\b", _text(file))]
        same_name = [file for file in defining if file.name == re.split(r"[/\\]", source)[-1]]
        code += same_name[:1] or (defining if len(defining) == 1 else [])
    return code
