"""Did training work, and is it still improving? The answer in words, from the ladder's results."""

import math
from typing import NamedTuple

import numpy as np

from ...engine.matches import LADDER
from ...training.curves.curves import series_of, title_of
from ...training.run_files.saved_run import SavedRun
from ...utils.statistics.intervals import Z

RUNGS = {
    "random": "moves at random",
    "tracker": "follows the ball",
    "predictor": "goes to where the ball will arrive",
    "planner": "plans shots that are out of reach",
}


class Progress(NamedTuple):
    learner: str
    verdict: str
    rates: dict[str, tuple[float, float]]  # against each scripted player: at first, and at the end


def _change(before: np.ndarray, after: np.ndarray, points: int) -> int:
    """Return 1 or -1 if the sum of some win rates has risen or fallen beyond luck, or else 0."""
    rates = np.clip([*before, *after], 1 / (points + 1), points / (points + 1))
    gain, error = (after - before).sum(), math.sqrt((rates * (1 - rates)).sum() / points)
    return int(np.sign(gain)) if abs(gain) > Z * error else 0


def progress_of(run: SavedRun, name: str) -> Progress | None:
    """Return None for a learner that has climbed the ladder fewer than two times."""
    found = [series_of(run, "epoch", f"{name}_vs_{rung}") for rung in LADDER]
    series = [one for one in found if one and len(one[0]) > 1]
    if len(series) < len(LADDER):
        return None
    epochs, rates = series[0][0], np.array([one[1] for one in series]).T
    points, title = run.settings.get("eval_points", 1), title_of(run, name)
    verdict = {
        1: f"Training worked: {title} has become stronger",
        0: f"Training has not made {title} measurably stronger",
        -1: f"Training has made {title} weaker",
    }[whole := _change(rates[0], rates[-1], points)]
    # The last third is judged only if there is a result from about its start.
    since = int(np.searchsorted(epochs, epochs[0] + 2 / 3 * (epochs[-1] - epochs[0]), "right")) - 1
    if since and whole > 0:
        verdict += {
            1: ", and was still improving after epoch {}",
            0: ", with no clear gain since epoch {}",
            -1: ", but has got worse since epoch {}",
        }[_change(rates[since], rates[-1], points)].format(round(epochs[since]))
    return Progress(title, f"{verdict}.", dict(zip(LADDER, rates[[0, -1]].T.tolist(), strict=True)))
