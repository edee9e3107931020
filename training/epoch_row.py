"""An epoch's row of metrics.csv."""

from collections.abc import Collection, Mapping

from ..engine.matches import LADDER
from ..engine.shard import Totals
from ..players.core.learner import Metrics, mean_metrics
from ..pong_env.rules import SIDES
from ..utils.metrics_log import Row
from .plan import Plan
from .saving import Counters

ALWAYS_LOGGED = ("loss", "policy_loss", "value_loss", "entropy", "lr", "advantage")
LADDER_COLUMNS = ("strength", *(f"vs_{rung}" for rung in LADDER))
_TAKEN = {
    "wins",
    "win_rate",
    "return",
    "rally_length",
    "learning",
    "decisions",
    "updates",
    "epochs",
    *LADDER_COLUMNS,
}


def column_for(metric: str) -> str:
    """A learner's metric gives way to a column of pongbox's own."""
    return f"learner_{metric}" if metric in _TAKEN else metric


def epoch_row(
    plan: Plan,
    counters: Counters,
    totals: Totals,
    learning: Collection[str],
    metrics: Mapping[str, list[Metrics]],
) -> Row:
    """`totals` are of the epoch's points, and `metrics` has each learner's updates in it."""
    wins, hits = (totals.left_wins, totals.right_wins), (totals.left_hits, totals.right_hits)

    def per_point(total: float) -> float | None:
        return total / totals.points if totals.points else None

    row = {"epoch": counters.epoch, "frames": counters.frames, "points": counters.points}
    row |= {"seconds": None, "frames_per_s": None}
    row |= {"draws": totals.draws, "point_frames": per_point(totals.frames)}
    for side, (name, entrant) in enumerate(zip(SIDES, plan.scheme.sides, strict=True)):
        win, loss, hit = plan.rules.rewards(side)
        own = {
            "wins": wins[side],
            "win_rate": per_point(wins[side]),
            "return": per_point(win * wins[side] + loss * wins[1 - side] + hit * hits[side]),
            "rally_length": per_point(hits[side]),
            "learning": int(plan.scheme.is_learning(side, learning)),
            "decisions": counters.decisions[side],
            "updates": getattr(entrant.player, "updates", 0),
            "epochs": getattr(entrant.player, "epochs", 0),
        }
        learnt = dict.fromkeys(ALWAYS_LOGGED) | mean_metrics(metrics.get(name, []))
        row |= {f"{name}_{key}": value for key, value in (own | learnt).items()}
    return row | plan.scheme.metrics()
