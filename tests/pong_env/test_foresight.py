"""Foresight against what the real game goes on to do."""

from pathlib import Path

import numpy as np
import pytest
import torch
from setups import QUICK, ROOT, SMALL, with_options

from pongbox.arena import tournament
from pongbox.players import load_model, load_policy
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.court import LIVE, Court
from pongbox.pong_env.observations import foresight
from pongbox.pong_env.observations.observer import Observer
from pongbox.training import match, train

COLUMN = {name: 8 + index for index, name in enumerate(foresight.GENERAL)}
UNEVEN = "speed_up=1.3,left_paddle_height=56,right_paddle_height=28,right_paddle_speed=5"


def incoming(rules, side, games=400):
    """Balls a few frames from a side's paddle, which stands somewhere near their path."""
    court, rng, mirror = Court(games, 0, Rules.of(rules)), np.random.default_rng(0), 1 - 2 * side
    court.serve()
    speed = rng.uniform(4, 14, games)
    x = -104 + speed * rng.uniform(0.1, 5.9, games)
    vy = speed * rng.uniform(-1.5, 1.5, games)
    court.ball[:] = mirror * x, rng.uniform(-120, 120, games), -mirror * speed, vy
    court.paddles[side] = np.clip(court.ball[1] + rng.uniform(-30, 30, games), -100, 100)
    court.paddles[1 - side] = rng.uniform(-100, 100, games)
    return court


def seen(court, side):
    return Observer(side).observe(court, load_policy("ppo:foresight=true").view)


def contacts(court, side, action, frames):
    """Hold an action for some frames. Returns the ball's y on that side's line, and the other's."""
    found = np.full((2, court.games), np.nan)
    for frame in range(60):
        court.actions[side] = action * (frame < frames)
        was_live = court.status == LIVE
        court.advance(1)
        for row, line in zip(found, np.array([-104, 104]) * (1 - 2 * side), strict=True):
            now = was_live & np.isnan(row) & (court.ball[0] == line)
            row[now] = court.ball[1][now]
    return found


@pytest.mark.parametrize(("rules", "side"), [(None, 0), (UNEVEN, 0), (UNEVEN, 1)])
def test_arrivals_and_shots_are_those_of_the_game(rules, side):
    obs = seen(incoming(rules, side), side)
    waiting = seen(incoming(rules, side), 1 - side)
    for number, moves in enumerate(foresight.MOVES):
        arrival, landing = contacts(incoming(rules, side), side, 1 + (moves > 0), abs(moves))
        np.testing.assert_allclose(96 * obs[:, COLUMN["arrival y"]], arrival, atol=0.01)
        lands, stretch, _ = obs[:, 8 + foresight.FIRST_SHOT + 3 * number :][:, :3].T
        is_hit = stretch > 0
        np.testing.assert_array_equal(is_hit, np.isfinite(landing))
        assert 0.2 < is_hit.mean() < 0.95
        np.testing.assert_allclose(128 * (lands + obs[:, 6])[is_hit], landing[is_hit], atol=0.1)
        if moves == 0:
            expected = 64 * waiting[:, COLUMN["opponent's shot"]] + 128 * waiting[:, 4]
            np.testing.assert_allclose(expected[is_hit], landing[is_hit], atol=0.1)


def test_the_extremes_bound_every_return_and_are_reached():
    game, rng = foresight.known_physics(Rules(), 0), np.random.default_rng(0)
    y, slope, gap = (torch.tensor(rng.uniform(-s, s, (500, 1))) for s in (100, 1.5, 20))
    low, high = foresight.extremes(y, slope, y + gap, torch.tensor(3.0), game.own, game)
    places = (y + gap + torch.linspace(-12, 12, 2001)).clamp(y - 24, y + 24).clamp(-108, 108)
    landings = foresight.shot(y, slope, places, game.own, game)[0]
    inside = (y + gap).abs()[:, 0] <= 108
    torch.testing.assert_close(low[inside, 0], landings.amin(1)[inside], atol=0.2, rtol=0)
    torch.testing.assert_close(high[inside, 0], landings.amax(1)[inside], atol=0.2, rtol=0)


