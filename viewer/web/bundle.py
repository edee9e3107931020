"""Joining the page's JavaScript modules into one script, since a local page cannot import any."""

import graphlib
import re
from pathlib import Path

SOURCE = Path(__file__).parent / "source"
_IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[^"]+)";\n', re.MULTILINE)


def script() -> str:
    """Return all the modules, each after those that it imports. They then share one scope."""
    texts = {file.resolve(): file.read_text("utf-8") for file in sorted(SOURCE.rglob("*.js"))}
    imports = {
        file: [(file.parent / name).resolve() for name in _IMPORT.findall(text)]
        for file, text in texts.items()
    }
    order = graphlib.TopologicalSorter(imports).static_order()
    return "\n".join(_IMPORT.sub("", texts[file]) for file in order)
