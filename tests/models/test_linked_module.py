"""The module that a user passes, `player.model` and what is saved are one set of values."""

import copy

import numpy as np
import pytest
import torch
from helpers import assert_same_run
from safetensors.numpy import load_file
from setups import QUICK, ROOT
from torch import nn

from pongbox.players import (
    DQN,
    PPO,
    VPG,
    EvolutionStrategies,
    Genetic,
    TwoMemory,
    load_model,
    load_policy,
)
from pongbox.training import check_player, match, train

OBS = torch.rand(256, 8, generator=torch.Generator().manual_seed(0)) * 2 - 1
REPLAY = {"replay_size": 2000, "warmup": 64, "batch": 32}
LEARNERS = {
    PPO: {"steps": 8, "magnet": 0.1, "weight_decay": 0.1},
    VPG: {"steps": 8},
    DQN: REPLAY,
    TwoMemory: REPLAY | {"steps": 8, "table_size": 300, "k": 3},
    EvolutionStrategies: {"population": 8, "trials": 2},
    Genetic: {"population": 8, "trials": 2, "selection": 0.5, "sigma": 0.5},
}
each_learner = pytest.mark.parametrize("kind", LEARNERS)


class Net(nn.Module):
    def __init__(self, swapped=False, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        layers = {"body": nn.Linear(8, 8), "middle": nn.Linear(8, 8), "head": nn.Linear(8, 3)}
        for name in reversed(layers) if swapped else layers:
            setattr(self, name, layers[name])
        self.register_buffer("gain", torch.tensor(4.0))

    def forward(self, obs):
        return self.head(self.middle(self.body(self.gain * obs).tanh()).tanh())


def values(module):
    return torch.cat([one.detach().flatten() for one in module.parameters()])


@pytest.mark.slow
@each_learner
def test_the_order_of_layers_changes_neither_play_nor_resume(kind):
    whole, half = (train(kind(model=Net(), **LEARNERS[kind]), epochs=n, **QUICK) for n in (4, 2))
    assert any(
        name.endswith("body.weight")
        for name in load_file(half.path / "epoch_000002/left.safetensors")
    )
    train(resume=half.path, code=[again := Net(swapped=True, seed=1)], epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)
    assert torch.equal(again(OBS), whole.left.model(OBS))


@each_learner
@pytest.mark.parametrize("own", [True, False], ids=["own module", "built-in network"])
def test_training_goes_on_from_a_loaded_state_dict(kind, own):
    player = kind(**LEARNERS[kind], **({"model": Net()} if own else {}))
    train(player, "ac", epochs=1, **QUICK)
    model = player.model
    model.load_state_dict({name: one + 5 for name, one in model.state_dict().items()})
    assert train(player, epochs=2, **QUICK).left.model is model
    assert 4 < values(model).mean() < 6 and values(model).std() > 0


def test_a_match_plays_the_module_as_it_is_now():
    player = PPO(model=nn.Linear(8, 3, bias=False))
    follows = torch.outer(torch.tensor([0.0, -1, 1]), torch.tensor([0.0, 1, 0, 0, -1, 0, 0, 0]))
    rates = []
    for weight in (follows, -follows):
        player.model.load_state_dict({"weight": weight})
        rates.append(match(player, "random", points=100).win_rate)
    assert rates[0] > 0.8 > 0.5 > rates[1]


def test_what_a_loss_does_to_the_weights_is_kept():
    class Clipping(PPO):
        def loss(self, outputs, batch):
            self.model.weight.data.clamp_(-0.01, 0.01)
            return super().loss(outputs, batch)

    torch.manual_seed(0)
    run = train(Clipping(model=nn.Linear(8, 3)), epochs=3, **QUICK)
    assert run.left.model.weight.abs().max() < 0.03


@pytest.mark.slow
@each_learner
def test_a_layer_can_be_frozen_and_unfrozen_and_a_resume_knows(kind):
    def run(epochs):
        net, seen = Net(), {}
        net.middle.requires_grad_(False)

        def on_epoch(row):
            seen[row["epoch"]] = copy.deepcopy(net)
            if row["epoch"] == 1:
                net.body.requires_grad_(False)
                net.middle.requires_grad_(True)

        player = kind(model=net, **LEARNERS[kind])
        return train(player, rules="hit_reward=1", epochs=epochs, on_epoch=on_epoch, **QUICK), seen

    (whole, seen), (half, _) = run(4), run(2)
    assert torch.equal(seen[1].middle.weight, Net().middle.weight)
    assert torch.equal(seen[1].body.weight, seen[4].body.weight)
    assert not torch.equal(seen[1].middle.weight, seen[4].middle.weight)
    train(resume=half.path, code=[Net()], epochs=4, quiet=True)
    assert_same_run(whole.path, half.path, 4)


def test_a_layer_of_a_built_in_network_stays_frozen_in_a_resume():
    player = PPO(steps=8)
    before = player.model.network[1].requires_grad_(False).weight.clone()
    resumed = train(resume=train(player, epochs=1, **QUICK).path, epochs=2, quiet=True)
    assert torch.equal(resumed.left.model.network[1].weight, before)
    assert not torch.equal(resumed.left.model.network[3].weight, player.model.network[3].weight)


def test_a_fork_freezes_what_the_module_now_freezes():
    run, frozen = train(PPO(model=Net()), epochs=1, **QUICK), Net()
    frozen.body.requires_grad_(False)
    train(fork=run.path, code=[frozen], epochs=2, quiet=True)
    assert torch.equal(frozen.body.weight, run.left.model.body.weight)
    assert not torch.equal(frozen.head.weight, run.left.model.head.weight)


def test_loading_or_reusing_a_module_leaves_its_first_player_alone():
    run = train(PPO(model=(net := Net())), epochs=2, **QUICK)
    trained = net(OBS)
    load_policy(f"{run.path}:epoch=0", code=[net])
    assert torch.equal(net(OBS), trained)
    assert train(PPO(model=net), epochs=1, **QUICK).left.model is net
    assert torch.equal(run.left.model(OBS), trained) and not torch.equal(net(OBS), trained)


def test_a_policy_is_not_changed_by_what_happens_to_the_module():
    player = PPO(model=Net())
    player.start(0)
    before = (policy := player.policy()).act(OBS.numpy())
    player.model.gain *= -1
    assert (policy.act(OBS.numpy()) == before).all()
    assert (player.policy().act(OBS.numpy()) != before).any()


class Listed(Net):
    def __init__(self):
        super().__init__()
        self.blocks = {"extra": [nn.Linear(8, 8)]}


def test_layers_that_torch_does_not_know_of_are_refused_by_name():
    with pytest.raises(ValueError, match=r"self\.blocks\['extra'\]\[0\]\.weight.*ModuleList"):
        train(PPO(model=Listed()), epochs=1, **QUICK)


class Masked(Net):
    def forward(self, obs):
        barred = torch.stack([obs[:, 0] > 9, obs[:, 1] > 0, obs[:, 1] <= 0], dim=1)
        return super().forward(obs).masked_fill(barred, -torch.inf)


@each_learner
def test_a_score_of_minus_infinity_rules_an_action_out(kind):
    run = train(kind(model=Masked(), **LEARNERS[kind]), epochs=2, **QUICK)
    assert run.left.updates > 1 and torch.isfinite(values(run.left.model)).all()
    # load_model refuses two-memory while its tables play.
    model = run.left.model if kind is TwoMemory else load_model(run.left)
    assert (model(OBS).argmax(1) != 1 + (OBS[:, 1] <= 0)).all()


class Keeping(Net):
    calls = 0

    def forward(self, obs):
        self.calls += 1
        self.features = [self.body(obs).tanh()]
        return self.head(self.features[0])


@pytest.mark.parametrize("kind", [PPO, DQN, EvolutionStrategies])
def test_a_module_may_keep_its_activations(kind):
    run = train(kind(model=Keeping(), **LEARNERS[kind]), "league:every=1", epochs=2, **QUICK)
    assert torch.equal(load_model(run.left)(OBS), load_model(run.path, code=[Keeping()])(OBS))


@pytest.mark.slow
def test_the_auxiliary_head_example_learns_its_prediction():
    spec = f"{ROOT}/examples/auxiliary_head.py:model={ROOT}/examples/auxiliary_head.py"
    check_player(spec, frames=2000)
    errors = [row["left_arrival_loss"] for row in train(spec, epochs=20, **QUICK).metrics]
    assert np.mean(errors[-3:]) < 0.7 * errors[0]