@pytest.mark.parametrize("side", [0, 1])
def test_an_upside_down_court_gives_the_same_inputs(side):
    court, encoder = incoming(None, 0), load_policy("ppo:foresight=true").encoder
    upright, turned = encoder(seen(court, side))
    court.ball[1::2] *= -1
    court.paddles[:] *= -1
    inputs, flipped = encoder(seen(court, side))
    np.testing.assert_allclose(inputs, upright, atol=1e-5)
    assert (turned != flipped).all()


def test_it_shows_nothing_that_is_hidden():
    def inputs(options, opponent):
        court = incoming(None, 0)
        court.paddles[1] = opponent
        return Observer(0).observe(court, load_policy(f"ppo:foresight=true,{options}").view)

    for options in ("hide=opponent", "transform=hide_opponent"):
        np.testing.assert_array_equal(inputs(options, 50), inputs(options, -20))
    assert (inputs("delay=0", 50) != inputs("delay=0", -20))[:, 8:].any()
    assert not inputs("hide=velocities", 50)[:, 8:].any()


@pytest.mark.slow
@pytest.mark.parametrize("options", ["stack=1", "stack=2,scale_inputs=false", "symmetry=false"])
def test_a_saved_player_takes_plain_observations_and_knows_its_rules(options, cli):
    run = train("tracker", f"ppo:foresight=true,{options}", rules=UNEVEN, epochs=2, **QUICK).path
    policy, model = load_policy(spec := f"{run}:side=right"), load_model(spec)
    wide = Observer(1).observe(incoming(UNEVEN, 1), policy.view)
    plain = wide[..., :8].copy()
    np.testing.assert_array_equal(policy.checked(plain), wide)
    actions = policy.act(plain)
    assert len(set(actions)) > 1
    np.testing.assert_array_equal(model(torch.tensor(plain))[:, :3].argmax(1), actions)
    if options == "stack=1":
        onnxruntime = pytest.importorskip("onnxruntime")
        assert cli("export", spec, "--out", "net.onnx").status == 0
        scores = onnxruntime.InferenceSession("net.onnx").run(None, {"obs": plain})[0]
        np.testing.assert_array_equal(scores[:, :3].argmax(1), actions)


@pytest.mark.parametrize("spec", [*SMALL.values(), f"{ROOT}/examples/custom_player.py"])
def test_every_learner_can_have_it(spec):
    run = train(with_options(spec, "foresight=true"), "self", epochs=2, **QUICK)
    assert run.left.updates and run.left.policy().act(PongEnv(3).observe("left")).shape == (3,)


@pytest.mark.slow
def test_every_result_says_when_it_was_on(cli):
    trained = cli("train", "--left", "ac:foresight=true", "--epochs", 0, "--workers", 1, "--json")
    assert trained.json["foresight"] == ["left"] and "ac+foresight against" in trained.err
    run = trained.json["run"]
    outcome = cli("match", "tracker", run, "--points", 4, "--json")
    assert outcome.json["foresight"] == ["second"] and "ac has foresight" in outcome.err
    assert tournament([run, "tracker"], points=2).as_json()["foresight"] == [run]
    assert "foresight" not in match("tracker", "ac", points=2).as_json()
    cli("report", run, "--out", "page.html")
    assert "has foresight (inputs" in Path("page.html").read_text()


def test_it_is_for_state_players_and_fixed_once_trained(small_run):
    with pytest.raises(ValueError, match="needs obs=state"):
        load_policy("ppo:obs=pixels,foresight=true")
    with pytest.raises(ValueError, match="does not fit foresight=true"):
        load_policy(f"{small_run}:foresight=true")


@pytest.mark.slow
def test_self_play_with_it_soon_rivals_the_planner_and_without_it_does_not():
    def rate(foresight):
        spec = f"ppo:foresight={foresight},frameskip=2,hidden=32,lr=8e-3"
        run = train(spec, "self", frames=3e6, gifs=False, eval_every=0, quiet=True)
        return match(run.left, "planner", points=400).win_rate

    assert rate(True) > 0.25 > 0.1 > rate(False)
