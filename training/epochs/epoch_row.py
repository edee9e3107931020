"""An epoch's row of metrics.csv."""

from collections.abc import Collection, Mapping

from ...engine.matches import LADDER_COLUMNS
from ...engine.shard import Totals
from ...players.core.learner import mean_metrics
from ...pong_env.rules import SIDES, Rules
from ...utils.storage.metrics_log import Row
from ..run_files.checkpoint import Counters
from ..schemes.scheme import Scheme
from .rounds import Played

ALWAYS_LOGGED = ("loss", "policy_loss", "value_loss", "entropy", "lr", "advantage")
_TAKEN = {
    "wins",
    "win_rate",
    "return",
    "rally_length",
    "learning",
    "decisions",
    "updates",
    "epochs",
    "frames",
    "restarts",
    *LADDER_COLUMNS,
}


def column_for(metric: str) -> str:
    """Return a metric's column.

    A learner's metric is renamed if pongbox has a column of that name.
    """
    return f"learner_{metric}" if metric in _TAKEN else metric


def epoch_row(
    scheme: Scheme, counters: Counters, played: Mapping[str, Played], learning: Collection[str]
) -> Row:
    """Return an epoch's row.

    Columns without a player's name are of the left player's games, or are the run's totals.
    """
    totals = played["left"].totals
    row = {"epoch": counters.epoch, "frames": counters.frames, "points": counters.points}
    row |= {"seconds": None, "frames_per_s": None}
    row |= {"draws": totals.draws, "point_frames": _per_point(totals.frames, totals)}
    seats = [
        (name, "left", side, entrant, scheme.is_learning(side, learning))
        for side, (name, entrant) in enumerate(zip(SIDES, scheme.sides, strict=True))
    ]
    seats += [(name, name, 0, scheme.entrants[name], True) for name in scheme.rivals]
    for name, host, side, entrant, is_learning in seats:
        own = _results(played[host].totals, side, scheme.spec.rules) | {
            "learning": int(is_learning),
            "decisions": counters.games[host].decisions[side],
            "updates": getattr(entrant.player, "updates", 0),
            "epochs": getattr(entrant.player, "epochs", 0),
        }
        if scheme.rivals and name == host:
            own["frames"] = counters.games[host].frames
        means = mean_metrics(played[host].metrics.get(name, []))
        own |= dict.fromkeys(ALWAYS_LOGGED) | {column_for(key): mean for key, mean in means.items()}
        row |= {f"{name}_{key}": value for key, value in own.items()}
    return row | scheme.metrics()


def _per_point(total: float, totals: Totals) -> float | None:
    return total / totals.points if totals.points else None


def _results(totals: Totals, side: int, rules: Rules) -> Row:
    wins, hits = (totals.left_wins, totals.right_wins), (totals.left_hits, totals.right_hits)
    win, loss, hit = rules.rewards(side)
    bonus = (totals.left_bonus, totals.right_bonus)[side]
    earned = win * wins[side] + loss * wins[1 - side] + hit * hits[side] + bonus
    return {
        "wins": wins[side],
        "win_rate": _per_point(wins[side], totals),
        "return": _per_point(earned, totals),
        "rally_length": _per_point(hits[side], totals),
    }


def with_given_names(row: Row, scheme: Scheme) -> Row:
    """Repeat the columns of a side that was given a name under that name."""
    names = {side: one.options.name for side, one in scheme.entrants.items() if side in SIDES}
    return row | {
        name + column.removeprefix(side): value
        for side, name in names.items()
        for column, value in row.items()
        if name and column.startswith(f"{side}_")
    }
