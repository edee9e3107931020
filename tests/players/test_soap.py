"""The SOAP optimizer."""

import numpy as np
import pytest
from helpers import assert_same_run
from setups import QUICK, ROOT, SMALL, SMALL_OTHERS, with_options

import pongbox
from pongbox.models.dense import DenseNetwork
from pongbox.players import PPO
from pongbox.players.learning.networks.optimizer import Optimizer


def plain_soap(gradients, lr, rotates_rows):
    """Yield each step for one matrix, in float64, with the mean gradient kept unrotated."""
    rows, columns = gradients[0].shape
    bases, covariances = [np.eye(rows), np.eye(columns)], [0, 0]
    mean = square = np.zeros((rows, columns))
    for step, g in enumerate(gradients):
        covariances = [
            0.99 * old + 0.01 * new
            for old, new in zip(covariances, (g @ g.T, g.T @ g), strict=True)
        ]
        for side in [0, 1][not rotates_rows :] if step % 10 == 0 else ():
            turned = covariances[side] @ bases[side]
            order = np.argsort(-np.diag(bases[side].T @ turned))
            square, bases[side] = square.take(order, side), np.linalg.qr(turned[:, order])[0]
        left, right = bases
        mean, square = 0.9 * mean + 0.1 * g, 0.99 * square + 0.01 * (left.T @ g @ right) ** 2
        spread = np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-8
        yield -lr * left @ (left.T @ mean @ right / (1 - 0.9 ** (step + 1)) / spread) @ right.T


@pytest.mark.parametrize("inputs", [3, 400])
def test_it_takes_the_steps_of_a_plain_twin(inputs):
    """A bias is one more row, and a long side is left as it is."""
    rng, network = np.random.default_rng(0), DenseNetwork([inputs, 4])
    ours = Optimizer(PPO.Settings(optimizer="soap", lr=0.01, max_grad_norm=0), network)
    gradients = rng.normal(size=(35, inputs + 1, 4)) @ rng.normal(size=(4, 4))
    weights = np.zeros(network.size, np.float32)
    for gradient, step in zip(gradients, plain_soap(gradients, 0.01, inputs < 300), strict=True):
        before, weights = weights, ours.step(weights, gradient.astype(np.float32).ravel())
        np.testing.assert_allclose(weights - before, step.ravel(), atol=2e-4)


def test_it_solves_a_skewed_problem_that_adam_does_not():
    rng, network = np.random.default_rng(0), DenseNetwork([16, 4], bias=False)
    skew = np.linalg.qr(rng.normal(size=(16, 16)))[0] * np.logspace(0, -2.5, 16)
    target, errors = rng.normal(size=(16, 4)), {}
    for name in ("adam", "soap"):
        optimizer = Optimizer(PPO.Settings(optimizer=name, lr=0.03), network)
        weights = np.zeros(network.size, np.float32)
        for _ in range(300):
            gradient = skew @ skew.T @ (weights.reshape(16, 4) - target)
            weights = optimizer.step(weights, gradient.astype(np.float32).ravel())
        errors[name] = np.square(weights - target.ravel()).mean()
    assert errors["soap"] < errors["adam"] / 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        *(SMALL[name] for name in ("vpg", "es", "two-memory")),
        *SMALL_OTHERS.values(),
        "ac:model=gru,hidden=8,value_head=separate,steps=2",
        "ppo:obs=pixels,size=8,model=cnn,steps=8",
        f"ppo:model={ROOT}/examples/custom_parts.py:Gated,steps=8",
    ],
)
def test_every_learner_takes_it_and_resumes_exactly_with_any_workers(spec):
    soap, how = with_options(spec, "optimizer=soap"), QUICK | {"frames_per_epoch": 1000}
    whole, adam = (pongbox.train(one, epochs=4, **how) for one in (soap, spec))
    half = pongbox.train(soap, epochs=2, workers=2, **how)
    pongbox.train(resume=half.path, epochs=4, code=f"{ROOT}/examples/custom_parts.py", quiet=True)
    assert_same_run(whole.path, half.path, 4)
    ours, theirs = (getattr(run.left, "dqn", run.left).weights for run in (whole, adam))
    assert np.isfinite(ours).all() and not np.allclose(ours, theirs)


def test_a_fork_may_change_the_optimizer_either_way(trained):
    how = {"gifs": False, "eval_every": 0, "quiet": True}
    soap = pongbox.train(fork=trained, left="ac:optimizer=soap,lr=2e-3", epochs=13, **how)
    adam = pongbox.train(fork=soap.path, left="ac:optimizer=adam", epochs=14, **how)
    assert min(pongbox.match(run, "tracker").win_rate for run in (soap, adam)) > 0.9
