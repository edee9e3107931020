"""What a study found, as plain data for figures and pages. The study's folder keeps it."""

from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import BaseModel

from ...pong_env.scores import SCORES, ScoreName
from ...training.curves.curves import Curve
from ...training.curves.figures import (
    Estimate,
    Line,
    ShownFigure,
    colour,
    draw_intervals,
    draw_lines,
    heat_map,
    line_figure,
    styled,
    use_log_x,
    wrapped,
)
from ...utils.errors import reading
from ...utils.files.text_tables import TextTable
from ...utils.statistics.intervals import Scale, mean_and_radius

FINDINGS = "findings.json"
Numbers = list[float | None]  # None is NaN


class Findings(BaseModel):
    verdict: str
    remarks: list[str]
    tables: list[TextTable]
    protocol: str
    score: ScoreName
    opponents: str  # in words
    points: int
    budget: str  # frames or seconds
    scores: dict[str, list[float]]  # each row's, by seed
    curves: dict[str, list[Numbers]]  # each has its x, its mean, and its interval's radius
    shares: list[Numbers]  # each row's share of the points against each, best first, if they met
    axis: tuple[str, list[float]] | None  # the one number in which the rows differ, and its values

    @classmethod
    def read(cls, folder: Path) -> "Findings | None":
        """Return what the study in a folder last found, if it is one and has finished."""
        with reading(file := folder / FINDINGS):
            return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    @property
    def scale(self) -> Scale:
        return SCORES[self.score].scale

    @property
    def words(self) -> str:
        return SCORES[self.score].words

    @property
    def ranking(self) -> list[str]:
        return sorted(self.scores, key=lambda name: -fmean(self.scores[name]))

    def curves_figure(self, width: float = 5.0, panels: int = 1) -> Figure:
        """Plot each row's score over the budget."""
        lines = [
            Line(name, Curve(*np.array(curve, float)), index)
            for index, (name, curve) in enumerate(self.curves.items())
        ]
        return line_figure(lines, self.budget, self.words, self.scale, width, panels)

    def scores_figure(self, width: float = 5.0) -> Figure:
        """Plot the final scores, with a dot for each seed: against the axis, or else best first."""
        letters, colours = int(5.4 * width), {name: i for i, name in enumerate(self.scores)}
        tallest = max(wrapped(name, letters).count("\n") for name in self.scores)
        height = 0.6 * width if self.axis else 1 + (0.35 + 0.15 * tallest) * len(self.scores)
        with styled():
            figure = ShownFigure((width, min(height, 60)), layout="constrained")
            if self.axis:
                self.draw_along_axis(figure.add_subplot())
                return figure
            rows = {}
            for name in self.ranking:
                mean, ends = self.scale.mean_and_interval(seeds := self.scores[name], self.points)
                rows[name] = Estimate(mean, ends, colours[name], seeds)
            title = f"{self.words} against {self.opponents}"
            draw_intervals(figure.add_subplot(), rows, title, letters, self.scale)
        return figure

    def draw_along_axis(self, axes: Axes) -> None:
        assert self.axis
        (name, values), scores = self.axis, np.array([*self.scores.values()])
        order, step = np.argsort(values), self.scale.step(scores, self.points)
        mean = Curve(np.array(values)[order], *mean_and_radius(scores[order].T, step))
        draw_lines(axes, [Line("", mean, colour=6)], "", self.scale)
        for index, (value, seeds) in enumerate(zip(values, scores, strict=True)):
            axes.plot([value] * len(seeds), seeds, "o", color=colour(index), ms=3)
        axes.set(xlabel=name, ylabel=f"final {self.words}")
        if 0 < 10 * min(values) <= max(values):
            use_log_x(axes)

    def meetings_figure(self) -> Figure:
        return heat_map(self.ranking, np.array(self.shares, float), "row")
