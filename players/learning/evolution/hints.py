"""Hints about this game that evolution can add to each member's fitness."""

import numpy as np

from ...core.member_statistics import INCOMING, MISSED_BY, OUTGOING, SLOPES, WIDE_MISS, Statistics

ENOUGH = 0.15  # an action that has this share of a member's decisions is in full use


def near_misses(statistics: Statistics) -> np.ndarray:
    """Count each lost point by how near the miss was, from 1 at the paddle's tip to 0."""
    return statistics.misses - statistics.sums[MISSED_BY] / WIDE_MISS


def steepness_above_usual(statistics: Statistics) -> np.ndarray:
    """Return each member's mean slope, less the population's. More returns earn no more.

    Most points against a good player are won by a steep return, and its slope says so with far less
    noise than the point's result does. Misses beyond half of the balls count as level returns.
    Otherwise the steepest member would be one that waits at a wall, and now and then touches a ball
    with its tip.
    """
    slopes, outgoing, incoming = statistics.sums[[SLOPES, OUTGOING, INCOMING]]
    counted = np.maximum(outgoing, incoming / 2)
    usual = slopes.sum() / max(counted.sum(), 1)
    return (slopes - usual * counted) / np.maximum(counted, 1)


def variety(statistics: Statistics) -> np.ndarray:
    """Return the share of each member's rarest action, from 0 for never to 1 for `ENOUGH`.

    Once no member takes some action, small changes to the weights do not bring it back, and the
    ranks say nothing of it. So this does for evolution what an entropy bonus does for a gradient.
    """
    return np.minimum(statistics.action_shares.min(axis=1) / ENOUGH, 1)
