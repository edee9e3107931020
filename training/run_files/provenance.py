"""All that a run was made from, so that runs from different code are never taken for seeds."""

import ast
import contextlib
import functools
import inspect
import json
import platform
import re
import textwrap
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...players.store.loading import Entrant
from ...pong_env.rules import Rules
from ...utils.files.atomic import write_text
from ...utils.files.text_file import read_source
from ...utils.machine.resources import processor
from ...utils.settings import as_text
from ...utils.storage.run_folder import RunFolder
from ...utils.user_code.files import (
    class_of,
    file_of,
    name_of,
    names_code,
    source_as_imported,
    split_reference,
)
from ..config import EPOCH_SIZES, LIMITS, PLACEMENT, RECORD_KEEPING
from ..planning.plan import Plan
from .code_digests import code_digest, digest, own_code

# Under "settings", "files", "saves", "pongbox" and "versions".
Conditions = dict[str, dict[str, Any]]
_NO_CONDITION = {
    "seed",
    "version",
    "format",
    "fork",
    "parent",
    *LIMITS,
    *RECORD_KEEPING,
    *PLACEMENT,
}


def flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in table.items():
        is_table = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def settings_in(config: dict[str, Any]) -> dict[str, str]:
    """Return the settings in a config.toml that make a run what it is, without folders' names."""
    lists = {key: dict(enumerate(config.get(key, []))) for key in ("pool", "rival")}
    ignored = set(_NO_CONDITION)
    # An epoch's length only decides where a run stops, unless something happens at its end.
    if config.get("right", {}).get("player") != "league" and not config.get("burst"):
        ignored |= set(EPOCH_SIZES[:1])
    flat = flattened({k: v for k, v in (config | lists).items() if k not in ignored})
    return {
        key: re.split(r"[/\\]", as_text(value))[-1]
        for key, value in flat.items()
        if value is not None and not key.endswith((".label", ".code"))
    }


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


def _words(entrants: Sequence[Entrant], tables: dict[str, Any]) -> Iterator[str]:
    """Yield every setting's text that may name a file."""
    lists = (one for key in ("pool", "rival") for one in tables.get(key, []))
    for table in (*(entrant.as_table() for entrant in entrants), *lists):
        yield from (value for value in table.values() if isinstance(value, str))


def sources_of(
    entrants: Sequence[Entrant], tables: dict[str, Any], rules: Sequence[Rules]
) -> tuple[dict, dict]:
    """Return the text of the user's code that players and rules need, and their saves' digests."""
    entrants = [one for entrant in entrants for one in (entrant, *entrant.others)]
    files: dict[Path, str] = {}
    saves = {}
    for word in (*_words(entrants, tables), *(one.variant or "" for one in rules)):
        if names_code(word) and (source := source_as_imported(split_reference(word)[0])):
            _with_neighbours(Path(source.path), source.text, files)
        elif word.endswith(".safetensors") and Path(word).is_file():
            saves[f"{len(saves) + 1}: {Path(word).name}"] = digest(Path(word).read_bytes())
    texts = {}
    for path, text in files.items():
        texts[path.name if path.name not in texts else f"{path.parent.name}_{path.name}"] = text
    # A class or function from a script or a notebook has no file of its own.
    things = [thing for one in entrants for thing in (one.player, *one.player.code.values())]
    for thing in (*things, *rules):
        for part in [thing] if inspect.isfunction(thing) else class_of(thing).__mro__:
            file = file_of(part)
            if (file or part.__module__ == "__main__") and Path(file or "") not in files:
                with contextlib.suppress(OSError, TypeError, SyntaxError):
                    ast.parse(text := textwrap.dedent(inspect.getsource(part)))
                    texts[f"class_{name_of(part)}.py"] = text
    return texts, saves


def _sources_in(plan: Plan) -> tuple[dict, dict]:
    return sources_of(list(plan.scheme.entrants.values()), plan.scheme.tables(), [plan.rules])


def code_digests(texts: dict[str, str]) -> dict[str, str]:
    return {name: code_digest(text) for name, text in texts.items()}


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("pongbox", "numpy", "numba", "scipy", "torch")}
    return libraries | {"Python": platform.python_version()}


def conditions_of(plan: Plan) -> Conditions:
    texts, saves = _sources_in(plan)
    if plan.source and plan.config.fork:
        saves["the parent"] = digest((plan.source.path / "trainer.safetensors").read_bytes())
    players = [one.player for own in plan.scheme.entrants.values() for one in (own, *own.others)]
    return {
        "settings": settings_in(plan.as_toml()),
        "files": code_digests(texts),
        "saves": saves,
        "pongbox": own_code(None if plan.config.pool else players),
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


def read_record(run: RunFolder) -> list[dict[str, Any]]:
    """Return a run's conditions from each epoch at which they changed. An older run has none."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return [dict(stage) for stage in json.loads(run.made_from.read_bytes())]
    return []


def keep_record(plan: Plan, run: RunFolder, epoch: int) -> list[str]:
    """Record what a run goes on from. Return the user's files that have changed on a resume."""
    resumed = RunFolder(plan.source.path.parent) if plan.source and plan.config.resume else None
    stages = (
        [one for one in read_record(resumed) if one.get("epoch", 0) <= epoch] if resumed else []
    )
    texts = _sources_in(plan)[0]
    now, changes = conditions_of(plan), []
    if stages:  # a resume keeps its settings and saved players, so only code can have changed
        last = stages[-1]
        is_older = "processor" not in last  # docstrings counted in its digests
        as_then = {name: code_digest(text, is_older) for name, text in texts.items()}
        changes = differences(last, {"files": last.get("files", {}) | as_then})
        files = last.get("files", {}) | now["files"]
        now = {"files": files, "pongbox": now["pongbox"], "versions": now["versions"]}
    elif resumed:
        return []  # what an older run began with is not known
    if not stages or differences(stages[-1], now) or stages[-1].get("processor") != processor():
        stages.append({"epoch": epoch, "processor": processor()} | now)
    for name, text in texts.items():
        run.sources.mkdir(exist_ok=True)
        write_text(run.sources / f"{Path(name).stem}-{now['files'][name][:8]}.py.txt", text)
    write_text(run.made_from, json.dumps(stages, indent=1))
    return changes
