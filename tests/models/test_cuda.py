"""Training on a real GPU. These are skipped where torch finds none."""

import sys

import numpy as np
import pytest
import torch
from helpers import assert_same_run, run_ok
from setups import QUICK, ROOT, SETUPS, SMALL, SMALL_OTHERS, with_options

from pongbox.players.store.loading import load_entrant
from pongbox.training import match, train

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

MODULES = """
import torch
from torch import nn

class Untidy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Tanh())
        self.head, self.scale = nn.Linear(16, 3), torch.linspace(1, 2, 8)

    def forward(self, obs):
        return self.head(self.body(obs * self.scale))

class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(8, 3, batch_first=True)

    def forward(self, obs):
        return self.gru(obs[:, None])[0][:, 0] * (1 if obs.abs().max() < 100 else 0)
"""
EXAMPLES = ROOT / "examples"
OWN = [
    *(f"ac:model=modules.py:{name}" for name in ("Untidy", "Branching")),
    *(with_options(SMALL["es"], f"model=modules.py:{name}") for name in ("Untidy", "Branching")),
    with_options(SMALL["dqn"], "model=modules.py:Untidy"),
    with_options(SMALL["es"], "obs=pixels,size=8,model=cnn"),
    f"ppo:steps=8,model={EXAMPLES / 'recurrent.py'}:Elman",
    f"{EXAMPLES / 'recurrent.py'}:class=Reinforce",
    f"{EXAMPLES / 'auxiliary_head.py'}:steps=8,model={EXAMPLES / 'auxiliary_head.py'}",
    f"{EXAMPLES / 'custom_loss.py'}:steps=8",
    f"{EXAMPLES / 'actor_critic.py'}",
    f"{EXAMPLES / 'custom_player.py'}",
    *SMALL_OTHERS.values(),
]
RUNS = [*SETUPS, *({"left": spec} for spec in OWN), {"left": "ac", "rules": "variant=gravity"}]
CODE = [
    "modules.py",
    *(
        EXAMPLES / f"{name}.py"
        for name in ("recurrent", "auxiliary_head", "custom_loss", "actor_critic", "custom_player")
    ),
]
ON_GPU = QUICK | {"device": "cuda"}


@pytest.fixture(autouse=True)
def _modules(tmp_path):
    (tmp_path / "modules.py").write_text(MODULES)


@pytest.mark.parametrize("setup", RUNS, ids=lambda setup: str([*setup.values()])[-70:])
def test_a_resume_on_two_workers_is_exact(setup):
    whole = train(**ON_GPU | setup, epochs=4, workers=1)
    half = train(**ON_GPU | setup, epochs=2, workers=1)
    train(resume=half.path, epochs=4, workers=2, code=CODE, quiet=True)
    assert_same_run(whole.path, half.path, 4)


@pytest.mark.parametrize(
    "spec",
    [
        *("ac", "ac:obs=pixels", "ac:obs=pixels,model=cnn", "ac:model=gru", "ac:model=lstm"),
        *("ac:model=modules.py:Untidy", "ac:model=modules.py:Branching", "dqn", "vpg"),
    ],
)
def test_outputs_and_gradients_are_those_of_the_cpu(spec):
    found = []
    for device in ("cpu", "cuda"):
        player = load_entrant(spec, device=device).player
        inputs = player.encoder(player.view.samples(64))[0]
        memory = np.zeros((16, player.network.memory_size), np.float32)
        starts = np.zeros((4, 16), bool)
        outputs, backward, _ = player.network.unroll(player.weights, inputs, memory, starts)
        found.append(
            (outputs, backward(np.cos(np.arange(outputs.size, dtype="f")).reshape(64, -1)))
        )
    for on_cpu, on_gpu in zip(*found, strict=True):
        np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4 * np.abs(on_cpu).max())


def test_it_learns_and_its_save_goes_on_without_a_gpu(monkeypatch):
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    run = train(device="cuda", epochs=12, workers=1, quiet=True)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + run.left.updates
    assert match(run.path, "tracker", points=400).win_rate > 0.6
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    resume = "train", "--resume", run.path, "--epochs", "13", "--device", "cpu"
    run_ok([sys.executable, "-m", "pongbox.cli", *resume])
    assert (run.path / "epoch_000013").is_dir()
