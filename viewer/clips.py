"""Recording whole points as GIFs and videos."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..engine.loop import Loop
from ..engine.traces import Trace
from ..players.core.policy import Policy
from ..pong_env.court import DRAWN, LEFT_WON, RIGHT_WON, Court
from ..pong_env.drawing import Painter, Scene, leaving
from ..pong_env.rules import FRAMES_PER_SECOND, Rules
from ..utils.seeds import derive
from .video import write_video

AIM_FRAMES, MOST_FRAMES = 12 * FRAMES_PER_SECOND, 45 * FRAMES_PER_SECOND
FEWEST_POINTS, MOST_POINTS = 3, 7
PAUSE_FRAMES = 15
GIF_BYTES = 1_000_000


class Clip(NamedTuple):
    painter: Painter
    frames: list[tuple[Scene, tuple[int, int]]]  # each with the score to show


def _points(left: Policy, right: Policy, count: int, seed: int, rules: Rules) -> Iterator[tuple]:
    """Yield each point's scenes and its status.

    The points are played side by side, and shown one by one.
    """
    court = Court(count, derive(seed, "recording"), rules)
    court.limit_serves(1)
    loop = Loop.between(court, left, right)
    loop.serve()
    states: list[np.ndarray] = []

    def keep() -> None:
        states.append(Scene.columns(court))

    keep()
    loop.run(MOST_FRAMES, keep)
    history = np.array(states)
    for game in range(count):
        rows = history[: court.ages[game] + 1, :, game].tolist()
        yield [Scene.from_row(row) for row in rows], court.status[game]


def _how_it_plays(policy: Policy) -> str:
    frameskip = f"frameskip {policy.frameskip}"
    return f"pixels, {frameskip}" if policy.view.kind == "pixels" else frameskip


def film(
    left: Policy,
    right: Policy,
    painter: Painter,
    seed: int,
    rules: Rules,
    points: int | None = None,
    left_wins: bool = False,
) -> Clip:
    """Film a few whole points, or `points` of them, for at most 45 seconds.

    With `left_wins`, the points that left wins come first.
    """
    painter.details = _how_it_plays(left), _how_it_plays(right)
    played = _points(left, right, 256 if left_wins else points or MOST_POINTS, seed, rules)
    if left_wins:
        played = sorted(played, key=lambda point: point[1] != LEFT_WON)[:MOST_POINTS]
    return _clip(painter, played, points)


def film_traces(points: Sequence[Trace], painter: Painter) -> Clip:
    statuses = {1: LEFT_WON, 0: DRAWN, -1: RIGHT_WON}
    played = (
        ([*map(Scene.from_row, one.scenes.tolist())], statuses[one.result])
        for one in points[:MOST_POINTS]
    )
    return _clip(painter, played)


def _clip(painter: Painter, played: Iterable[tuple], points: int | None = None) -> Clip:
    frames, score = [], (0, 0)
    for number, (scenes, status) in enumerate(played):
        if status in (LEFT_WON, RIGHT_WON):
            scenes += leaving(scenes[-1])
        enough = points is None and number >= FEWEST_POINTS and len(frames) >= AIM_FRAMES
        if number and (enough or len(frames) + len(scenes) + PAUSE_FRAMES > MOST_FRAMES):
            break
        frames += [(scene, score) for scene in scenes]
        score = score[0] + int(status == LEFT_WON), score[1] + int(status == RIGHT_WON)
        frames += [(scenes[-1], score)] * PAUSE_FRAMES
    return Clip(painter, frames[:MOST_FRAMES])


def _images(clips: Sequence[Clip], stride: int) -> Iterator[Image.Image]:
    """Yield frames with the clips in a grid. A clip that ends early starts again."""
    columns = len(clips) if len(clips) <= 4 else math.ceil(math.sqrt(len(clips)))
    rows, (width, height) = math.ceil(len(clips) / columns), clips[0].painter.size
    for index in range(0, max(len(clip.frames) for clip in clips), stride):
        tiles = [painter.draw(*frames[index % len(frames)]) for painter, frames in clips]
        if len(tiles) == 1:
            yield tiles[0]
            continue
        sheet = Image.new("P", (columns * (width + 4) - 4, rows * (height + 4) - 4), 2)
        sheet.putpalette(tiles[0].getpalette() or [])
        for place, tile in enumerate(tiles):
            sheet.paste(tile, (place % columns * (width + 4), place // columns * (height + 4)))
        yield sheet


def write_clips(path: Path, clips: Sequence[Clip]) -> None:
    """Write clips in real time.

    A GIF that would take over 1 MB for each clip drops frames until it fits.
    """
    most_bytes = GIF_BYTES * len(clips) * clips[0].painter.scale ** 2
    for stride in (1, 2, 5):
        write_video(path, _images(clips, stride), FRAMES_PER_SECOND // stride)
        if path.suffix.lower() != ".gif" or path.stat().st_size < most_bytes:
            return
