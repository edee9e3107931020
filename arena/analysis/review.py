"""Judged points as the data of the page's viewer, which `analyze` and `share` both use."""

from typing import Any

from ...viewer.web.contents import Contents
from .blunders import JudgedPoint


def reviewed(
    contents: Contents, point: JudgedPoint, labels: tuple[str, str], first: str | None = None
) -> dict[str, Any]:
    """Describe a point with its proofs, its blunders and, if there are any, its estimates.

    The worst blunders are shown first or, before them, those of the mistake `first`.
    """
    blunders = [
        {name: getattr(one, name) for name in ("frame", "kind", "verdicts", "cost")}
        | {"action": int(point.trace.actions[one.frame])}
        | {"severity": one.severity + 1000 * (one.mistake == first)}
        for one in point.blunders
    ]
    return contents.point(point.trace, labels) | {
        "verdicts": contents.arrays.add(point.table),
        "blunders": blunders,
        "chances": contents.arrays.add(point.chances.before) if point.chances else None,
    }
