"""Reading text files: data as any editor saved it, and code as Python reads it."""

import importlib.util
from pathlib import Path

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    """Return a file's text. A file that is valid UTF-8, and has no NUL, is read as that."""
    found = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=float("inf"))
    if not found:
        raise UnicodeError("it is not a text file")
    return str(
        max(found, key=lambda one: "utf_8" in one.could_be_from_charset and 0 not in one.raw)
    )


def read_source(path: Path) -> str:
    """Return a Python file's text, or raise a SyntaxError or a UnicodeError as Python would."""
    return importlib.util.decode_source(path.read_bytes())
