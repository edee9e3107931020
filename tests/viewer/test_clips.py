import gc
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import psutil
import pytest
from PIL import Image, ImageSequence

from pongbox.players import load_policy
from pongbox.pong_env import Rules
from pongbox.pong_env.drawing import BALL, COLOURS, HEADER, LEFT, LINE, RIGHT, Painter
from pongbox.viewer.clips import film, write_clips


def frames_of(path):
    with Image.open(path) as gif:
        assert gif.info["loop"] == 0
        return [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]


def columns_of(frame, colour):
    return np.nonzero((frame[HEADER + LINE :] == COLOURS[colour]).all(axis=2))[1]


def test_a_gif_shows_whole_points_in_real_time():
    pair, rules = (load_policy("tracker"), load_policy("random")), Rules()
    clip = film(*pair, Painter(("tracker", "random"), "epoch 5"), 0, rules)
    write_clips(Path("a.gif"), [clip])
    frames = frames_of("a.gif")
    assert sum(duration for _, duration in frames) == 20 * len(clip.frames)
    assert sum(clip.frames[-1][1]) >= 3
    first, last = frames[0][0], frames[-1][0]
    assert [len(columns_of(first, colour)) for colour in (BALL, LEFT, RIGHT)] == [64, 320, 320]
    assert not np.array_equal(first[:HEADER], last[:HEADER]), "the score changes"
    assert any(columns_of(frame, BALL).max(initial=0) == 255 for frame, _ in frames)
    assert not len(columns_of(last, BALL)), "the missed ball has left the court"


def test_a_caption_tells_players_apart_by_frameskip_and_pixels(cli):
    bars = set()
    for spec in ("frameskip=4", "frameskip=2", "frameskip=4,obs=pixels"):
        assert (
            cli("gif", f"ac:label=A,{spec}", "tracker", "--points", 1, "--out", "a.gif").status == 0
        )
        bars.add(frames_of("a.gif")[0][0][: HEADER + LINE].tobytes())
    assert len(bars) == 3


def test_an_endless_rally_is_bounded(cli):
    rules = "paddle_height=256,frame_limit=100000"
    assert cli("gif", "random", "random", "--rules", rules).status == 0
    with Image.open("random_vs_random.gif") as gif:
        assert (
            10_000 < sum(frame.info["duration"] for frame in ImageSequence.Iterator(gif)) <= 45_000
        )
    assert Path("random_vs_random.gif").stat().st_size < 1e6


@pytest.mark.slow
def test_fifty_recordings_keep_memory_flat():
    random, sizes = load_policy("random"), []
    for seed in range(50):
        write_clips(Path("a.gif"), [film(random, random, Painter(), seed, Rules(), 1)])
        if seed in (9, 49):
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
    assert sizes[1] - sizes[0] < 40e6


def test_a_run_has_a_gif_for_each_save(trained):
    gifs = sorted((trained / "gifs").iterdir())
    assert [gif.stem for gif in gifs] == sorted(path.name for path in trained.glob("epoch_*"))
    assert all(10_000 < gif.stat().st_size < 1e6 for gif in gifs)


@pytest.mark.slow
def test_a_grid_of_epochs_and_mp4(cli, trained):
    assert cli("gif", trained, "--grid", 3, "--points", 1, "--out", "grid.mp4").status == 0
    with imageio.get_reader("grid.mp4") as video:
        assert video.get_meta_data()["size"] == (3 * 256 + 8, 256 + HEADER + LINE)
        assert video.get_meta_data()["fps"] == pytest.approx(50)


def test_a_default_name_overwrites_nothing(cli):
    for _ in range(2):
        cli("gif", "random", "--points", 1)
    assert len(list(Path().glob("random_vs_tracker*.gif"))) == 2
