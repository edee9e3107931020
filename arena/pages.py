"""Writing a page that works offline, with all its pictures inside it."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from ..utils.files.atomic import output
from ..viewer.web import bundle


def data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def render_page(template: str, path: Path, **values: Any) -> None:
    """Write a page from `template`, a file of this folder or the viewer's. Values are escaped."""
    loader = jinja2.FileSystemLoader([Path(__file__).parent, bundle.SOURCE])
    pages = jinja2.Environment(loader=loader, autoescape=True)
    pages.globals["viewer_script"] = bundle.script
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    with output(path) as scratch:
        scratch.write_text(pages.get_template(template).render(values), encoding="utf-8")
