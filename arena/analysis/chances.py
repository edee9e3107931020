"""Estimates of who is winning on each frame, from `grandmaster`'s value. These are not proofs."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...engine.traces import Trace
from ...players.learning.search.search_policy import SearchPolicy, physics_text, with_proofs
from ...players.learning.search.value_search import Evaluator
from ...players.store.loading import load_policy
from ...pong_env.rules import Rules
from ...pong_env.solving.matrix_game import best_mixes
from ...utils.statistics.intervals import Z

DEPTH = 2  # returns that are searched before the network is asked
BINS = np.linspace(0, 1, 6)  # estimates are checked against outcomes in these groups
NO_ESTIMATE = (
    "There is no estimate of the winning chances, since it exists only for the default rules."
)


class Chances(NamedTuple):
    """One point's estimates, from the first player's view. Each array is float32 [frames]."""

    before: np.ndarray  # its chance of winning before each frame, if both play well from there
    given_away: np.ndarray  # how much of that its move gave up, against the best replies


@functools.cache
def _grandmaster() -> SearchPolicy:
    policy = load_policy("grandmaster")
    assert isinstance(policy, SearchPolicy)
    return policy


def has_estimate(rules: Rules) -> bool:
    return physics_text(rules) == "default" and rules.frame_limit >= Rules().frame_limit


def chances_of(point: Trace, verdicts: np.ndarray) -> Chances:
    """Estimate a point's chances. `verdicts`, [frames, 3, 3], replace estimates where proven."""
    obs, frames, flights = point.obs[:-1], np.arange(len(point.actions)), point.flights
    search = _grandmaster().search_under(Rules())
    evaluator = Evaluator(search, DEPTH, point.serve.side, int(flights[-1]) + 1)
    payoffs = with_proofs(evaluator.payoffs(obs, flights)[0], verdicts).clip(-1, 1)
    # The opponent's best mix of replies. Among equals it takes those that punish the most.
    replies = best_mixes(-payoffs.transpose(0, 2, 1).copy(), 1e-3, np.zeros(len(obs), np.int64))
    expected = np.einsum("nab,nb->na", payoffs, replies)
    best, played = expected.max(axis=1), expected[frames, point.moves[:, 0]]
    return Chances(((1 + best) / 2).astype(np.float32), ((best - played) / 2).astype(np.float32))


def chance_statistics(points: Sequence[tuple[Trace, Chances]]) -> dict[str, Any]:
    """Return the chances given away per point, and how the estimates compare with the outcomes."""
    given = np.array([chances.given_away.sum() for _, chances in points], float)
    radius = Z * given.std() / np.sqrt(max(len(given) - 1, 1))
    estimates, outcomes = [], []
    for point, chances in points:  # one estimate from the start of each flight
        starts = np.unique(point.flights, return_index=True)[1]
        estimates += chances.before[starts].tolist()
        outcomes += [(1 + point.result) / 2] * len(starts)
    groups = np.digitize(estimates, BINS[1:-1])
    calibration = [
        {"from": float(BINS[group]), "to": float(BINS[group + 1]), "flights": int(inside.sum())}
        | {"estimated": float(np.mean(estimates, where=inside))}
        | {"won": float(np.mean(outcomes, where=inside))}
        for group in range(len(BINS) - 1)
        if (inside := groups == group).any()
    ]
    mean = float(given.mean())
    return {
        "given_away_per_point": mean,
        "interval": [max(mean - radius, 0.0), mean + radius],
        "calibration": calibration,
    }
