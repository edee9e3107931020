"""Judged points as the data of the page's viewer, which `analyze` and `share` both use."""

from typing import Any

from ...viewer.web.contents import Contents
from .blunders import JudgedPoint


def reviewed(contents: Contents, point: JudgedPoint, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point with its proofs, its blunders and, if there are any, its estimates."""
    return contents.point(point.trace, labels) | {
        "verdicts": contents.arrays.add(point.table),
        "blunders": [{"frame": one.frame, "kind": one.kind} for one in point.blunders],
        "chances": contents.arrays.add(point.chances.before) if point.chances else None,
    }
