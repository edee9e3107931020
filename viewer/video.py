"""Writing frames as a GIF or an MP4."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from ..utils.errors import import_extra
from ..utils.files.atomic import check_output, output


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
    """Write each frame as the box in which it differs from the last, so that memory stays flat."""
    with path.open("wb") as file:
        last, pending = None, None
        for frame in frames:
            if last is None:
                file.writelines(GifImagePlugin.getheader(frame.copy(), info={"loop": 0})[0])
            box = ImageChops.subtract_modulo(frame, last).getbbox() if last else (0, 0, *frame.size)
            if pending and box:
                file.writelines(GifImagePlugin.getdata(*pending[:2], duration=pending[2]))
            pending = [frame.crop(box), box[:2], 0] if box else pending
            assert pending
            pending[2] += 1000 // fps
            last = frame
        assert pending
        file.writelines([*GifImagePlugin.getdata(*pending[:2], duration=pending[2]), b";"])


def _write_mp4(path: Path, frames: Iterable[Image.Image], fps: int) -> None:
    import imageio.v2 as imageio

    with imageio.get_writer(path, fps=fps, macro_block_size=2) as writer:
        for frame in frames:
            writer.append_data(np.asarray(frame.convert("RGB")))
