"""Known answers, and the compiled parts against torch's."""

import numpy as np
import pytest
import torch
from helpers import Given, experience

from pongbox.models import CNN
from pongbox.models.dense import DenseNetwork
from pongbox.models.torch_network import TorchNetwork
from pongbox.players import (
    DQN,
    PPO,
    VPG,
    ActorCritic,
    EvolutionStrategies,
    Genetic,
    rewards_to_go,
    vpg,
)
from pongbox.players.inputs.encoder import Encoder
from pongbox.players.learning.gradient.losses import ForwardPass, Outputs
from pongbox.players.learning.gradient.policy_gradient import estimate_advantages
from pongbox.players.learning.memories.replay import Transitions
from pongbox.players.learning.networks.optimizer import Optimizer
from pongbox.players.learning.returns import advantages, centred_ranks, decayed, staircase
from pongbox.pong_env import PongEnv


def started(player):
    player.start(0)
    return player


def test_returns_stop_at_a_points_end():
    rewards, ended = np.array([[0], [1], [0], [-1]]), np.array([[0], [1], [0], [1]], bool)
    assert rewards_to_go(rewards, ended, 0.5)[:, 0].tolist() == [0.5, 1, -0.5, -1]
    assert advantages(np.ones((4, 1)), ended, 0.5, 0.5)[:, 0].tolist() == [1.25, 1, 1.25, 1]


def test_bootstrapping_goes_through_a_truncation_and_not_a_termination():
    player = started(ActorCritic(gamma=0.9))
    player.weights = np.zeros_like(player.weights)
    player.weights[-1] = 1  # a constant critic
    batch = experience(
        np.zeros((1, 2, 8)), [[0, 0]], [[0, 0]], [[False, True]],
        truncated=np.array([[True, False]]), final_obs=np.zeros((1, 8), np.float32),
    )  # fmt: skip
    values = ForwardPass(player, batch.obs[0]).values(batch)
    _, targets = estimate_advantages(batch, batch.rewards, *values, player.settings)
    assert targets == pytest.approx([0.9, 0])


def test_ranks_and_schedules():
    assert centred_ranks(np.array([3, 1, 2, 4])) == pytest.approx([1 / 6, -1 / 2, -1 / 6, 1 / 2])
    assert centred_ranks(np.array([1, 1, 5])) == pytest.approx([-0.25, -0.25, 0.5])
    assert staircase(1e-4, 0.96, 500, 0, 5000) == pytest.approx(6.65e-5, rel=1e-3)
    assert staircase(1e-4, 0.96, 500, 9e-5, 5000) == 9e-5
    assert decayed(0.9, 0.1, 500_000, 200_000) == pytest.approx(0.6363, abs=1e-4)
    assert PPO(gamma_per_frame=0.99, frameskip=8).settings.discount_per_decision == pytest.approx(
        0.99**8
    )


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize(
    ("hidden", "activation", "bias"),
    [((), "relu", True), ((9, 5), "relu", False), ((7,), "tanh", True), ((43, 16), "relu", True)],
)
def test_the_compiled_mlp_matches_torch(hidden, activation, bias, pixels):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(150, 3, 7)).astype(np.float32)
    if pixels:
        inputs = (rng.integers(256, size=inputs.shape) * (inputs > 0.5)).astype(np.uint8)
    fast = DenseNetwork([21, *hidden, 4], activation, bias)
    population = rng.normal(0, 0.4, (3, fast.size)).astype(np.float32)
    plain = TorchNetwork(fast.module(population[1]), inputs)
    deltas, members = rng.normal(size=(150, 4)).astype(np.float32), rng.integers(3, size=150)
    results = []
    for network in (fast, plain):
        outputs, backward = network.trace(population[0], inputs)
        results.append([outputs, backward(deltas), network.forward(population[0], inputs)])
        results[-1].append(network.forward_members(population, members, inputs))
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4, rtol=1e-4)


def test_the_cnn_takes_any_image_size():
    assert CNN((3, 21, 21), 4)(torch.zeros(5, 3, 21, 21)).shape == (5, 4)


@pytest.mark.parametrize("rule", ["adam", "rmsprop"])
def test_the_optimizer_matches_torch(rule):
    rng, decay = np.random.default_rng(0), 0.1 if rule == "adam" else 0
    ours = Optimizer(
        PPO.Settings(optimizer=rule, lr=0.01, weight_decay=decay), DenseNetwork([3, 5])
    )
    weights = rng.normal(size=20).astype(np.float32)
    twin = torch.tensor(weights, requires_grad=True)
    make = torch.optim.AdamW if rule == "adam" else torch.optim.RMSprop
    theirs = make([twin], lr=0.01, weight_decay=decay)
    for size in (0.01, 5, 0.1, 1) * 3:
        gradient = rng.normal(0, size, 20).astype(np.float32)
        weights, twin.grad = ours.step(weights, gradient), torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([twin], 0.5)
        theirs.step()
    np.testing.assert_allclose(weights, twin.detach(), atol=1e-5)


