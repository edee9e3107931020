"""The fixed layer that pools images, against plain numpy, torch and saves."""

import numpy as np
import pytest
import torch
from helpers import QUICK, SMALL, with_options

from pongbox.players import load_model, load_policy
from pongbox.players.inputs.pooling import column_profiles
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import PongEnv
from pongbox.training import train


def images_in_play(size=32, stack=2, rules=None):
    env = PongEnv(100, seed=3, size=size, stack=stack, rules=rules)
    rng, seen = np.random.default_rng(0), []
    for _ in range(40):
        actions = rng.integers(3, size=(2, 100))
        for _ in range(4):
            env.step(*actions)
        seen.append(env.observe("left", "pixels"))
    return np.concatenate(seen)


def test_profiles_are_each_columns_sum_and_moment():
    images = np.random.default_rng(0).integers(256, size=(9, 3, 19, 19), dtype=np.uint8)
    profiles, flipped = column_profiles(images, True, np.zeros(0, bool))
    moments = (images * np.arange(-18, 19, 2)[:, None]).sum(axis=2)
    np.testing.assert_array_equal(flipped, moments[:, -1].sum(axis=1) > 0)
    np.testing.assert_array_equal(profiles[:, :, 0], images.sum(axis=2))
    np.testing.assert_array_equal(profiles[:, :, 1], moments * (1 - 2 * flipped)[:, None, None])


def test_inputs_are_few_of_a_like_size_and_the_same_upside_down():
    encoder, images = load_entrant("es:obs=pixels").player.encoder, images_in_play()
    inputs, flipped = encoder(images)
    assert inputs.shape == (len(images), 16)
    spreads = np.sort(inputs.std(axis=0))  # the brightness of a paddle's own band never varies
    assert 0.3 < spreads[4] < spreads[-1] < 3
    twins, turned = encoder(images[:, :, ::-1])
    np.testing.assert_array_equal(twins[flipped != turned], inputs[flipped != turned])
    assert (flipped != turned).mean() > 0.95


@pytest.mark.parametrize(
    ("spec", "size", "stack"),
    [
        ("ac:obs=pixels", 32, 2),
        ("ppo:obs=pixels,symmetry=false,bands=3,lr=1e-4", 15, 1),
        (with_options(SMALL["ga"], "obs=pixels,hide=opponent"), 20, 3),
        (with_options(SMALL["dqn"], "obs=pixels,bands=0"), 8, 2),
    ],
)
def test_the_saved_and_the_exported_player_act_as_the_trained_one(spec, size, stack):
    run = train(f"{spec},size={size},stack={stack}", rules="paddle_height=56", epochs=2, **QUICK)
    images = images_in_play(size, stack, "paddle_height=56")
    actions = run.left.policy().act(images)
    assert len(set(actions)) > 1
    np.testing.assert_array_equal(load_policy(run.path).act(images), actions)
    for model in (load_model(run.path), run.left.model):
        assert np.mean(model(torch.tensor(images))[:, :3].argmax(1).numpy() == actions) > 0.998


@pytest.mark.parametrize("options", ["", ",weights_only=true"])
def test_a_trained_player_keeps_its_pooling_under_other_rules(options):
    first = train("ac:obs=pixels,size=12", epochs=1, **QUICK)
    second = train(
        f"{first.path}:lr=0,lr_min=0{options}", rules="paddle_height=80", epochs=1, **QUICK
    )
    images = images_in_play(12)
    np.testing.assert_array_equal(second.left.policy().act(images), first.left.policy().act(images))


@pytest.mark.parametrize("options", ["bands=0", "scale_inputs=false", "model=cnn"])
def test_it_can_be_switched_off_without_a_note(options):
    player = load_entrant(f"ac:obs=pixels,size=8,{options}").player
    assert player.encoder(images_in_play(8))[0].shape[1:] == (2, 8, 8)
    assert not player.notices
