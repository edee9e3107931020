"""Reading a text file as any editor saved it."""

from pathlib import Path

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "utf_16_be", "utf_16_le", "utf_32", "cp1252"]


def read_text(path: Path) -> str:
    found = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=float("inf"))
    if (text := found.best()) is None:
        raise UnicodeError("it is not a text file")
    return str(text)
