"""Reading a text file as any editor saved it."""

import json
from pathlib import Path

import charset_normalizer


def read_text(path: Path) -> str:
    """Read text in any form of Unicode, or in Windows' legacy encoding."""
    data = path.read_bytes()
    encodings = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    found = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=float("inf"))
    if (text := found.best()) is None:
        raise UnicodeError("it is not a text file")
    return str(text)
