"""The bridge to Atari's Pong."""

import sys

import numpy as np
import pytest
from PIL import Image
from setups import ROOT

import pongbox
from pongbox.arena.ale.bridge import Bridge
from pongbox.arena.ale.console import Console
from pongbox.players import Player, Policy, load_policy
from pongbox.pong_env import Rules

pytestmark = pytest.mark.slow

BALL, AGENT, COMPUTER = (236, 236, 236), (92, 186, 92), (213, 130, 74)
SHORT = {"games": 2, "max_frames": 700, "workers": 1, "quiet": True}


class Witness(Policy):
    """Plays as a wavering tracker, and keeps what it was shown beside the emulator's screen."""

    def __init__(self, view, console):
        super().__init__(1, view)
        self.console, self.seen = console, []

    def decide(self, obs, turn):
        self.seen.append((obs[0].copy(), self.console.picture()[34:194]))
        position = self.console.position()
        gap = position.y + 2 * position.vy - position.own + 12 * np.sin(len(self.seen) / 9)
        return np.array([0 if abs(gap) < 12 else 1 + (gap > 0)])


def witnessed(spec, side=0):
    console = Console(0, 0.25, 3000)
    witness = Witness(load_policy(spec).view, console)
    for _ in Bridge(witness, Rules(paddle_speed=20), side, [0], [console]).play():
        pass
    return witness.seen


def centre_on_our_court(field, colour):
    """Find a whole object on the screen, whose walls and paddles' faces are our walls and lines."""
    red, green, blue = (field[..., channel] == colour[channel] for channel in range(3))
    rows, columns = np.nonzero(red & green & blue)
    if len(rows) != (8 if colour == BALL else 64):
        return np.nan, np.nan
    return (80 - (columns.mean() + 0.5)) * 104 / 60, (rows.mean() + 0.5 - 80) * 124 / 81.5


@pytest.mark.parametrize("side", [0, 1])
def test_the_state_is_where_things_are_on_the_screen(side):
    seen = witnessed("tracker", side)
    obs = np.array([one for one, _ in seen])
    ball, own, other = (
        np.array([centre_on_our_court(field, colour) for _, field in seen])
        for colour in (BALL, AGENT, COMPUTER)
    )
    in_court = abs(ball[:, 0]) < 100
    assert in_court.sum() > 600
    assert np.nanmean(own[:, 0]) < -100 < 100 < np.nanmean(other[:, 0])
    for column, truth in ((0, ball[:, 0]), (1, ball[:, 1]), (4, own[:, 1]), (6, other[:, 1])):
        errors = (128 * obs[:, column] - truth)[in_court]
        assert (abs(np.nanmean(errors)) < 2, np.nanstd(truth) > 20) == (True, True), column
        assert np.nanquantile(abs(errors), 0.9) < 3, column
    steps = np.diff(ball, axis=0)[in_court[1:]]
    assert np.nanquantile(abs(16 * obs[1:, 2:4][in_court[1:]] - steps), 0.9) < 0.1


def test_a_pixel_player_sees_the_screen_as_it_sees_our_game():
    errors, masses, places = [], [], 8 * np.arange(32) - 124
    for (_, image), field in witnessed("ac:obs=pixels"):
        ball, own = (centre_on_our_court(field, colour) for colour in (BALL, AGENT))
        if abs(ball[0]) < 80 and abs(ball[1]) < 115 and np.isfinite(own[1]):
            middle, paddle = image[:, 4:28].astype(float), image[:, :4].astype(float)
            found = [
                np.average(places[4:28], weights=middle.sum(0)),
                np.average(places, weights=middle.sum(1)),
                np.average(places[:4], weights=paddle.sum(0)),
                np.average(places, weights=paddle.sum(1)),
            ]
            errors.append(np.subtract(found, [*ball, -112, own[1]]))
            masses.append(middle.sum())
    assert len(errors) > 300
    assert abs(np.array(errors)).max() < 3
    assert np.median(masses) == pytest.approx(255, abs=5)  # our ball is one whole pixel


class Still(Player):
    def policy(self, sample=False):
        class Staying(Policy):
            def act(self, obs):
                return np.zeros(len(obs), int)

        return Staying()


def test_the_bridge_chooses_no_move():
    result = pongbox.atari(Still(), games=1, quiet=True)
    assert (result.scores, result.interval, result.games[0].is_finished) == ([-21], None, True)


def test_games_repeat_by_seed_with_any_workers():
    given = SHORT | {"games": 6, "max_frames": 1500}
    first, again, other = (
        pongbox.atari("tracker:noise=0.1", **given | changes).games
        for changes in ({}, {"workers": 2}, {"seed": 1})
    )
    assert first == again != other
    assert len(set(first)) > 1


@pytest.mark.parametrize(
    "spec",
    [
        "ppo:model=lstm,hide=velocities,delay=2",
        "ac:obs=pixels,model=cnn,delay=3,flicker=0.1,transform=hide_opponent",
        "master",
        "planner",
        "solver:depth=1",
        "grandmaster:depth=1,proofs=1",
        f"{ROOT}/examples/custom_player.py",
        lambda obs: 1 + (obs[:, 1] > obs[:, 4]),
    ],
    ids=["lstm", "cnn", "master", "planner", "solver", "grandmaster", "class", "function"],
)
def test_any_player_can_go(spec):
    for game in pongbox.atari(spec, **SHORT).games:
        assert (game.frames, game.is_finished) == (700, False)


def test_the_command_its_film_and_its_remarks(cli, monkeypatch):
    done = cli("atari", "tracker", "--games", 2, "--max-frames", 600, "--gif", "a.gif", "--json")
    assert done.json["mean_score"] == np.mean(done.json["scores"])
    assert (done.json["sticky"], done.json["decides_every"]) == (0.25, 2)
    assert ("not comparable" in done.err, "reached the cap" in done.err) == (True, True)
    assert Image.open("a.gif").n_frames > 150
    monkeypatch.setitem(sys.modules, "ale_py", None)
    refused = cli("atari", "tracker")
    assert (refused.status, "[atari]" in refused.err) == (2, True)


def test_the_recipe_in_brief_beats_the_computer():
    config = ROOT / "examples/atari.toml"
    run = pongbox.train(config=config, frames=6e6, workers=1, quiet=True)
    assert pongbox.atari(run, **SHORT | {"max_frames": 6000}).mean_score > 0
