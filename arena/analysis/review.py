"""Recorded points as the data of the page's viewer, which `analyze` and `share` both use."""

from typing import Any

import numpy as np

from ...engine.traces import Trace
from ...pong_env.solving.judge import AT_ONCE
from ...viewer.web.arrays import ArrayStore
from .blunders import Blunder, JudgedPoint

MOVES = "“stay”", "“up”", "“down”"


def replayed(arrays: ArrayStore, point: Trace, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point that has not been judged."""
    return {
        "labels": labels,
        "result": point.result,
        "frames": len(point.actions),
        "scenes": arrays.add(point.scenes),
        "blunders": [],
        "proven": [],
        "meanings": {},
        "chances": [],
    }


def reviewed(arrays: ArrayStore, point: JudgedPoint, labels: tuple[str, str]) -> dict[str, Any]:
    """Describe a point with its proofs, its blunders and, if there are any, its estimates."""
    # A point is won if one move wins against every reply, and lost if one reply beats every move.
    at_least, at_most = point.table.min(axis=2).max(axis=1), point.table.max(axis=1).min(axis=1)
    proven = np.append(at_least.clip(min=0) + at_most.clip(max=0), point.trace.result * AT_ONCE)
    described = replayed(arrays, point.trace, labels) | {
        "blunders": [_puzzle(point, one) for one in point.blunders],
        "proven": proven.tolist(),
        "meanings": {verdict: _in_words(verdict) for verdict in proven.tolist()},
    }
    if point.chances:
        outcome = (1 + point.trace.result) / 2
        described["chances"] = np.append(point.chances.before, outcome).round(2).tolist()
    return described


def _in_words(verdict: int) -> str:
    if not verdict:
        return "open"
    returns = AT_ONCE - abs(verdict)
    when = {0: "on this flight", 1: "within 1 return"}.get(returns, f"within {returns} returns")
    return f"{'won' if verdict > 0 else 'lost'} {when}"


def _puzzle(point: JudgedPoint, blunder: Blunder) -> dict[str, Any]:
    """Write all that the page says of a blunder."""
    is_attack = blunder.kind == "attack"
    before, aim = ("a sure win", "keeps the win") if is_attack else ("an open point", "saves it")
    after = "a sure loss" if blunder.after < 0 else "an open point"
    ending = ("was lost", "was drawn", "was still won")[point.trace.result + 1]
    held = f", held for {blunder.held} frames," if blunder.held > 1 else ""
    outcomes, good = [], []
    for move, verdict in zip(MOVES, blunder.verdicts, strict=True):
        holds = verdict > 0 if is_attack else verdict >= 0
        tried = f"✓ {move}{held} works" if holds else f"✗ {move}{held} fails"
        state = _in_words(verdict) if verdict else "open, with no proof for either side"
        outcomes.append(f"{tried}. After that and the best reply, the point is {state}.")
        good += [move] if holds else []
    chosen = MOVES[point.trace.actions[blunder.frame]]
    return {name: getattr(blunder, name) for name in ("frame", "better", "mistake")} | {
        "clarity": point.clarity(blunder),
        "question": f"{before} became {after}. The point {ending}. Which move{held} {aim}?",
        "outcomes": outcomes,
        "answer": f"It chose {chosen}, and {' or '.join(good)} would have held.",
    }
