"""Writing frames as a GIF or an MP4."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from ..utils.atomic import check_output, output
from ..utils.errors import import_extra


def check_video_path(path: Path) -> None:
    check_output(path, ".gif", ".mp4")
    if path.suffix.lower() == ".mp4":
        import_extra("imageio_ffmpeg", "video")


def write_video(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    """Write palette images that share one palette. A GIF cannot go faster than 50 frames/s."""
    with output(path) as scratch:
        if path.suffix.lower() == ".mp4":
            _write_mp4(scratch, frames, fps)
        else:
            _write_gif(scratch, frames, fps)


def _write_gif(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    rest = iter(frames)
    first = next(rest)
    first.save(
        path,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=1000 // fps,
        loop=0,
        optimize=False,
    )


def _write_mp4(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    import imageio.v2 as imageio

    with imageio.get_writer(path, fps=fps, macro_block_size=2) as writer:
        for frame in frames:
            writer.append_data(np.asarray(frame.convert("RGB")))
