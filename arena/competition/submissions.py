"""A folder of submissions. Each thing in it is an entry, is part of one, or is left out."""

import contextlib
import re
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...players.store.saved_files import is_epoch
from ...players.store.specs import Spec
from ...utils.errors import UserError, one_line, reason_for
from ...utils.storage.run_folder import RunFolder, epoch_number
from ...utils.storage.saved_players import SavedPlayer, read_header, saved_players_in, stored_config
from ...utils.user_code.files import names_code, split_reference
from ..run_list import newest_seats
from .scripts import Script, scripts_in

MOST_DEPTH, MOST_UNZIPPED_MB, _UTF_8_FLAG = 8, 500, 0x800
# What systems and tools leave behind, and nobody hands in.
_LITTER = re.compile(r"\._.*|\.(?!.*\.py$).*|__pycache__|__MACOSX|Thumbs\.db|desktop\.ini")
_OF_A_SAVE = re.compile(
    r"(damaged_)?epoch_\d+.*|gifs|sources|tensorboard|.*\.(safetensors|toml|csv|json)"
)
_NO_ENTRY = "An entry is a .py file with a function act(obs) or a player class, a save or a run."
_WEIGHTS = "it holds weights that no entry loads. Hand in a .py file whose act(obs) loads them."
_REASONS = {
    ".py": "it defines no Player class, and no function act(obs).",
    ".ipynb": "a notebook cannot enter. Copy act(obs), and all that it needs, into a .py file.",
    ".zip": f"there is no entry in it. {_NO_ENTRY}",
    **dict.fromkeys(
        (".rar", ".7z", ".gz", ".tgz", ".tar"), "only a .zip is unpacked. Hand in one."
    ),
    **dict.fromkeys((".pt", ".pth", ".pt2", ".onnx", ".pkl", ".npy", ".npz", ".h5"), _WEIGHTS),
}


