"""A picture that is made of narrow panels, so that it can be read on a phone."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure, FigureBase

from ...training.curves.figures import NARROW, styled

Panel = Callable[[FigureBase], object]  # draws into the figure that it is given


class Picture(NamedTuple):
    name: str  # as `--picture` takes it
    title: str
    about: str  # how to read it or, if it has no panels, why not
    panels: Sequence[Panel] = ()
    height: float = 2.7  # inches

    def figure(self) -> Figure:
        """Return the panels side by side."""
        with styled():
            figure = Figure((NARROW * len(self.panels), self.height), layout="constrained")
            parts = figure.subfigures(1, len(self.panels), squeeze=False)[0]
            for draw, part in zip(self.panels, parts, strict=True):
                draw(part if len(parts) > 1 else figure)
        return figure

    def figures(self) -> list[Figure]:
        return [self._replace(panels=[panel]).figure() for panel in self.panels]
