"""Every learner learns, and with its key step switched off it does not."""

import runpy

import numpy as np
import pytest
import torch
from helpers import Given, experience
from setups import ROOT, SMALL, with_options

from pongbox.players import Player
from pongbox.players.store.loading import load_entrant
from pongbox.training import match, train

pytestmark = pytest.mark.slow

SILENT = {"gifs": False, "eval_every": 0, "quiet": True}


def toy_task(player):
    """One decision a point; the right action is 1 where x < 0 and 2 elsewhere. Returns accuracy."""
    rng = np.random.default_rng(0)

    def situations():
        obs = np.zeros((256, 8), np.float32)
        obs[:, 0] = rng.uniform(-1, 1, 256)
        return obs, np.where(obs[:, 0] < 0, 1, 2)

    for _ in range(60):
        obs, answers = situations()
        lineup = player.lineup(16)
        if lineup.trials:
            policy = lineup.policies[0]
            outputs = [
                policy.network.forward(w, policy.encoder(obs)[0]) for w in policy.population[1:]
            ]
            rewards = [np.mean(out.argmax(1) == answers) for out in outputs]
            rollouts = Given(scores=np.array([rewards, np.ones(len(rewards))]))
        else:
            actions = lineup.policies[0].act(obs)
            rewards = 2.0 * (actions == answers) - 1
            rollouts = Given(
                experience(obs[:, None], actions[:, None], rewards[:, None], np.ones((256, 1)))
            )
            player.decisions += 256
        player.update(rollouts, 1)
    obs, answers = situations()
    return np.mean(player.policy().act(obs) == answers)


@pytest.mark.parametrize("name", SMALL)
def test_a_toy_task_is_learnt_and_the_control_is_not(name):
    spec = {"es": "es:population=32", "ga": "ga:population=32", "mfec": "mfec"}.get(
        name, SMALL[name]
    )
    off = {"ga": "sigma=0", "mfec": "table_size=10"}.get(name, "lr=0")  # too few entries to be used
    assert toy_task(load_entrant(spec).player) > 0.9
    assert toy_task(load_entrant(with_options(spec, off)).player) < 0.7


@pytest.mark.parametrize(
    ("spec", "frames", "at_least"),
    [
        ("ac", 6e6, 0.6),
        ("ppo", 3e6, 0.6),
        ("vpg", 2.4e6, 0.4),
        ("vpg:baseline=none", 2.4e6, 0.4),
        ("vpg:baseline=best", 2.4e6, 0.4),
        ("es", 2e7, 0.4),
        ("ga", 1.5e7, 0.3),
        ("dqn", 2e6, 0.3),
        ("mfec:games=64,epsilon_decay=2e4", 1e5, 0.15),
        ("two-memory:games=64,epsilon_decay=2e4", 1e5, 0.15),
        ("ac:obs=pixels", 3e6, 0.25),
        ("ga:obs=pixels,size=16", 6e6, 0.15),
        (f"{ROOT}/examples/custom_player.py:class=Mine", 1e6, 0.2),
    ],
)
def test_each_learner_improves_against_tracker(spec, frames, at_least):
    run = train(spec, frames=frames, frames_per_epoch=frames / 4, **SILENT)
    assert match(run.left, "tracker", points=400).win_rate > at_least


def test_an_untrained_player_does_not_pass_for_a_trained_one():
    assert match(train("ac:lr=0", frames=2e6, **SILENT).left, "tracker").win_rate < 0.12


def test_a_learner_on_the_right_learns_too():
    assert match(train("tracker", "ac", frames=6e6, **SILENT).right, "tracker").win_rate > 0.6


def test_ac_learns_from_an_evolving_opponents_much_larger_rollouts():
    assert match(train("ac", "es:frameskip=1", epochs=10, **SILENT).left, "random").win_rate > 0.9


def test_self_play_improves_against_a_player_never_met():
    assert match(train("ppo", "self", frames=1.5e6, **SILENT).left, "tracker").win_rate > 0.4


def test_evolution_maximises_reward_rather_than_wins():
    run = train("es", rules="win_reward=-1,loss_reward=1", frames=2e7, **SILENT)
    assert match(run.left, "random").win_rate < 0.4


def test_ac_and_the_example_in_plain_torch_take_the_same_steps():
    """Neither flips its inputs here, so the same random numbers give them the same games."""

    class Upright(runpy.run_path(ROOT / "examples/actor_critic.py")["PlainActorCritic"]):
        _flip = "off"

        def start_anew(self, *args):
            Player.start_anew(self, *args)

    how = SILENT | {"epochs": 4, "games": 1024, "frames_per_epoch": 60_000}
    built_in = "ac:symmetry=false,backprop_share=1"
    own, plain = (train(one, **how).left for one in (built_in, Upright()))
    obs = torch.tensor(own.view.samples(64))
    assert own.updates == plain.updates == 4
    torch.testing.assert_close(own.model(obs), plain.model(obs), atol=1e-3, rtol=0)