class Submissions:
    """Names are paths as the user gave them, even inside a .zip, which is unpacked in `scratch`."""

    def __init__(self, top: Path, options: dict[str, Any], scratch: Path) -> None:
        self.top, self.options, self.scratch = top, options, scratch
        self.entries: dict[str, Spec] = {}
        self.parts: dict[str, str] = {}  # the entry or folder that each belongs to
        self.failed: dict[str, str] = {}
        self._entered: dict[Path, list[str]] = {}  # the entries that each file or folder is
        self._users: dict[Path, Path] = {}  # for each file or folder, one that imports or names it
        self._problems: dict[Path, str] = {}
        self._unzipped: dict[Path, Path] = {}
        self._scripts: dict[Path, dict[str, Script]] = {}
        self._search(top, {}, 0)
        self._account_for(top)

    def _name(self, path: Path) -> str:
        for archive, folder in self._unzipped.items():
            if path.is_relative_to(folder):
                return self._name(archive / path.relative_to(folder))
        return str(path)

    def _children(self, path: Path) -> list[Path]:
        folder = self._unzipped.get(path, path)
        return [one for one in sorted(folder.iterdir()) if not _LITTER.fullmatch(one.name)]

    def _search(self, folder: Path, above: dict[str, Script], depth: int) -> None:
        """Find a folder's entries. `above` is the scripts of the folder that it is in."""
        scripts = self._scripts[folder] = scripts_in(self._unzipped.get(folder, folder))
        paths, is_shared = self._children(folder), folder == self.top
        players = [one for one in scripts.values() if one.is_entry(scripts)]
        tests = [one for one in players if one.is_test and (not is_shared or _tries(one, players))]
        players = [one for one in players if one not in tests] or tests
        for script in players:
            self._note_what_it_uses(script, script.path, paths, scripts)
        is_save = not is_shared and _is_save(folder)
        if is_save and not any(
            "safetensors" in path.suffix for path in self._users if path.parent == folder
        ):
            self._enter_saves(folder, [*scripts.values(), *above.values()])
        for path in paths:
            # In a shared folder, no entry can make a classmate's submission its own part.
            is_part = not is_shared and (path in self._users or (players and path.name == "tests"))
            if not is_part and not (is_save and _OF_A_SAVE.fullmatch(path.name)):
                try:
                    self._search_in(path, scripts, depth)
                except Exception as error:  # whatever one file does, the others go on
                    self._problems[path] = reason_for(error)
                    self._scripts.pop(path, None)
        for script in players:
            user = self._users.get(script.path)
            is_helper = user and (
                user in self._entered or not (is_shared or script.path.stem == "main")
            )
            if not is_helper or (user and self._users.get(user) == script.path):
                self._enter(script.path, self._name(script.path), Spec(str(script.path)))
        for script in scripts.values():
            if tried := _tries(script, [one for one in players if one.path in self._entered]):
                self._users.setdefault(script.path, tried.path)

    def _search_in(self, path: Path, scripts: dict[str, Script], depth: int) -> None:
        if path.suffix.lower() == ".safetensors" and path.is_file():
            self._enter_saves(path, scripts.values())
        elif path.suffix.lower() == ".zip" and path.is_file() and depth < MOST_DEPTH:
            self._unzipped = {path: self._unzip(path)} | self._unzipped
            self._search(path, {}, depth + 1)
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            if depth == MOST_DEPTH:
                raise UserError(f"it is over {MOST_DEPTH} folders deep. Move it up.")
            self._search(path, scripts, depth + 1)

    def _unzip(self, path: Path) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(one.file_size for one in archive.infolist()) > MOST_UNZIPPED_MB * 1e6:
                    raise UserError(f"it unpacks to over {MOST_UNZIPPED_MB} MB. Leave some out.")
                for member in archive.infolist():
                    member.filename = _name_in_zip(member)
                    archive.extract(member, folder)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"it cannot be unpacked ({one_line(error)}). Zip it again.") from None
        return folder

    def _note_what_it_uses(
        self, script: Script, user: Path, paths: Iterable[Path], scripts: dict[str, Script]
    ) -> None:
        for path in paths:
            is_module = path.suffix.lower() == ".py"
            is_imported = (path.stem if is_module else path.name) in script.imported
            is_named = path.name in script.mentioned and not is_module
            if (is_imported or is_named) and path not in (*self._users, script.path):
                self._users[path] = user
                if is_module and path.stem in scripts:
                    self._note_what_it_uses(scripts[path.stem], user, paths, scripts)

    def _enter(self, path: Path, name: str, spec: Spec) -> None:
        self._entered.setdefault(path, []).append(name)
        self.entries[name] = spec

    def _enter_saves(self, path: Path, scripts: Iterable[Script]) -> None:
        """Enter the learners in a run, an epoch or a file, or else its first player."""
        source, scripts = self._unzipped.get(path, path), list(scripts)
        run = RunFolder(source)
        if source.is_file():
            seats = [read_header(source)._replace(is_main=True)]
        else:
            seats = (
                newest_seats(run, stored_config(run))[1]
                if run.epochs()
                else saved_players_in(source)
            )
        for seat in [seat for seat in seats if seat.learns] or seats[:1]:
            code = _code_for(seat, scripts)
            for script in code:
                self._users[script.path] = path
                beside = scripts_in(script.path.parent)
                self._note_what_it_uses(script, path, self._children(script.path.parent), beside)
            files = tuple(str(script.path) for script in code)
            options = {key: value for key, value in self.options.items() if key != "epoch"}
            spec = Spec(str(seat.file), options, files)
            if "epoch" in self.options and epoch_number(seat.file.parent) is not None:
                spec = Spec(str(source), self.options | {"name": seat.name}, files)
            self._enter(path, seat.spec_in(self._name(path)), spec)

    def _entries_in(self, path: Path) -> list[str]:
        name = Path(self._name(path))
        inside = (one for one in self._entered if Path(self._name(one)).is_relative_to(name))
        return [entry for one in inside for entry in self._entered[one]]

    def _account_for(self, folder: Path) -> None:
        """Say of all that is no entry whose part it is, or why it is left out."""
        entries, paths = self._entries_in(folder), self._children(folder)
        is_shared, owner = (
            folder == self.top,
            entries[0] if len(entries) == 1 else self._name(folder),
        )
        has_own = folder in self._entered or any(
            path in self._entered and path.is_file() for path in paths
        )
        is_study = any(RunFolder(path).scores.exists() for path in paths)
        for path in paths:
            name, user = self._name(path), self._users.get(path)
            if path in self._problems and (is_shared or len(entries) > 1):
                self.failed[name] = self._problems[path]
            elif self._entries_in(path):
                if path in self._scripts:
                    self._account_for(path)
            elif user in self._entered:
                self.parts[name] = self._entered[user][0]
            elif is_study or path.stem.lower() == "readme":
                self.parts[name] = self._name(folder) if is_shared else owner
            elif is_shared or (len(entries) > 1 and _may_be_another_entry(path, has_own)):
                self.failed[name] = self._why_not(path)
            else:
                self.parts[name] = owner

    def _why_not(self, path: Path) -> str:
        if path in self._problems:
            return self._problems[path]
        if path in self._scripts:
            inner = sorted(self._children(path), key=lambda one: one.suffix not in _REASONS)
            if not inner:
                return "it is empty."
            return f"there is no entry in it. {inner[0].name}: {self._why_not(inner[0])}"
        if ".py" in [one.lower() for one in path.suffixes[:-1]]:
            return f"its name should end in .py. Take off the {path.suffix}."
        return _REASONS.get(path.suffix.lower(), f"it is no entry. {_NO_ENTRY}")


def _name_in_zip(member: zipfile.ZipInfo) -> str:
    """PowerShell parts folders with backslashes, and a Mac writes UTF-8 without saying so."""
    name = member.filename.replace("\\", "/")
    with contextlib.suppress(UnicodeError):
        return name if member.flag_bits & _UTF_8_FLAG else name.encode("cp437").decode()
    return name


def _is_save(folder: Path) -> bool:
    return bool(RunFolder(folder).epochs()) or (folder.is_dir() and is_epoch(folder))


def _tries(script: Script, players: Iterable[Script]) -> Script | None:
    """Return the player that a script imports or names, as its author's own test does."""
    used = (p for p in players if p.path.stem in script.imported or p.path.name in script.mentioned)
    return next((player for player in used if player is not script), None)


def _may_be_another_entry(path: Path, is_beside_an_entry: bool) -> bool:
    if path.is_dir():
        return not is_beside_an_entry
    suffixes = {one.lower() for one in path.suffixes}
    is_test = path.suffix == ".py" and Script(path).is_test
    return bool(suffixes & {".py", ".ipynb", ".zip", ".safetensors"}) and not is_test


def _code_for(seat: SavedPlayer, scripts: list[Script]) -> list[Script]:
    """Return those of the files that were handed in beside a save which it refers to."""
    words = [seat.header["player"], *seat.header["settings"].values()]
    code = []
    for source, name in (split_reference(word) for word in words if names_code(word)):
        defining = [one for one in scripts if name in one.defined]
        same_name = [one for one in defining if one.path.name == re.split(r"[/\\]", source)[-1]]
        code += same_name[:1] or (defining if len(defining) == 1 else [])
    return code
