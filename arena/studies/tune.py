"""Searching one learner's settings, and reporting the winner on seeds that did not choose it."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from ...players.store.specs import Spec
from ...training.curves.figures import ShownFigure, colour, save_figure, styled, use_log_x
from ...utils.files.csv_file import write_csv
from ...utils.files.text_tables import TextTable
from ...utils.settings import as_text
from ...utils.statistics.significance import differences, gap_in_words
from ...utils.user_code.files import blaming_user_files
from ..settings import TuneSettings
from .model_selection import ModelSelection
from .results import Results
from .sampler import Tuner


@blaming_user_files()
def tune(left: Any = None, right: Any = None, *, quiet: bool = False, **settings: Any) -> "Tuning":
    """Search the settings of a learner's spec or class. The settings are the command's flags."""
    players = {side: one for side, one in (("left", left), ("right", right)) if one is not None}
    s = TuneSettings.parse(settings | players, "tune")
    name = str(spec := Spec.parse(s.left)).removeprefix("<python>:")
    search = ModelSelection("tune", {name: spec}, s, quiet)
    with search.opened():
        search.tune()
        finalists = {"winner": search.winner(name), "default": search.trials[name].spec}
        groups = search.on_fresh_seeds({title: (name, one) for title, one in finalists.items()})
        result = Tuning(search.study.path, groups, search.scoring, search.trials)
        result.write_files()
    return result


@dataclass(frozen=True, repr=False)
class Tuning(Results):
    """What `tune` found. Its scores are from seeds that had no part in choosing the winner."""

    @property
    def _trials(self) -> Tuner:
        return next(iter(self.tunings.values()))

    @property
    def best(self) -> str:
        """The winner, as a spec to paste."""
        return self.groups[0].spec

    @property
    def scores(self) -> list[float]:
        """The winner's, by seed."""
        return self.groups[0].scores

    @property
    def default_scores(self) -> list[float]:
        return self.groups[1].scores

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def default_score(self) -> float:
        return fmean(self.default_scores)

    @property
    def verdict(self) -> str:
        if self._trials.best.number == 0:
            return "No trial scored higher than the defaults."
        scores = {"the winner": self.scores, "the default": self.default_scores}
        return gap_in_words(differences(scores, self.points)[0])

    @property
    def trials(self) -> list[dict[str, Any]]:
        return [
            {"trial": one.number, "spec": str(one.spec), **one.values}
            | {"score": one.score, "problem": one.problem, "chosen_by": one.chosen_by}
            for one in self._trials.all
        ]

    def tables(self) -> list[TextTable]:
        verdict, specs = self.verdict[0].upper() + self.verdict[1:], [g.spec for g in self.groups]
        return [self.score_table(verdict, "", self.groups, {"spec": specs})]

    def plot(self) -> Figure:
        """Return a figure of each trial's score against each setting."""
        space, trials, best = self._trials.space, self._trials.all, self._trials.best
        across = min(len(space), 3)
        down = -(-len(space) // across)
        with styled():
            figure = ShownFigure((1 + 2.8 * across, 0.4 + 2.3 * down), layout="constrained")
            for index, (name, searched) in enumerate(space.items()):
                axes = figure.add_subplot(down, across, index + 1, xlabel=name, ylim=(-0.03, 1.03))
                axes.set_ylabel("" if index % across else "score in tuning")
                if searched.is_log and trials[0].values[name]:
                    use_log_x(axes)
                if searched.choices:
                    axes.xaxis.update_units(list(searched.choices))
                for number, (title, mark, shown) in enumerate(
                    (
                        ("trials", "o", trials),
                        ("default", "s", trials[:1]),
                        ("winner", "*", [best]),
                    )
                ):
                    xs = [one.values[name] for one in shown]
                    xs = [*map(as_text, xs)] if searched.choices else xs
                    ink = {"color": colour(number), "label": None if index else title}
                    axes.plot(xs, [one.score for one in shown], mark, ms=4 + 3 * number, **ink)
            figure.legend(loc="outside lower center", ncols=3)
        return figure

    @property
    def figure(self) -> Path:
        return self.path / "tuning.png"

    def as_json(self) -> dict[str, Any]:
        names = "best", "score", "default_score", "scores", "default_scores", "verdict", "trials"
        winner, default = map(self.figures_of, self.groups)
        return (
            {name: getattr(self, name) for name in (*names, "figure")}
            | {"interval": winner["interval"], "default_interval": default["interval"]}
            | {"space": {name: str(one) for name, one in self._trials.space.items()}}
            | super().as_json()
        )

    def write_files(self) -> None:
        super().write_files()
        write_csv(self.path / "trials.csv", self.trials)
        save_figure(self.plot(), self.figure)
        save_figure(self.curves_figure(), self.path / "curves.pdf")