def test_the_average_baseline_is_the_mean_of_earlier_returns():
    player, seen = started(VPG(baseline="avg")), []
    for reward in (1, 3, 5):
        batch = experience(
            np.zeros((4, 1, 8)), np.zeros((4, 1), int), np.full((4, 1), reward), np.ones((4, 1))
        )
        seen.append(player.update(Given(batch), 1)["advantage"])
    assert seen == [1, 3 - 1, 5 - 2]


def test_the_best_baseline_is_greedy_plays_return_for_the_whole_point():
    def points(rewards, ends):
        column = np.array(rewards)[:, None]
        return experience(np.zeros((len(ends), 1, 8)), 0 * column, column, np.array(ends)[:, None])

    rollout = Given(points([0, 0, 1, -1], [0, 0, 1, 1]))
    rollout.play_again = lambda *_: points([-1, 0, 1], [1, 0, 1])
    assert vpg.greedy_returns(rollout, None, 0.5).tolist() == [-1, -1, -1, 0.5]


def test_dqn_chooses_online_and_values_with_the_target_network():
    player = started(DQN(gamma=0.5))
    player.weights, player.target = np.zeros_like(player.weights), np.zeros_like(player.weights)
    player.weights[-3:], player.target[-3:] = [0, 1, 0], [9, 4, 7]
    batch = Transitions.zeros(2, player.view.layout())
    batch.rewards[:], batch.terminated[1] = 1, True
    q_values = torch.tensor([[3.5, 0, 0], [-2, 0, 0]])  # against targets of 3 and 1
    assert player.loss(Outputs(q_values), player.batch_of(batch))[0] == (0.125 + 2.5) / 2


def test_es_members_are_antithetic_and_equal_scores_change_nothing():
    player = started(EvolutionStrategies(population=6, weight_decay=0))
    before, members = player.weights, player.lineup(1).policies[0].generation.weights(np.arange(6))
    np.testing.assert_allclose(members[::2] + members[1::2] - 2 * before, 0, atol=1e-6)
    assert np.std(members - before) == pytest.approx(player.settings.sigma, rel=0.1)
    player.update(Given(scores=np.ones((2, 6))), 1)
    np.testing.assert_array_equal(player.weights, before)


def test_ga_keeps_its_elite_unchanged_and_scores_it_afresh():
    player = started(Genetic(population=8, selection=0.25, elite="best"))
    members = player.lineup(1).policies[0].generation.weights(np.arange(8))
    player.update(Given(scores=np.array([[0, 0, 5, 0, 0, 9, 0, 0], np.ones(8)])), 1)
    np.testing.assert_array_equal(player.parents, members[[5, 2]])
    following = player.lineup(1).policies[0].generation.weights(np.arange(8))
    np.testing.assert_array_equal(following[0], members[5])
    player.update(Given(scores=np.array([[0, 1, 0, 0, 0, 0, 0, 0], np.ones(8)])), 1)
    np.testing.assert_array_equal(player.weights, following[1])


def test_gas_usual_elite_is_the_mean_of_its_parents():
    player = started(Genetic(population=8, selection=0.25))
    members = player.lineup(1).policies[0].generation.weights(np.arange(8))
    player.update(Given(scores=np.array([[0, 0, 5, 0, 0, 9, 0, 0], np.ones(8)])), 1)
    following = player.lineup(1).policies[0].generation.weights(np.arange(8))
    np.testing.assert_array_equal([player.weights, following[0]], [members[[5, 2]].mean(0)] * 2)


def test_symmetry_gives_an_observation_and_its_reflection_one_input():
    env, encoder = PongEnv(50), Encoder(symmetry=True, scale=True)
    env.step(np.ones(50, int), np.ones(50, int))
    state, pixels = env.observe("left"), env.observe("left", "pixels")
    signs = np.array([1, -1, 1, -1, -1, -1, -1, -1], np.float32)
    for obs, reflection in ((state, state * signs), (pixels, pixels[:, :, ::-1].copy())):
        (inputs, flipped), (other_inputs, other_flipped) = encoder(obs), encoder(reflection)
        np.testing.assert_array_equal(inputs, other_inputs)
        np.testing.assert_array_equal(flipped, ~other_flipped)


@pytest.mark.parametrize("settings", [{}, {"obs": "pixels"}, {"obs": "pixels", "model": "cnn"}])
def test_a_players_model_gives_its_policys_actions(settings):
    player, env = started(ActorCritic(**settings)), PongEnv(200)
    for _ in range(9):
        env.step(np.arange(200) % 3, np.arange(200) // 3 % 3)
    obs = env.observe("left", player.view.kind)
    outputs = player.model(torch.tensor(obs)).detach().numpy()
    np.testing.assert_array_equal(outputs[:, :3].argmax(axis=1), player.policy().act(obs))
    np.testing.assert_allclose(outputs[:, 3], player.policy().scores(obs)[0][:, 3], atol=1e-5)
