"""Reading TOML as people save it, and writing it."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..errors import UserError
from .atomic import write_text
from .text_file import read_text

# This matches strings and comments, which are left alone, or else what people type and TOML
# refuses.
_SLIPS = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)|\b(True|False|TRUE|FALSE)\b|[^\S\n]""")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > 1e6:
            raise UserError(f"'{path}' is over 1 MB, too large to be a settings file.")
        text = re.sub(r"\r\n?", "\n", read_text(path))
        return tomllib.loads(_SLIPS.sub(lambda m: m[1] or (m[2] or " ").lower(), text))
    except OSError as error:
        raise UserError(f"Cannot read '{path}': {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UserError(
            f"'{path}' is not valid TOML: {error}. "
            "Text goes in straight quotes, and a Windows path in 'single' ones."
        ) from None


def write_toml(path: Path, values: dict[str, Any]) -> None:
    write_text(path, tomli_w.dumps(_without_none(values)))


def _without_none(value: Any) -> Any:
    """Leave out None, since TOML has no null. A setting that is left out reads back as None."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list) else value
