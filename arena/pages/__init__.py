"""Writing a page that works offline, with all its pictures inside it."""

import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from ...training.curves.figures import COLOURS, NARROW, styled
from ...utils.files.atomic import output
from ...viewer.web import bundle

INKS = {"#000000": "var(--ink)", COLOURS[0]: "var(--left)"}  # those too dark for a dark page
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def as_svg(figure: Figure) -> Markup:
    """Return a figure as part of a page. Its text stays text, and its inks suit the page's."""
    text = io.StringIO()
    with styled(), matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pongbox"}):
        figure.savefig(text, format="svg", transparent=True, metadata=_NO_METADATA)
    svg = text.getvalue()
    for drawn, shown in INKS.items():
        svg = svg.replace(f": {drawn.lower()}", f": {shown}")
    return Markup(svg[svg.index("<svg") :])


def render_page(template: str, path: Path, **values: Any) -> None:
    """Write a page from `template`, a file of the arena or the viewer. Values are escaped."""
    loader = jinja2.FileSystemLoader([Path(__file__).parent.parent, bundle.SOURCE])
    pages = jinja2.Environment(loader=loader, autoescape=True)
    pages.globals |= {"viewer_script": bundle.script, "narrow": NARROW, "enumerate": enumerate}
    pages.filters |= {"svg": as_svg, "percent": lambda rate, digits=0: f"{rate:.{digits}%}"}
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    with output(path) as scratch:
        scratch.write_text(pages.get_template(template).render(values), encoding="utf-8")
