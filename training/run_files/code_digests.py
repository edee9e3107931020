"""Digests of code, the user's and pongbox's own. Comments, docstrings and layout do not count."""

import ast
import contextlib
import functools
import hashlib
import json
from pathlib import Path

from ...utils.files.atomic import write_text

_PACKAGE = Path(__file__).parents[2]
_CACHE = Path(__file__).parent / "__pycache__" / "code_digests.json"
# These decide what is played, learnt or scored. The other folders only show it.
_DECIDING = ("engine", "models", "players", "pong_env", "training", "utils", "arena/studies")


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


@functools.cache
def own_code() -> dict[str, str]:
    """Return the digest of each of pongbox's files that may bear on a result.

    Parsing them all takes most of a second, so the digests are kept beside the bytecode.
    """
    files = [file for folder in _DECIDING for file in (_PACKAGE / folder).rglob("*.py")]
    names = sorted(file.relative_to(_PACKAGE).as_posix() for file in files)
    known, found, kept = {}, {}, {}
    with contextlib.suppress(OSError, ValueError):
        known = json.loads(_CACHE.read_bytes())
    for name in names:
        key = digest(text := (_PACKAGE / name).read_text("utf-8"))
        found[name] = kept[key] = known.get(key) or code_digest(text)
    if kept != known:
        with contextlib.suppress(OSError):
            _CACHE.parent.mkdir(exist_ok=True)
            write_text(_CACHE, json.dumps(kept))
    return found
