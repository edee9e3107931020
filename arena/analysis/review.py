"""Recorded points as the data of the page's viewer, which `analyze` and `share` both use."""

from typing import Any

import numpy as np

from ...engine.traces import Trace
from ...pong_env.solving.judge import AT_ONCE
from ...viewer.web.arrays import ArrayStore
from .blunders import JudgedPoint

_SHOWN = "frame", "kind", "verdicts", "cost", "held", "mistake"


def replayed(arrays: ArrayStore, point: Trace, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point that has not been judged."""
    return {
        "labels": labels,
        "result": point.result,
        "frames": len(point.actions),
        "scenes": arrays.add(point.scenes),
        "blunders": [],
    }


def reviewed(arrays: ArrayStore, point: JudgedPoint, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point with its proofs, its blunders and, if there are any, its estimates."""
    # A point is won if one move wins against every reply, and lost if one reply beats every move.
    at_least, at_most = point.table.min(axis=2).max(axis=1), point.table.max(axis=1).min(axis=1)
    proven = np.append(at_least.clip(min=0) + at_most.clip(max=0), point.trace.result * AT_ONCE)
    blunders = [
        {name: getattr(one, name) for name in _SHOWN}
        | {"action": int(point.trace.actions[one.frame]), "clarity": point.clarity(one)}
        for one in point.blunders
    ]
    described = {"blunders": blunders, "proven": arrays.add(proven.astype(np.int8))}
    if point.chances:
        outcome = np.float32((1 + point.trace.result) / 2)
        described["chances"] = arrays.add(np.append(point.chances.before, outcome))
    return replayed(arrays, point.trace, labels) | described
