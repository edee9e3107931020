"""The compiled CNN and batched populations against plain torch, and the path that a GPU takes."""

import contextlib
import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from setups import QUICK, SMALL, with_options
from torch import nn

from pongbox.engine.parallel.ray_cluster import gpu_share
from pongbox.models import CNN
from pongbox.models.sparse_cnn import SparseCNN
from pongbox.models.torch_network import TorchNetwork
from pongbox.players import EvolutionStrategies
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env.observations.view import View
from pongbox.training import train
from pongbox.utils.machine.devices import repeatable
from pongbox.utils.seeds import seeded_torch


@pytest.mark.parametrize(
    ("size", "stack", "form"),
    [
        (32, 2, (4, (8, 16), (64, 64), "relu", True)),
        (10, 3, (3, (5, 3, 17), (), "tanh", True)),
        (6, 1, (1, (), (20,), "relu", False)),
    ],
)
@pytest.mark.slow
def test_the_compiled_cnn_is_the_torch_module(size, stack, form):
    rng, images = np.random.default_rng(0), View("pixels", size, stack).samples(600)
    images[3], images[4] = 0, rng.integers(256, size=images.shape[1:])
    network = SparseCNN(CNN(images.shape[1:], *form), images[:2], *form)
    network = pickle.loads(pickle.dumps(network))  # as a worker has it
    weights = rng.normal(0, 0.2, network.size).astype("f")
    outputs, backward = network.trace(weights, images)
    expected, plain_backward = TorchNetwork.trace(network, weights, images)
    np.testing.assert_allclose(outputs, expected, atol=1e-5 * abs(expected).max())
    deltas = rng.normal(size=outputs.shape).astype("f")
    slopes = plain_backward(deltas)
    np.testing.assert_allclose(backward(deltas), slopes, atol=1e-3 * abs(slopes).max())
    np.testing.assert_array_equal(network.forward(weights, images[520:]), outputs[520:])


class Counted(nn.Module):
    calls = 0

    def __init__(self):
        super().__init__()
        self.first, self.gain = nn.Linear(8, 5), nn.Parameter(torch.tensor(1.0))
        self.norm, self.last = nn.BatchNorm1d(5), nn.Linear(5, 3)

    def forward(self, obs):
        Counted.calls += 1
        return {"scores": self.gain * self.last(self.norm(self.first(obs)).tanh())}


class Branching(Counted):
    def forward(self, obs):
        return super().forward(obs if self.gain > 0 else -obs)


@pytest.mark.parametrize(("kind", "calls"), [(Counted, 1), (Branching, 9)])
def test_a_population_of_any_module_is_one_call(kind, calls):
    rng, obs = np.random.default_rng(0), View().samples(300)
    network = TorchNetwork(kind(), obs[:2])
    population = rng.normal(size=(12, network.size)).astype("f")
    members = rng.integers(9, size=300) * (rng.random(300) < 0.3)
    expected = [network.forward(population[one], obs[[i]])[0] for i, one in enumerate(members)]
    assert network.batches_members is (calls == 1)
    Counted.calls = 0
    np.testing.assert_allclose(
        network.forward_members(population, members, obs), expected, atol=1e-4
    )
    assert Counted.calls == calls


def test_a_module_that_cannot_be_batched_says_so(capsys):
    train(EvolutionStrategies(model=Branching(), population=4, trials=1), epochs=1, **QUICK)
    assert "members run one by one" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["es", "dqn", "ppo"])
def test_weights_go_to_a_device_once(name, monkeypatch):
    """cpu:0 stands in for a GPU."""
    spec = with_options(SMALL[name], "magnet=0.1" if name == "ppo" else "hidden=8")
    entrant, uploaded, plain = load_entrant(spec, device="cpu:0"), [], torch.tensor

    def tensor(data, **options):
        if np.shape(data)[-1:] == (entrant.player.network.size,):
            uploaded.append(data)
        return plain(data, **options)

    monkeypatch.setattr(torch, "tensor", tensor)
    monkeypatch.setattr(type(entrant.player), "move_to", lambda *_: None)  # it stays there
    updates = train(entrant.player, epochs=4, **QUICK).left.updates
    assert 1 < updates - 1 <= len(uploaded) <= updates + 2


def test_cuda_is_made_repeatable_and_put_back(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with repeatable("cuda:1"):
        assert torch.are_deterministic_algorithms_enabled() and torch.backends.cudnn.deterministic
        assert not torch.backends.cudnn.benchmark and "CUBLAS_WORKSPACE_CONFIG" in os.environ
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_devices_generator_is_seeded_and_put_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "default_generators", (generator := torch.Generator(),))
    draws = []
    for _ in range(2):
        before = torch.rand(1, generator=generator), generator.get_state()
        with seeded_torch(5):
            draws.append(torch.rand(1, generator=generator))
        assert torch.equal(generator.get_state(), before[1])
    assert draws[0] == draws[1]


def test_a_recurrent_layer_is_differentiated_without_cudnn(monkeypatch):
    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.gru = nn.GRU(8, 3, batch_first=True)

        def forward(self, obs):
            return self.gru(obs[:, None])[0][:, 0]

    asked, obs = [], View().samples(4)
    monkeypatch.setattr(
        "pongbox.models.torch_network.repeatable",
        lambda device, cudnn: contextlib.nullcontext(asked.append(cudnn)),
    )
    for module in (Own(), nn.Linear(8, 3)):
        network = TorchNetwork(module, obs)
        outputs, backward = network.trace(network.initial_weights(None), obs)
        assert backward(outputs).any()
    assert asked == [False, False, True, True]


def test_ray_workers_share_the_clusters_gpus():
    def cluster(gpus):
        return SimpleNamespace(cluster_resources=lambda: {"GPU": gpus})

    assert [gpu_share(cluster(2), "cuda", workers) for workers in (1, 2, 5)] == [1, 1, 0.333]
    assert gpu_share(cluster(2), "cpu", 4) == 0
    with pytest.raises(ValueError, match="no GPUs"):
        gpu_share(cluster(0), "cuda", 4)
