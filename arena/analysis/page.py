"""An analysis as one page that works offline."""

import math
from collections.abc import Sequence
from pathlib import Path

from ...viewer.web.arrays import ArrayStore
from ..learnt.maps import map_pictures
from ..pages import render_page
from .blunders import MISTAKES, JudgedPoint
from .chances import NO_ESTIMATE, has_estimate
from .figures import shots_figures, training_figures
from .result import Analysis
from .review import reviewed

SHOWN_POINTS = 12


def _examples(analysis: Analysis) -> list[JudgedPoint]:
    """Return points with the clearest blunders of each kind, as many as that kind is common."""
    chosen: list[int] = []
    for name, count in analysis.mistakes.items():
        worst = {
            number: max(own)
            for number, point in enumerate(analysis.points)
            if (own := [point.clarity(one) for one in point.blunders if one.mistake == name])
        }
        ranked = [one for one in sorted(worst, key=lambda one: -worst[one]) if one not in chosen]
        chosen += ranked[: math.ceil(SHOWN_POINTS * count / analysis.statistics["blunders"])]
    return [analysis.points[number] for number in chosen] or analysis.points[:SHOWN_POINTS]


def write_page(analysis: Analysis, names: Sequence[str], path: Path) -> None:
    arrays, (own, other) = ArrayStore(), analysis.players
    points = [reviewed(arrays, point, (own.label, other.label)) for point in _examples(analysis)]
    render_page(
        "analysis/page.html",
        path,
        title=" against ".join(names),
        analysis=analysis,
        stats=analysis.statistics,
        meanings=MISTAKES,
        data={"players": [], "points": points, "arrays": arrays.packed()},
        depth=analysis.depth,
        review_notes=[] if has_estimate(analysis.rules) else [NO_ESTIMATE],
        shots=shots_figures(analysis),
        maps=map_pictures(analysis.players[0], analysis.rules),
        training=analysis.epochs and training_figures(analysis.epochs),
    )
