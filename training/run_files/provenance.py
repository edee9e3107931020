"""All that a run was made from, so that runs from different code are never taken for seeds."""

import ast
import contextlib
import functools
import inspect
import json
import platform
import re
import textwrap
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...players.store.player_spec import PlayerSpec
from ...pong_env.rules import Rules
from ...utils.files.atomic import write_text
from ...utils.files.text_file import read_source
from ...utils.machine.resources import processor
from ...utils.notes import note
from ...utils.storage.run_folder import RunFolder
from ...utils.user_code.files import (
    class_of,
    file_of,
    is_ours,
    name_of,
    source_of,
)
from ..planning.run_spec import RunSpec, deciding_settings
from .code_digests import code_digest, digest, own_code
from .saved_run import SavedRun

# Under "settings", "files", "saves", "pongbox" and "versions".
Conditions = dict[str, dict[str, Any]]


def _with_neighbours(path: Path, text: str, found: dict[Path, str]) -> None:
    """Add a user's file to `found`, and the files beside it that it imports, directly or not."""
    found[path] = text
    for node in ast.walk(ast.parse(text)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{one.name}" for one in node.names)]
        for name in (name.strip(".") for name in names if not name.startswith("pongbox")):
            for home in {path.parent, next(iter(found)).parent}:
                place = home.joinpath(*name.split("."))
                for file in (place.with_name(f"{place.name}.py"), place / "__init__.py"):
                    if file not in found and file.is_file():
                        _with_neighbours(file, read_source(file), found)


def user_files(things: Iterable[Any]) -> dict[str, str]:
    """Return the text of the user's code behind some objects, classes or functions, by file name.

    A class or function from a script or a notebook has no file of its own, and stands alone.
    """
    parts = [
        part
        for thing in things
        for part in ([thing] if inspect.isfunction(thing) else class_of(thing).__mro__)
        if not is_ours(part)
    ]
    files: dict[Path, str] = {}
    for source in filter(None, (source_of(part.__module__) for part in parts)):
        _with_neighbours(Path(source.path), source.text, files)
    texts = {}
    for path, text in files.items():
        texts[path.name if path.name not in texts else f"{path.parent.name}_{path.name}"] = text
    for part in parts:
        file = file_of(part)
        if (file or part.__module__ == "__main__") and Path(file or "") not in files:
            with contextlib.suppress(OSError, TypeError, SyntaxError):
                ast.parse(text := textwrap.dedent(inspect.getsource(part)))
                texts[f"class_{name_of(part)}.py"] = text
    return texts


def edited_files(player: PlayerSpec, things: Iterable[Any]) -> list[str]:
    """Return the files behind some things that are not among those that a saved player ran."""
    if not player.save or not (now := user_files(things)):
        return []
    then = SavedRun(player.save.file.parent.parent).sources_at(player.save.tree["epoch"])
    known = set(map(code_digest, then.values()))
    return [name for name, text in now.items() if known and code_digest(text) not in known]


def sources_of(players: Sequence[PlayerSpec], rules: Iterable[Rules]) -> tuple[dict, dict]:
    """Return the text of the user's code that players and rules need, and their saves' digests."""
    things = [thing for one in players for thing in (one.player, *one.player.code.values())]
    files = [one.save.file for one in players if one.save and not one.is_parents]
    saves = {f"{n}: {file.name}": digest(file.read_bytes()) for n, file in enumerate(files, 1)}
    return user_files([*things, *rules]), saves


def code_digests(texts: dict[str, str]) -> dict[str, str]:
    return {name: code_digest(text) for name, text in texts.items()}


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("pongbox", "numpy", "numba", "scipy", "torch")}
    return libraries | {"Python": platform.python_version()}


def conditions_of(spec: RunSpec) -> Conditions:
    texts, saves = sources_of(spec.all_players(), [spec.rules])
    settings = deciding_settings(spec.as_table()).items()
    if spec.parent and spec.config.fork:
        saves["the parent"] = digest((spec.parent.path / "trainer.safetensors").read_bytes())
    return {
        "settings": {key: re.split(r"[/\\]", text)[-1] for key, text in settings},  # no folders
        "files": code_digests(texts),
        "saves": saves,
        "pongbox": own_code(),
        "versions": _versions(),
    }


def differences(then: Conditions, now: Conditions) -> list[str]:
    """Say what has changed. A kind of condition that one of the two lacks is not compared."""
    found = []
    for kind in ("files", "saves", "settings", "versions", "pongbox"):
        before, after = (then[kind], now[kind]) if kind in then and kind in now else ({}, {})
        for key in (key for key in {**before, **after} if before.get(key) != after.get(key)):
            if kind in ("files", "saves"):
                found.append(f"{'the saved player ' * (kind == 'saves')}{key} has changed")
            elif kind == "pongbox" and key in before and key in after:
                found.append(f"pongbox's {key} has changed")
            elif kind != "pongbox" and key in before:  # what is newer than the run is no change
                found.append(f"{key} was {before[key]} and is now {after.get(key, 'none')}")
    return found if len(found) <= 4 else [*found[:3], f"{len(found) - 3} more things have changed"]


def keep_record(spec: RunSpec, run: RunFolder, epoch: int) -> None:
    """Record what a run goes on from. On a resume, note the user's files that have changed."""
    texts, now, stages = sources_of(spec.all_players(), [spec.rules])[0], conditions_of(spec), []
    if spec.parent and spec.config.resume:  # it keeps its settings and saves, so only code is new
        resumed = SavedRun(spec.parent.path.parent)
        if not (stages := [one for one in resumed.made_from if one.get("epoch", 0) <= epoch]):
            return  # what an older run began with is not known
        then = code_digests(resumed.sources_at(epoch))
        if changes := differences({"files": then}, {"files": then | now["files"]}):
            note(f"{'; '.join(changes)} since the run was last trained.")
        files = stages[-1].get("files", {}) | now["files"]
        now = {"files": files, "pongbox": now["pongbox"], "versions": now["versions"]}
    if not stages or differences(stages[-1], now) or stages[-1].get("processor") != processor():
        stages.append({"epoch": epoch, "processor": processor()} | now)
    for name, text in texts.items():
        run.sources.mkdir(exist_ok=True)
        write_text(run.source(name, now["files"][name]), text)
    write_text(run.made_from, json.dumps(stages, indent=1))
