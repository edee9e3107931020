"""Backpropagating a share of the decisions."""

import numpy as np
import pytest
from helpers import assert_same_run
from setups import QUICK

import pongbox
from pongbox.models.dense import DenseNetwork
from pongbox.players import PPO, ActorCritic
from pongbox.players.learning.gradient.selective_backprop import draw_rows
from pongbox.players.learning.networks.network_policy import NetworkPolicy

pytestmark = pytest.mark.slow

SMALL = {"games": 32, "steps": 8, "hidden": (16, 16), "backprop_share": 0.25}
SHORT = QUICK | {"frames_per_epoch": 4000}


def test_each_row_counts_once_on_average_and_large_ones_are_always_drawn():
    rng = np.random.default_rng(0)
    deltas = (rng.normal(size=(400, 4)) * rng.lognormal(size=(400, 1))).astype(np.float32)
    deltas[:40] = 0
    starts, total, times = (np.arange(4000) + 0.5) / 4000, np.zeros((400, 4)), np.zeros(400)
    for start in starts:
        rows, scaled = draw_rows(deltas, 0.25, start)
        assert 97 <= len(rows) <= 101
        total[rows] += scaled
        times[rows] += 1
    np.testing.assert_allclose(total / len(starts), deltas, atol=0.01)
    largest = np.argsort(np.square(deltas).sum(axis=1))[-5:]
    assert (times[largest] == len(starts)).all() and not times[:40].any()


def test_a_gradient_that_is_not_finite_is_passed_on():
    deltas = np.ones((50, 4), np.float32)
    deltas[7, 1] = np.nan
    assert np.isnan(draw_rows(deltas, 0.1, 0.5)[1]).any()


@pytest.mark.parametrize(("kind", "part"), [("ac", 0.25), ("ppo", 0.25), ("vpg", 0.9)])
def test_the_gradient_is_on_average_that_of_the_whole_batch(kind, part):
    """Without a learning rate both runs play the same games, and Adam's mean is the gradients'."""
    spec = f"{kind}:lr=0,max_grad_norm=0,hidden=16,entropy=0"
    how = QUICK | {"epochs": 1, "games": 512, "frames_per_epoch": 3e5}
    whole, some = (pongbox.train(f"{spec},backprop_share={share}", **how) for share in (1, part))
    assert some.metrics[-1]["left_loss"] == whole.metrics[-1]["left_loss"]
    exact, estimate = whole.left.optimizer.mean, some.left.optimizer.mean
    assert 0 < np.linalg.norm(estimate - exact) < 0.2 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("kind", "settings", "how"),
    [
        (ActorCritic, {}, {"right": "self"}),
        (ActorCritic, {"backprop_share": 1}, {"right": "tracker"}),
        (ActorCritic, {"magnet": 0.1}, {"games": 128}),  # only the first step's records still hold
        (ActorCritic, {"obs": "pixels", "size": 16}, {"right": "league:every=1"}),
        (ActorCritic, {"value_head": "separate", "sticky": 0.2}, {"right": "vpg:frameskip=3"}),
        (PPO, {"passes": 2}, {"right": "self", "rules": "frame_limit=60"}),
    ],
)
def test_what_was_recorded_in_play_changes_no_result(kind, settings, how, monkeypatch):
    rows, run = [], DenseNetwork._run

    def counted(network, population, members, inputs, tape):
        rows[-1] += len(inputs)
        return run(network, population, members, inputs, tape)

    def train():
        rows.append(0)
        return pongbox.train(kind(**SMALL | settings), epochs=3, **SHORT | how | {"workers": 1})

    monkeypatch.setattr(DenseNetwork, "_run", counted)
    with_records = train()
    never = property(lambda _: False, lambda *_: None)
    monkeypatch.setattr(NetworkPolicy, "records_scores", never)
    np.testing.assert_array_equal(with_records.left.weights, train().left.weights)
    assert rows[0] < rows[1]


@pytest.mark.parametrize("left", ["ac", "ppo:obs=pixels,size=8,model=cnn", "vpg"])
def test_it_resumes_exactly_with_any_workers_in_the_middle_of_a_rollout(left):
    spec = left + ",:"[":" not in left] + "backprop_share=0.3,games=32,steps=7"
    both = spec, "ac:backprop_share=0.2,games=32,steps=5"
    whole = pongbox.train(*both, epochs=4, **SHORT)
    half = pongbox.train(*both, epochs=2, **SHORT | {"workers": 2})
    pongbox.train(resume=half.path, epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)


def test_a_network_with_a_memory_is_told_that_it_needs_the_whole_batch(capsys):
    spec = "ppo:model=gru,hidden=8,games=32"
    whole, told = (
        pongbox.train(spec + end, epochs=1, **SHORT) for end in ("", ",backprop_share=0.5")
    )
    np.testing.assert_array_equal(whole.left.weights, told.left.weights)
    assert "backprop_share=0.5 has no effect" in capsys.readouterr().err


def test_a_config_from_before_the_setting_still_repeats_its_self_play():
    first = pongbox.train("ac:backprop_share=1,hidden=16", "self", epochs=1, **SHORT)
    config = first.path / "config.toml"
    config.write_text(config.read_text().replace("backprop_share = 1.0\n", ""))
    assert "backprop_share" not in config.read_text()
    assert_same_run(first, pongbox.train(config=config, quiet=True), 1)
