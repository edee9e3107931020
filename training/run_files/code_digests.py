"""Digests of code, the user's and pongbox's own. Comments, docstrings and layout do not count."""

import ast
import contextlib
import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from ...players.core.player import Player
from ...players.store.registry import PLAYERS
from ...utils.files.atomic import write_text

_PACKAGE = Path(__file__).parents[2]
_CACHE = Path(__file__).parent / "__pycache__" / "code_digests.json"
# Whatever is in these places decides what is played, learnt or scored, unless it is listed below.
_DECIDING = ("engine", "models", "players", "pong_env", "training", "utils")
_SCORING = "arena/studies/scoring.py"
_ONLY_SHOWS_OR_CHECKS = (
    *("players/human.py", "players/store/export.py", "players/store/labels.py"),
    *("pong_env/drawing.py", "training/curves/", "training/epochs/display.py", "training/run.py"),
    *("training/conformance.py", "training/run_files/provenance.py", "utils/aids.py"),
    *("utils/errors.py", "utils/progress.py", "utils/shell.py", "utils/supported.py"),
    *("utils/files/text_tables.py", "utils/storage/tensorboard.py", "utils/statistics/ratings.py"),
    *("utils/statistics/intervals.py", "utils/statistics/significance.py"),
)


def digest(data: bytes | str) -> str:
    return hashlib.blake2b(
        data.encode() if isinstance(data, str) else data, digest_size=8
    ).hexdigest()


def code_digest(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        is_documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if is_documented and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.unparse(tree))


def own_code(players: Iterable[Player] | None) -> dict[str, str]:
    """Return the digest of each of pongbox's files that bears on a run with these players.

    The algorithms that none of them uses are left out. A user's player may use any, as may None.
    """
    players, digests = None if players is None else list(players), _all_own_code()
    if players is None or not all(one.is_built_in() and not one.code for one in players):
        return digests
    classes = (cls for one in players for cls in (*type(one).__mro__, *one.Settings.__mro__))
    used = {cls.__module__.rpartition(".")[2] for cls in classes}
    used |= {"scripted", "planner", "solver"}  # these score runs, and lend their parts
    unused = {f"players/{module}.py" for module, *_ in PLAYERS.values() if module not in used}
    return {file: one for file, one in digests.items() if file not in unused}


@functools.cache
def _all_own_code() -> dict[str, str]:
    """Parsing every file takes most of a second, so the digests are kept beside the bytecode."""
    files = [file for folder in _DECIDING for file in (_PACKAGE / folder).rglob("*.py")]
    names = sorted(file.relative_to(_PACKAGE).as_posix() for file in files)
    known, found, kept = {}, {}, {}
    with contextlib.suppress(OSError, ValueError):
        known = json.loads(_CACHE.read_bytes())
    for name in (*names, _SCORING):
        if not name.startswith(_ONLY_SHOWS_OR_CHECKS):
            key = digest(text := (_PACKAGE / name).read_text("utf-8"))
            found[name] = kept[key] = known.get(key) or code_digest(text)
    if kept != known:
        with contextlib.suppress(OSError):
            _CACHE.parent.mkdir(exist_ok=True)
            write_text(_CACHE, json.dumps(kept))
    return found
