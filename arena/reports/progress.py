"""Did training work, and when did it stop working? The answer in words, from test games."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import EngFormatter

from ...engine.matches import LADDER, contestants, play_points
from ...players.store.named_code import Code
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES
from ...pong_env.scores import RETURNS, WINS, Score
from ...training.curves.curves import series_of, title_of
from ...training.run_files.saved_run import SavedRun
from ...utils.machine.resources import one_thread
from ...utils.statistics.intervals import Z
from ...utils.storage.run_folder import spread
from .standings import MOST_EPOCHS

RUNGS = {
    "random": "moves at random",
    "tracker": "follows the ball",
    "predictor": "goes to where the ball will arrive",
    "planner": "plans shots that are out of reach",
}
POINTS_WITH_PARTNER = 200
FALL = 3  # standard errors. A fall is counted from the best of many tests, so it needs more than Z.


class Progress(NamedTuple):
    """One learner's tests, in order. Each array has an entry for each test."""

    learner: str  # its title
    score: Score
    epochs: np.ndarray
    means: np.ndarray
    variances: np.ndarray  # of the means
    tiles: dict[str, np.ndarray]  # the figures whose first and last values are shown large

    def _gain(self, first: int, later: int) -> float:
        """Return the gain from one test to a later one, in standard errors."""
        error = np.sqrt(self.variances[first] + self.variances[later])
        return float((self.means[later] - self.means[first]) / max(error, 1e-12))

    def verdict(self, run: SavedRun, x: str) -> str:
        """Say whether it has improved, and until when. `x` is the axis of the charts."""
        better, worse = "stronger", "weaker"
        if self.score is not WINS:
            better, worse = (f"{word} in {self.score.words}" for word in ("better", "worse"))
        if (whole := self._gain(0, -1)) < -Z:
            return f"Training has made {self.learner} {worse}."
        peak, ending = int(np.argmax(self.means)), ""
        if self._gain(peak, -1) < -FALL:
            ending = f", but it was at its best at {_place(run, x, self.epochs[peak])}"
        if whole <= Z:
            return f"Training has not left {self.learner} measurably {better}{ending}."
        level = next(i for i in range(len(self.means)) if self._gain(i, -1) <= Z)
        if not ending and self.epochs[level - 1] >= (self.epochs[0] + self.epochs[-1]) / 2:
            ending = f", and was still improving after {_place(run, x, self.epochs[level - 1])}"
        elif not ending and level < len(self.means) - 1:
            ending = f", with no clear gain since {_place(run, x, self.epochs[level])}"
        return f"Training worked: {self.learner} has become {better}{ending}."


def places_of(run: SavedRun, x: str, epochs: np.ndarray) -> np.ndarray:
    """Return where some epochs are on an axis, which is a column of metrics.csv."""
    known, places = series_of(run, "epoch", x) or (epochs, epochs)
    return np.interp(epochs, [0, *known], [0, *places])


def _place(run: SavedRun, x: str, epoch: float) -> str:
    place = EngFormatter(places=1, sep="")(places_of(run, x, np.array([epoch]))[0])
    return f"epoch {epoch:.0f}" if x == "epoch" else f"{place} {x} (epoch {epoch:.0f})"


def on_ladder(run: SavedRun, name: str) -> Progress | None:
    """Return None for a learner that has climbed the ladder fewer than two times."""
    found = [series_of(run, "epoch", f"{name}_vs_{rung}") for rung in LADDER]
    series = [one for one in found if one and len(one[0]) > 1]
    if len(series) < len(LADDER):
        return None
    rates, points = np.array([one[1] for one in series]), run.settings.get("eval_points", 1)
    likely = rates.clip(1 / (points + 1), points / (points + 1))
    variances = (likely * (1 - likely)).sum(axis=0) / points / len(LADDER) ** 2
    tiles: dict[str, np.ndarray] = dict(zip(LADDER, rates, strict=True))
    return Progress(title_of(run, name), WINS, series[0][0], rates.mean(axis=0), variances, tiles)


def with_partner(run: SavedRun, name: str, score: Score, code: Code) -> Progress | None:
    """Play each of a learner's saves with whoever it trained with. It needs two saves."""
    epochs, side, values = spread(run.folder.epochs(), MOST_EPOCHS), int(name == "right"), []
    names = SIDES if "right" in run.saved_players else (name, name)
    for epoch in epochs if len(epochs) > 1 else ():
        specs = [Spec(str(run.folder.epoch(epoch)), {"name": one}) for one in names]
        left, right = contestants(specs, None, 0, code)[0]
        assert left.rules
        with one_thread():
            played = play_points(left.policy(), right.policy(), POINTS_WITH_PARTNER, 0, left.rules)
        values.append([played.rewards(side, left.rules), played.hits(side)])
    if not values:
        return None
    rewards, returns = np.array(values, float).swapaxes(0, 1)
    own = returns if score is RETURNS else rewards
    tiles = {"reward": rewards.mean(axis=1), "returns": returns.mean(axis=1)}
    means, variances = own.mean(axis=1), own.var(axis=1, ddof=1) / POINTS_WITH_PARTNER
    return Progress(title_of(run, name), score, np.array(epochs), means, variances, tiles)
