"""An analysis as one page that works offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...training.curves.figures import as_bytes
from ...viewer.web.contents import Contents
from ..pages import data_url, render_page
from .blunders import JudgedPoint
from .chances import NO_ESTIMATE, has_estimate
from .maps import SPEED, policy_figure, shots_figure, training_figure
from .result import Analysis
from .review import reviewed

SHOWN_POINTS = 12


def _worst_blunder(point: JudgedPoint) -> tuple[int, int]:
    return max((one.severity for one in point.blunders), default=(0, 0))


def _viewer_data(analysis: Analysis) -> dict[str, Any]:
    contents, (own, other) = Contents(analysis.rules), analysis.players
    shown = sorted(analysis.points, key=_worst_blunder, reverse=True)[:SHOWN_POINTS]
    points = [reviewed(contents, point, (own.label, other.label)) for point in shown]
    return contents.as_json() | {"players": [], "points": points}


def write_page(analysis: Analysis, names: Sequence[str], path: Path) -> None:
    def picture(figure: Any) -> str:
        return data_url("png", as_bytes(figure, "png", 120))

    maps, has_values = policy_figure(analysis)
    render_page(
        "analysis/page.html",
        path,
        title=" against ".join(names),
        analysis=analysis,
        stats=analysis.statistics,
        data=_viewer_data(analysis),
        depth=analysis.depth,
        review_notes=[] if has_estimate(analysis.rules) else [NO_ESTIMATE],
        shots=picture(shots_figure(analysis)),
        maps=picture(maps),
        has_values=has_values,
        speed=SPEED,
        training=analysis.epochs and picture(training_figure(analysis.epochs)),
    )
