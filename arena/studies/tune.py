"""Searching one learner's settings, and reporting the winner on seeds that did not choose it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from ...players.store.specs import Spec
from ...training.curves.figures import ShownFigure, colour, save_figure, styled, use_log_x
from ...utils.files.csv_file import write_csv
from ...utils.settings import as_text
from ...utils.user_code.files import blaming_user_files
from ..settings import TuneSettings
from .groups import Group
from .model_selection import ModelSelection, name_of
from .results import Results
from .sampler import Tuner


@blaming_user_files()
def tune(left: Any = None, right: Any = None, *, quiet: bool = False, **settings: Any) -> "Tuning":
    """Search the settings of a learner's spec or class. The settings are the command's flags."""
    players = {side: one for side, one in (("left", left), ("right", right)) if one is not None}
    s = TuneSettings.parse(settings | players, "tune")
    name = name_of(spec := Spec.parse(s.left))
    search = ModelSelection("tune", {name: spec}, s, quiet)
    with search.opened():
        search.tune()
        finalists = {"winner": search.winner(name), "default": search.tuners[name].spec}
        groups = search.on_fresh_seeds({title: (name, one) for title, one in finalists.items()})
        result = Tuning(search.study.path, groups, search.study.meetings(groups), search.tuners)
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
        """The defaults', by seed."""
        return self.groups[1].scores

    @property
    def score(self) -> float:
        """The winner's mean."""
        return fmean(self.scores)

    @property
    def default_score(self) -> float:
        """The defaults' mean."""
        return fmean(self.default_scores)

    @property
    def verdict(self) -> str:
        if self._trials.best.number == 0:
            return "No trial scored higher than the defaults."
        return super().verdict

    @property
    def trials(self) -> list[dict[str, Any]]:
        """A dict for each trial, with its spec and its score in tuning."""
        return [
            {"trial": one.number, "spec": str(one.spec), **one.values}
            | {"score": one.score, "problem": one.problem, "chosen_by": one.chosen_by}
            for one in self._trials.all
        ]

    def _cells(self, group: Group, row: Mapping[str, Any]) -> dict[str, str]:
        return super()._cells(group, row) | {"spec": group.spec}

    def plot(self) -> Figure:
        """Return a figure of each trial's score against each setting."""
        space, trials, best = self._trials.space, self._trials.all, self._trials.best
        across = min(len(space), 3)
        down = -(-len(space) // across)
        with styled():
            figure = ShownFigure((1 + 2.8 * across, 0.4 + 2.3 * down), layout="constrained")
            for index, (name, searched) in enumerate(space.items()):
                axes = figure.add_subplot(down, across, index + 1, xlabel=name)
                axes.set_ylabel("" if index % across else f"{self._scoring.score.words} in tuning")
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
        names = "best", "score", "default_score", "scores", "default_scores", "trials"
        winner, default = self.summary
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
