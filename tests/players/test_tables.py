"""Q-learning and SARSA with a table."""

import numpy as np
import pytest
from helpers import Given, experience
from setups import QUICK, QUICK_FLAGS

import pongbox
from pongbox.players import QLearning, Sarsa


def one_update(kind, **settings):
    """Three decisions in two cells, of which the last wins the point."""
    player = kind(bins=2, alpha=0.5, alpha_end=0.5, gamma=0.9, symmetry=False, **settings)
    player.start(0)
    player.q[:] = [[0, 0, 0], [4, 2, 0]]
    obs = np.zeros((3, 1, 8))
    obs[:, 0, 1] = -0.1, 0.1, -0.1
    seen = experience(obs, [[1], [1], [2]], [[0], [0], [1]], [[0], [0], [1]])
    player.update(Given(seen), 1)
    return player.q


def test_the_updates_are_the_textbooks():
    np.testing.assert_allclose(one_update(QLearning), [[0, 1.8, 0.5], [4, 1.81, 0]], rtol=1e-6)
    np.testing.assert_allclose(one_update(Sarsa), [[0, 0.9, 0.5], [4, 1, 0]], rtol=1e-6)


@pytest.mark.parametrize("name", ["q-learning", "sarsa"])
@pytest.mark.slow
def test_it_learns_and_does_not_without_a_step_size(name):
    how = QUICK | {"games": None, "frames_per_epoch": None, "frames": 8e6}
    learnt, idle = (pongbox.train(spec, **how) for spec in (name, f"{name}:alpha=0"))
    assert (
        pongbox.match(learnt, "tracker").win_rate
        > 0.7
        > 0.1
        > pongbox.match(idle, "tracker").win_rate
    )


def test_further_bins_cut_a_variants_inputs():
    rules = {"rules": "variant=wall", "epochs": 1, **QUICK}
    plain, aware = (pongbox.train(spec, **rules) for spec in ("sarsa", "sarsa:bins=4x1x1x1x1x1x3"))
    assert (plain.left.view.inputs, aware.left.view.width) == (None, 10)
    obs = np.zeros((3, 10), np.float32)
    obs[:, 8] = -0.9, 0, 0.9
    assert len(set(aware.left.index(obs)[0])) == 3


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("q-learning:obs=pixels", "too many images"),
        ("neat:obs=pixels", "an image has too many"),
        ("sarsa:bins=100x100x100x100", "100,000,000 cells"),
        ("sarsa:bins=2x2x2x2x2x2x2", "only a variant's inputs"),
        ("sarsa:foresight=true", "no place for foresight"),
    ],
)
def test_what_makes_no_sense_is_refused(cli, spec, said):
    refused = cli("train", "--left", spec, *QUICK_FLAGS)
    assert (refused.status, said in refused.err) == (2, True), refused.err


@pytest.mark.parametrize("spec", ["q-learning", "sarsa", "mfec"])
def test_ties_are_drawn_in_training_and_not_in_a_match(spec):
    spec += ":epsilon=0,epsilon_end=0"
    drawn, greedy = (
        pongbox.record(one, "tracker", points=100).actions for one in (f"{spec},sample=true", spec)
    )
    assert np.bincount(drawn) / len(drawn) == pytest.approx([1 / 3] * 3, abs=0.06)
    assert not greedy.any()
