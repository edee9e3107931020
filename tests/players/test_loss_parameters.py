"""A user's loss may use the module's parameters, its extra outputs, and parameters of its own."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from setups import QUICK
from torch import nn

from pongbox.players import DQN, PPO, VPG, ActorCritic
from pongbox.training import train

pytestmark = pytest.mark.slow

SETTINGS = {ActorCritic: {}, VPG: {"steps": 8}, PPO: {}, DQN: {"warmup": 0, "batch": 32}}
each_base = pytest.mark.parametrize("base", SETTINGS)


class Heads(nn.Module):
    def __init__(self, form="tuple"):
        super().__init__()
        torch.manual_seed(0)
        self.form, self.body = form, nn.Linear(8, 16)
        self.scores, self.value, self.aux = nn.Linear(16, 3), nn.Linear(16, 1), nn.Linear(16, 2)

    def forward(self, obs):
        features = self.body(obs).tanh()
        scores, value, aux = self.scores(features), self.value(features), self.aux(features)
        if self.form == "kept":
            self.features = features
        return {
            "dict": {"aux 1": aux[:, 0], "aux 2": aux[:, 1], "v": value, "pi": scores},
            "one tensor": torch.cat([scores, value, aux], dim=1),
            "no value": (scores, aux),
        }.get(self.form, (scores, value, aux))


@pytest.mark.parametrize("form", ["tuple", "dict", "one tensor", "no value", "kept", "called"])
@pytest.mark.parametrize("base", [ActorCritic, DQN])
def test_an_auxiliary_head_is_learnt_however_it_is_reached(base, form):
    class Predicting(base):
        def loss(self, outputs, batch):
            guess, net = outputs.extra, self.model
            if form in ("kept", "called"):
                guess = net.aux(net.features if form == "kept" else net.body(batch.obs).tanh())
            loss, metrics = super().loss(outputs, batch)
            error = (guess - batch.obs[:, :2]).square().mean()
            return loss + 10 * error, metrics | {"error": error}

    rows = train(
        Predicting(model=Heads(form), lr=0.02, **SETTINGS[base]), epochs=12, **QUICK
    ).metrics
    assert rows[-1]["left_error"] < 0.02 < rows[0]["left_error"]


@each_base
@pytest.mark.parametrize("own", [True, False], ids=["own module", "built-in network"])
def test_the_gradient_of_a_term_in_the_parameters_is_exact(base, own, monkeypatch):
    class Shrinking(base):
        def loss(self, outputs, batch):
            return sum(one.square().sum() for one in self.model.parameters()) / 2, {}

    player = Shrinking(**SETTINGS[base], **({"model": Heads()} if own else {}))
    player.start(0)
    taken = []
    monkeypatch.setattr(
        type(player.optimizer), "step", lambda _, w, g, scale, o: (taken.append(g * scale), w)[1]
    )
    train(player, epochs=2, **QUICK)
    np.testing.assert_allclose(taken[0], player.weights, rtol=1e-5, atol=1e-7)


@each_base
def test_parameters_made_in_build_are_learnt_and_unused_ones_stay(base):
    class Tempered(base):
        def build(self):
            super().build()
            self.level, self.idle = nn.Parameter(torch.tensor(0.0)), nn.Linear(2, 2)
            self.heads, self.before = {"probe": nn.Linear(8, 1)}, self.idle.weight.tolist()

        def loss(self, outputs, batch):
            loss, metrics = super().loss(outputs, batch)
            probe = (self.heads["probe"](batch.obs)[:, 0] - batch.obs[:, 1]).square().mean()
            return loss + (self.level - 0.3) ** 2 + probe, metrics | {"probe": probe}

    run = train(Tempered(lr=0.02, weight_decay=0.01, **SETTINGS[base]), epochs=15, **QUICK)
    assert run.left.level.item() == pytest.approx(0.3, abs=0.08)
    assert run.metrics[-1]["left_probe"] < 0.05
    assert run.left.idle.weight.tolist() == run.left.before


def test_a_parameter_that_the_player_does_not_hold_gets_a_note(capsys):
    stray = nn.Parameter(torch.tensor(1.0))

    class Strayed(PPO):
        def loss(self, outputs, batch):
            loss, metrics = super().loss(outputs, batch)
            return stray * loss, metrics

    train(Strayed(), epochs=1, **QUICK)
    assert capsys.readouterr().err.count("neither learnt nor saved") == 1


EVERYTHING = """
import torch
from torch import nn
from pongbox.players import PPO

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.scores, self.aux = nn.Linear(8, 8), nn.Linear(8, 3), nn.Linear(8, 2)
        self.register_buffer("mean", torch.zeros(8))
        self.temperature = 1.0

    def forward(self, obs):
        features = self.body(obs - self.mean).tanh()
        return self.scores(features) / self.temperature, self.aux(features)

class Counting(Net):
    calls = 0

    def forward(self, obs):
        self.calls += 1
        return super().forward(obs)

class Mine(PPO):
    def build(self):
        super().build()
        self.log_alpha = nn.Parameter(torch.tensor(-2.0))

    def loss(self, outputs, batch):
        loss, metrics = super().loss(outputs, batch)
        self.model.mean = 0.9 * self.model.mean + 0.1 * batch.obs.mean(0)
        self.model.temperature *= 0.999
        loss = loss + self.log_alpha * (outputs.entropy().mean().detach() - 0.5)
        return loss + outputs.extra.square().mean() + self.model.body.weight.abs().mean(), metrics

class Stateless(PPO):
    def loss(self, outputs, batch):
        loss, metrics = super().loss(outputs, batch)
        return loss + self.model.network[1].weight.abs().mean(), metrics
"""


def test_all_of_it_resumes_exactly_with_any_workers():
    Path("m.py").write_text(EVERYTHING)
    rivals = ["ppo:model=m.py:Counting,games=16", "m.py:class=Stateless,games=16"]
    setup = QUICK | {"right": "league:every=2", "rival": rivals, "frames_per_epoch": 6000}
    left = "m.py:class=Mine,model=m.py:Net"
    whole, half = train(left, epochs=4, **setup), train(left, epochs=2, workers=2, **setup)
    resumed = train(resume=half.path, code="m.py", epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)
    assert resumed.left.model.temperature == whole.left.model.temperature < 1
    assert resumed.learners["ppo"].model.calls == whole.learners["ppo"].model.calls
    assert whole.left.model.mean.any() and whole.left.log_alpha < -2
