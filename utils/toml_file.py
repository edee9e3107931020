"""Reading TOML as people save it, and writing it."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from .atomic import write_text
from .errors import UserError

# Strings and comments, which are left alone, or else what people type and TOML refuses.
_SLIPS = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)|\b(True|False|TRUE|FALSE)\b|[^\S\n]""")


def decode(data: bytes) -> str:
    """Text in UTF-8 or UTF-16, with or without a BOM, or in Windows' legacy encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > 1e6:
            raise UserError(f"'{path}' is over 1 MB, too large to be a settings file.")
        text = re.sub(r"\r\n?", "\n", decode(path.read_bytes()))
        return tomllib.loads(_SLIPS.sub(lambda m: m[1] or (m[2] or " ").lower(), text))
    except OSError as error:
        raise UserError(f"Cannot read '{path}': {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(
            f"'{path}' is not valid TOML: {error}. "
            "Text goes in straight quotes, and a Windows path in 'single' ones."
        ) from None


def write_toml(path: Path, values: dict[str, Any]) -> None:
    write_text(path, tomli_w.dumps(_without_none(values)))


def _without_none(value: Any) -> Any:
    """TOML has no null, and a setting that is left out reads back as None."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list) else value
