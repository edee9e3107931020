"""The fixed layer that pools images, against plain numpy, torch and saves."""

import numpy as np
import pytest
import torch
from setups import QUICK, SMALL, with_options

from pongbox.players import load_model, load_policy
from pongbox.players.inputs.profiles import Normalisation, column_profiles
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import PongEnv
from pongbox.training import match, train


def images_in_play(size=32, stack=2, rules=None):
    env = PongEnv(100, seed=3, size=size, stack=stack, rules=rules)
    rng, seen = np.random.default_rng(0), []
    for _ in range(40):
        actions = rng.integers(3, size=(2, 100))
        for _ in range(4):
            env.step(*actions)
        seen.append(env.observe("left", "pixels"))
    return np.concatenate(seen)


def with_noise(images, size):
    noise = 255 * size * np.random.default_rng(0).standard_normal(images.shape)
    return np.clip(np.round(images + noise), 0, 255).astype(np.uint8)


def test_profiles_are_each_columns_sum_and_moment():
    images = np.random.default_rng(0).integers(256, size=(9, 3, 19, 19), dtype=np.uint8)
    profiles, flipped = column_profiles(images, Normalisation(), True)
    moments = (images * np.arange(-18, 19, 2)[:, None]).sum(axis=2)
    np.testing.assert_array_equal(flipped, moments[:, -1].sum(axis=1) > 0)
    np.testing.assert_array_equal(profiles[:, :, 0], images.sum(axis=2))
    np.testing.assert_array_equal(profiles[:, :, 1], moments * (1 - 2 * flipped)[:, None, None])


def test_inputs_are_few_of_a_like_size_and_the_same_upside_down():
    encoder, images = load_entrant("es:obs=pixels").player.encoder, images_in_play()
    inputs, flipped = encoder(images)
    assert inputs.shape == (len(images), 16)
    spreads = np.sort(inputs.std(axis=0))  # a paddle's brightness never varies, and is left out
    assert spreads[3] < 1e-3 < 0.3 < spreads[4] < spreads[-1] < 3
    twins, turned = encoder(images[:, :, ::-1])
    np.testing.assert_array_equal(twins[flipped != turned], inputs[flipped != turned])
    assert (flipped != turned).mean() > 0.95


@pytest.mark.slow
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
    noisy = with_noise(images, 0.02)
    scores = load_model(run.path)(torch.tensor(noisy))[:, :3]
    assert np.mean(scores.argmax(1).numpy() == run.left.policy().act(noisy)) > 0.998


@pytest.mark.parametrize("options", ["", ",weights_only=true"])
def test_a_trained_player_keeps_its_pooling_under_other_rules(options):
    first = train("ac:obs=pixels,size=12", epochs=1, **QUICK)
    second = train(
        f"{first.path}:lr=0,lr_min=0{options}", rules="paddle_height=80", epochs=1, **QUICK
    )
    images = images_in_play(12)
    np.testing.assert_array_equal(second.left.policy().act(images), first.left.policy().act(images))


@pytest.mark.parametrize("options", ["bands=0", "scale_inputs=false", "model=cnn"])
def test_it_can_be_switched_off_without_a_note(options, capsys):
    player = train(f"ac:obs=pixels,size=8,{options}", epochs=0, **QUICK).left
    assert player.encoder(images_in_play(8))[0].shape[1:] == (2, 8, 8)
    assert "bands" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_pixel_player_holds_up_under_other_paddles_and_faint_noise():
    run = train("ac:obs=pixels", frames=7e6, gifs=False, eval_every=0, quiet=True)
    trained = match(run, "tracker").win_rate
    assert trained > 0.7
    for rules in ("left_paddle_height=37", "right_paddle_height=41", "paddle_height=44"):
        assert match(run, "tracker", rules=rules).win_rate > trained - 0.1
    for noise in (0.01, 0.03):
        assert match(f"{run.path}:noise={noise}", "tracker").win_rate > trained - 0.1


@pytest.mark.parametrize("name", ["ac", "vpg", "ppo", "dqn", "es", "ga", "mfec", "imitate"])
def test_no_learners_inputs_follow_a_paddles_height_or_faint_noise(name):
    encoder = load_entrant(f"{name}:obs=pixels,frameskip=4").player.encoder

    def inputs(rules=None, noise=0.0):
        env = PongEnv(200, seed=1, rules=rules)
        for frame in range(20):
            env.observe("left", "pixels") if frame % 4 == 0 else None
            env.step(np.arange(200) % 3, np.arange(200) // 3 % 3)
        images = with_noise(env.observe("left", "pixels"), noise)
        return encoder(images, np.zeros(200, bool))[0]

    for changed in (inputs("paddle_height=37"), inputs("paddle_height=48"), inputs(noise=0.02)):
        assert np.sqrt(np.mean(np.square(changed - inputs()))) < 0.15 * inputs().std()


def test_a_pixel_player_sees_heights_that_vary_in_its_game():
    player = train("ac:obs=pixels", rules="paddle_height=24..56", epochs=0, **QUICK).left
    short, tall = (
        player.encoder(PongEnv(4, rules=f"paddle_height={height}").observe("left", "pixels"))[0]
        for height in (24, 56)
    )
    assert np.abs(short - tall).max() > 0.3


@pytest.mark.parametrize(
    "spec", ["ac:obs=pixels", "ppo:obs=pixels,bands=0", "ac:obs=pixels,size=21"]
)
def test_a_models_gradient_in_its_image_is_the_true_one(spec):
    model = load_model(spec).double()
    images = torch.tensor(images_in_play(21 if "21" in spec else 32)[350:358]).double() / 255
    step = 1e-6 * torch.rand(images.shape, generator=torch.Generator().manual_seed(0)).double()
    (slopes,) = torch.autograd.grad(model(images.requires_grad_())[:, 1].sum(), images)
    change = (model(images + step) - model(images - step))[:, 1].sum() / 2
    assert abs(change) > 1e-9
    assert (slopes * step).sum().item() == pytest.approx(change.item(), rel=1e-3)


def test_float_images_run_from_0_to_1():
    images, model = images_in_play()[:50], load_model("ac:obs=pixels")
    with pytest.raises(ValueError, match="divide them by 255"):
        model(torch.tensor(images).float())
    by_row = torch.func.vmap(lambda image: model(image[None])[0])(torch.tensor(images) / 255)
    torch.testing.assert_close(by_row, model(torch.tensor(images)), atol=1e-5, rtol=1e-3)
    policy = load_policy("ac:obs=pixels")
    np.testing.assert_array_equal(policy.act(images / 255), policy.act(images))
