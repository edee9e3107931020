"""Judged points as the data of the page's viewer, which `analyze` and `share` both use."""

from typing import Any

from ...viewer.web.contents import Contents
from .blunders import JudgedPoint

_SHOWN = "frame", "kind", "verdicts", "cost", "held", "mistake"


def reviewed(contents: Contents, point: JudgedPoint, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point with its proofs, its blunders and, if there are any, its estimates."""
    blunders = [
        {name: getattr(one, name) for name in _SHOWN}
        | {"action": int(point.trace.actions[one.frame]), "clarity": point.clarity(one)}
        for one in point.blunders
    ]
    return contents.point(point.trace, labels) | {
        "verdicts": contents.arrays.add(point.table),
        "blunders": blunders,
        "chances": contents.arrays.add(point.chances.before) if point.chances else None,
    }
