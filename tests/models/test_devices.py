"""What a GPU needs, with torch's `meta` device standing in for one."""

import numpy as np
import pytest
import torch
from torch import nn

from pongbox.players import ActorCritic, TwoMemory
from pongbox.players.store.loading import load_entrant
from pongbox.utils.machine.devices import repeatable


@pytest.fixture
def devices_seen(monkeypatch):
    """The devices that tensors came back from. `meta` has no values, so zeros come back."""
    seen, plain = set(), torch.Tensor.cpu

    def cpu(tensor):
        seen.add(tensor.device.type)
        return torch.zeros(tensor.shape, dtype=tensor.dtype) if tensor.is_meta else plain(tensor)

    monkeypatch.setattr(torch.Tensor, "cpu", cpu)
    return seen


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.scale, self.shifts = nn.Linear(8, 3), torch.ones(8), [torch.zeros(8)]

    def forward(self, obs):
        return self.layer(obs * self.scale + self.shifts[0])


@pytest.mark.parametrize("kind", [ActorCritic, TwoMemory])
@pytest.mark.parametrize(
    "settings", [{}, {"model": Scaled}, {"obs": "pixels", "size": 8, "model": "cnn"}]
)
@pytest.mark.slow
def test_a_player_moves_whenever_it_is_asked_to(kind, settings, devices_seen):
    player = kind(**settings)
    before = [one.clone() for one in player.model.parameters()]
    learner, obs = getattr(player, "dqn", player), player.view.samples(4)
    for device in ("meta", "meta", "cpu"):
        load_entrant(player, device=device).player.examine_for_training()
        devices_seen.clear()
        learner.policy().act(obs)
        outputs, backward = learner.network.trace(learner.weights, learner.encoder(obs)[0])
        assert len(backward(np.ones_like(outputs))) == len(learner.weights)
        assert ("meta" in devices_seen) is (device == "meta")
    assert all(map(torch.equal, before, player.model.parameters()))


@pytest.mark.parametrize("switch", ["old", "new"])
def test_tf32_is_off_and_then_put_back(switch, request):
    backends = torch.backends
    parts = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    request.addfinalizer(lambda: setattr(backends, "fp32_precision", "none"))
    if switch == "old":
        torch.set_float32_matmul_precision("high")
    else:
        backends.fp32_precision = "tf32"
    before = [part.fp32_precision for part in parts]
    with repeatable("cuda"):
        assert [part.fp32_precision for part in parts] == ["ieee"] * 3
        assert not backends.cuda.matmul.allow_tf32 and not backends.cudnn.allow_tf32
    assert [part.fp32_precision for part in parts] == before
