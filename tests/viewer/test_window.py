import os
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pygame
import pytest
from helpers import run_ok, spawn, timeless, wait_until
from PIL import ImageGrab
from setups import QUICK, QUICK_FLAGS

from pongbox.engine.matches import contestants
from pongbox.pong_env.drawing import COLOURS, HEADER, LEFT, RIGHT
from pongbox.training import match, train
from pongbox.utils.storage.run_folder import RunFolder
from pongbox.viewer.live import _show_feed, following, matchup_of
from pongbox.viewer.window import Show, Window


def source(*specs):
    (left, right), rules = contestants(specs, None, 0, humans=True)
    return lambda: matchup_of(left, right, rules)


@pytest.fixture
def window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    yield lambda *specs: Window(source(*specs), 50)
    pygame.display.quit()


def press(window, *keys, ticks=1):
    for key in keys:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
    alive = all(window.tick() for _ in range(ticks))
    for key in keys:
        pygame.event.post(pygame.event.Event(pygame.KEYUP, key=key))
    return alive


def test_pause_step_speed_and_close(window):
    shown = window("tracker", "predictor")
    press(shown, ticks=3)
    press(shown, pygame.K_SPACE, ticks=5)
    assert shown.show.loop.tick == 3
    press(shown, pygame.K_PERIOD, ticks=5)
    assert shown.show.loop.tick == 4
    press(shown, pygame.K_SPACE, pygame.K_EQUALS, pygame.K_EQUALS, ticks=8)
    assert shown.show.loop.tick == 4 + 15
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    assert not shown.tick()


@pytest.mark.parametrize(
    "specs",
    [
        ("ac:obs=pixels", "dqn"),
        ("random", "mfec"),
        ("ac:model=gru,stack=2,delay=3", "solver:depth=2"),
    ],
)
def test_looking_inside_changes_nothing(window, specs):
    shown, plain = window(*specs), Show(source(*specs), 0, None)
    press(shown, pygame.K_TAB, ticks=30)
    for _ in range(30):
        plain.step()
    assert shown.screen.surface.get_width() > 900
    assert shown.show.scene == plain.scene


def test_humans_have_their_own_keys(window):
    two = window("human", "human")
    press(two, pygame.K_w, pygame.K_DOWN, ticks=30)
    assert (two.show.scene.left, two.show.scene.right) == (-20, 20)
    one = window("human", "tracker")
    press(one, pygame.K_DOWN, ticks=30)
    assert one.show.scene.left == 20


def test_a_game_waits_for_a_key_and_offers_levels(window):
    shown = window("human", "medium")
    shown.levels = {name: source("human", name) for name in ("easy", "medium", "hard")}
    press(shown, pygame.K_3, ticks=60)
    assert (shown.show.loop.tick, shown.show.matchup.names[1]) == (0, "hard")
    press(shown, pygame.K_SPACE, ticks=30)
    assert shown.show.loop.tick == 5


def test_the_court_keeps_its_shape_in_a_window_of_any_size(window):
    shown = window("tracker", "tracker")
    shown.screen.surface = pygame.display.set_mode((1500, 3 * 292 + 26))
    press(shown)
    is_paddle = (pygame.surfarray.array3d(shown.screen.surface) == COLOURS[LEFT]).all(axis=2)
    assert is_paddle[:, 3 * HEADER :].sum() == (3 * 8) * (3 * 40)


def test_a_stand_in_for_a_person_finds_the_levels_in_order():
    for level, rate in (("easy", 0.7), ("medium", 0.45), ("hard", 0.2)):
        won = match("predictor:delay=8,noise=0.01", level).win_rate
        assert won == pytest.approx(rate, abs=0.06)


def test_a_game_ends_at_eleven():
    show = Show(source("human", "planner"), 0, 11)
    for _ in range(5000):
        show.step()
    assert (show.score[1], show.winner) == (11, "planner")


def test_following_a_run_picks_up_new_epochs():
    run = train(epochs=1, **QUICK)
    newest = following(RunFolder(run.path), None, ())
    assert newest().caption == "epoch 1"
    train(resume=run.path, epochs=2)
    assert newest().caption == "epoch 2"


@pytest.fixture
def display(monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    args = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x700x24", "-nolisten", "tcp"]
    args.append("-noreset")  # or it resets after each screenshot, refusing a window that is opening
    with subprocess.Popen(
        args, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def paddle_rows(colour):
    """The screen rows of a paddle: columns of its colour that are as tall as one."""
    shot = np.array(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]).convert("RGB"))
    mask = (abs(shot - np.array(COLOURS[colour])) < 6).all(axis=2)  # scaling dims it a little
    return (
        np.flatnonzero(mask[:, mask.sum(axis=0) >= 80].all(axis=1))
        if mask.sum(axis=0).max() >= 80
        else []
    )


@pytest.mark.slow
def test_real_keys_move_a_paddle_in_a_real_window(display):
    with spawn("play", "--points", 1000) as game:
        wait_until(lambda: len(paddle_rows(LEFT)))
        start = paddle_rows(LEFT)[0]
        run_ok(["xdotool", "mousemove", "512", "350", "keydown", "w"])
        wait_until(lambda: min(paddle_rows(LEFT), default=start) < start - 2 * HEADER)
        run_ok(["xdotool", "keyup", "w", "key", "space", "key", "f"])
        wait_until(lambda: len(paddle_rows(LEFT)) > 88)  # the paddle has grown with the court
        run_ok(["xdotool", "key", "q"])
        out, err = game.communicate(timeout=30)
    assert (game.returncode, out.split()[::4]) == (0, ["you", "medium"]), err


@pytest.mark.slow
def test_training_goes_on_while_watched_and_after_the_window_closes(display):
    with spawn(
        "train", "--watch", "--out", "run", "--epochs", "1e9", "--save-every", "1e9", *QUICK_FLAGS
    ) as run:
        wait_until(lambda: len(paddle_rows(RIGHT)))
        run_ok(["xdotool", "mousemove", "512", "350", "key", "Escape"])
        wait_until(lambda: not len(paddle_rows(RIGHT)))
        epochs = len(timeless("run"))
        wait_until(lambda: len(timeless("run")) > epochs)
        (viewer,) = psutil.Process(run.pid).children()
        run.terminate()
        run.wait(60)
    assert not viewer.is_running()


def test_a_window_that_fails_in_its_own_process_says_so(capsys):
    Path("feed").write_bytes(pickle.dumps(source("tracker", "tracker")()))
    _show_feed({}, Path("feed"))
    assert "the window failed" in capsys.readouterr().err
