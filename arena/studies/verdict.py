"""A study's result in words: the differences that are beyond noise come first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...utils.statistics.intervals import RATE, Scale

Pairs = Sequence[Mapping[str, Any]]  # tests of pairs of rows; the first is of the best two
MOST_NAMED = 4


def listed(words: Iterable[Any]) -> str:
    *others, last = dict.fromkeys(map(str, words))
    return f"{', '.join(others)} and {last}" if others else last


def _leads(pairs: Pairs, verb: str, rest: str = "") -> str:
    """Say who is ahead of whom by more than noise, or nothing if nobody is."""
    behind, ahead = defaultdict(list), defaultdict(list)
    for pair in (pair for pair in pairs if pair["different"]):
        winner, loser = (pair["first"], pair["second"])[:: 1 if pair.get("share", 1) > 0.5 else -1]
        behind[winner].append(loser)
    for winner, losers in behind.items():
        ahead[listed(losers) if len(losers) <= MOST_NAMED else f"{len(losers)} rows"].append(winner)
    return "; ".join(
        f"{listed(winners)} {verb}{'' if len(winners) > 1 else 's'} {rest}{losers}"
        for losers, winners in ahead.items()
    )


def on_scores(pairs: Pairs, scale: Scale) -> str:
    top, leads = pairs[0], _leads(pairs, "score", "higher than ")
    gap = scale.number(top["difference"]) + (" percentage points" if scale is RATE else "")
    if not top["interval"]:
        return f"{top['first']} has the highest score, but with one seed that may be noise."
    gap += " (95% interval {} to {})".format(*map(scale.number, top["interval"]))
    if top["different"]:
        return f"{leads}. The lead of {top['first']} over {top['second']} is {gap}."
    closest = f"The lead of {top['first']} over {top['second']}, {gap}, is within noise"
    if leads:
        return f"{leads}. {closest}."
    return f"{closest}, as is every other." if len(pairs) > 1 else f"{closest}."


def on_meetings(pairs: Pairs) -> str:
    return f"When they meet, {_leads(pairs, 'beat') or 'none is clearly ahead'}."


def on_test_rules(rules: str, pairs: Pairs, best_score: str) -> str:
    leads = _leads(pairs, "score", "higher than ") or "luck could explain that"
    return f"Under {rules}, {pairs[0]['first']} holds up best, with {best_score}: {leads}."
