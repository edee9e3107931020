"""An analysis as one page that works offline."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from ...pong_env.drawing import BALL, HEADER, Painter
from ...pong_env.solving.judge import AT_ONCE
from ...training.curves.figures import as_bytes
from ...viewer.clips import scenes_of
from ...viewer.video import write_video
from ..pages import data_url, render_page
from .blunders import Blunder, JudgedPoint
from .maps import ACTIONS, SPEED, policy_figure, shots_figure, training_figure
from .result import Analysis

CLIPS, FPS, LEAD_IN, HOLD, MOST_AFTER = 6, 25, 30, 40, 100  # the last three are in frames


def verdict_text(verdict: int) -> str:
    if not verdict:
        return "open"
    returns = AT_ONCE - abs(int(verdict))
    when = f"within {returns} return{'s' * (returns > 1)}" if returns else "on this flight"
    return f"{'won' if verdict > 0 else 'lost'} {when}"


def _clip_images(point: JudgedPoint, blunder: Blunder, painter: Painter) -> Iterator[Image.Image]:
    """Yield a clip at half speed, with the verdict on each frame and a pause on the blunder."""
    scenes, names = scenes_of(point.trace), list(ACTIONS)
    first, last = max(blunder.frame - LEAD_IN, 0), min(blunder.frame + MOST_AFTER, len(scenes) - 1)
    for frame in range(first, last + 1):
        painter.caption = verdict_text(point.verdicts[frame - 1] if frame else 0)
        if frame == blunder.frame:
            played = names[point.trace.moves[frame, 0]]
            painter.caption = f"blunder: {played}. {names[blunder.better].title()} would have held"
        image = painter.draw(scenes[frame], None)
        if frame == blunder.frame:
            _mark_move(image, scenes[frame].left, blunder.better, painter.scale)
        yield from [image] * (HOLD if frame in (blunder.frame, last) else 1)


def _mark_move(image: Image.Image, paddle: float, action: int, scale: int) -> None:
    """Draw a move beside the paddle: an arrow, or a square for staying."""
    circle = 38 * scale, (paddle + 128 + HEADER) * scale, 8 * scale
    ImageDraw.Draw(image).regular_polygon(
        circle, 3 if action else 4, 180 * (action == 2), outline=BALL, width=2
    )


def _clips(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """Return the worst blunders, from different points."""
    worst = [
        (point, max(point.blunders, key=lambda one: one.severity))
        for point in analysis.points
        if point.blunders
    ]
    own, other = analysis.players
    for point, blunder in sorted(worst, key=lambda pair: pair[1].severity, reverse=True)[:CLIPS]:
        painter = Painter((own.label, other.label), scale=2)
        with tempfile.TemporaryDirectory() as scratch:
            write_video(
                file := Path(scratch, "clip.gif"), _clip_images(point, blunder, painter), FPS
            )
            url = data_url("gif", file.read_bytes())
        yield {
            "url": url,
            "blunder": blunder,
            "played": list(ACTIONS)[point.trace.moves[blunder.frame, 0]],
            "better": list(ACTIONS)[blunder.better],
            "before": verdict_text(blunder.before),
            "after": verdict_text(blunder.after),
            "result": {1: "won", 0: "drew", -1: "lost"}[point.trace.result],
        }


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
        clips=list(_clips(analysis)),
        shots=picture(shots_figure(analysis)),
        maps=picture(maps),
        has_values=has_values,
        speed=SPEED,
        training=analysis.epochs and picture(training_figure(analysis.epochs)),
    )
