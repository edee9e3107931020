"""Each algorithm's step against a plain twin that is torch from end to end, and changing a loss."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import Given, assert_same_run
from setups import QUICK

from pongbox.engine.loop import Loop
from pongbox.models import MLP
from pongbox.players import DQN, PPO, VPG, ActorCritic, load_policy
from pongbox.players.core.experience import flat
from pongbox.players.core.lineup import Lineup
from pongbox.players.learning.gradient.losses import Outputs
from pongbox.players.learning.gradient.magnet import Magnet
from pongbox.players.learning.memories.replay import Transitions
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.court import Court
from pongbox.training import train


def played(player, record):
    """Real decisions, with draws, held games and upside-down rows, by a policy now stale."""
    rng = np.random.default_rng(0)
    player.start(0)
    player.weights = player.weights + rng.normal(0, 0.1, len(player.weights)).astype("f")
    loop = Loop(Court(24, 0, Rules(frame_limit=70, hit_reward=0.3)), 20)
    loop.seat(Lineup({0: player.policy(True)}, record=record), Lineup.of(load_policy("tracker")))
    loop.run(120)
    found = loop.sides[0].take_experience()
    player.weights = player.weights + rng.normal(0, 0.12, len(player.weights)).astype("f")
    assert found.truncated.any() and found.terminated.any()
    assert record == "points" or not found.live.all()
    assert player.code or 0.2 < player.encoder(flat(found.obs))[1].mean() < 0.8
    return found


def step_of(player, found, monkeypatch):
    """The mean gradient that an update hands to the optimizer, and its metrics."""
    taken = []

    def note(weights, gradient, scale, others):
        taken.append(gradient * scale)
        return weights

    monkeypatch.setattr(player.optimizer, "step", note)
    metrics = player.update(Given(found), 1)
    return taken[0], metrics


def twin_gradient(model, loss):
    loss.backward()
    slopes = [parameter.grad for parameter in model.parameters() if parameter.requires_grad]
    model.zero_grad()
    return torch.cat([(slope.T if slope.ndim == 2 else slope).reshape(-1) for slope in slopes])


def plain_advantages(found, values, next_values, gamma, lam):
    estimates = np.zeros(found.rewards.shape, np.float32)
    for game in range(estimates.shape[1]):
        later = 0
        for time in reversed(range(len(estimates))):
            at = time, game
            beyond = 0 if found.terminated[at] else next_values[at]
            error = found.rewards[at] + gamma * beyond - values[at]
            later = error + (0 if found.ended[at] else gamma * lam * later) if found.live[at] else 0
            estimates[at] = later
    return torch.tensor(estimates[found.live])


@pytest.mark.parametrize(
    "player",
    [
        ActorCritic(entropy=0.3, backprop_share=1),
        ActorCritic(entropy=0.3, value_head="separate", obs="pixels", size=8),
        PPO(entropy=0.3, clip=0.1, minibatches=1),
        VPG(entropy=0.3, baseline="none"),
    ],
    ids=repr,
)
def test_a_policy_gradient_step_is_that_of_its_formula(player, monkeypatch):
    found, s = played(player, "points" if player.whole_points else "decisions"), player.settings
    model, live = player.model, found.live

    def critic(obs):
        return model(torch.tensor(flat(obs)))[:, 3].detach().numpy().reshape(live.shape)

    outputs = model(torch.tensor(found.obs[live]))
    policy = torch.distributions.Categorical(logits=outputs[:, :3])
    log_prob = policy.log_prob(torch.tensor(found.actions[live]))
    ratio = log_prob.exp() / torch.tensor(found.chances[live])
    assert (ratio < 0.9).float().mean() > 0.05 < (ratio > 1.1).float().mean()
    if player.has_critic:
        values = critic(found.obs), critic(found.next_obs())
        advantage = plain_advantages(found, *values, s.gamma, s.gae_lambda)
        value_loss = s.value_weight * (outputs[:, 3] - outputs[:, 3].detach() - advantage) ** 2 / 2
    else:
        nothing = np.zeros(live.shape)
        advantage, value_loss = plain_advantages(found, nothing, nothing, s.gamma, 1), 0
    spent = torch.where(advantage > 0, ratio > 1.35, ratio < 0.65)
    assert spent.any()
    gain = torch.where(spent, 0, ratio.detach().clamp(max=3)) * advantage * log_prob
    if isinstance(player, PPO):
        gain = torch.min(ratio * advantage, ratio.clamp(0.9, 1.1) * advantage)
    loss = (value_loss - gain - 0.3 * policy.entropy()).mean()

    gradient, metrics = step_of(player, found, monkeypatch)
    np.testing.assert_allclose(gradient, twin_gradient(model, loss), atol=2e-6, rtol=2e-3)
    assert metrics["loss"] == pytest.approx(loss.item(), abs=1e-5)


@pytest.mark.parametrize("kind", ["compiled", "on a device", "a user's"])
def test_a_dqn_step_is_that_of_its_formula(kind, monkeypatch):
    torch.manual_seed(0)
    own = {"model": MLP(8, 3)} if kind == "a user's" else {}
    player = DQN(batch=64, warmup=0, replay_size=2000, **own)
    player.start(0, "cpu:0" if kind == "on a device" else "cpu")
    target, found = copy.deepcopy(player.model), played(player, "decisions")
    player.updates = 1
    model, live = player.model, found.live
    monkeypatch.setattr(
        player.replay,
        "sample",
        lambda *_: Transitions(*(a[: live.sum()] for a in player.replay.store)),
    )
    following, rows = torch.tensor(found.next_obs()[live]), range(live.sum())
    beyond = target(following)[rows, model(following).argmax(1)].detach()
    wanted = torch.tensor(found.rewards[live]) + 0.97 * beyond * torch.tensor(
        ~found.terminated[live]
    )
    errors = (model(torch.tensor(found.obs[live]))[rows, found.actions[live]] - wanted).abs()
    assert errors.min() < 1 < errors.max()
    loss = torch.where(errors < 1, errors**2 / 2, errors - 0.5).mean()

    gradient, metrics = step_of(player, found, monkeypatch)
    np.testing.assert_allclose(gradient, twin_gradient(model, loss), atol=2e-6, rtol=2e-3)
    assert metrics["loss"] == pytest.approx(loss.item(), abs=1e-5)


SETTINGS = {ActorCritic: {}, VPG: {"steps": 8}, PPO: {}, DQN: {"warmup": 0, "batch": 32}}


@pytest.mark.slow
@pytest.mark.parametrize("base", SETTINGS)
def test_changing_the_loss_changes_the_learning(base):
    """Columns are the game's actions, even in the rows that the network sees upside down."""

    class Follower(base):
        def loss(self, outputs, batch):
            loss, metrics = super().loss(outputs, batch)
            wrong = -outputs.log_prob(1 + (batch.obs[:, 3] > 0)).mean()
            return 0 * loss + wrong, metrics | {"wrong": wrong, "nothing": None}

    run = train(Follower(lr=0.02, **SETTINGS[base]), epochs=20, **QUICK)
    assert run.metrics[-1]["left_loss"] == pytest.approx(run.metrics[-1]["left_wrong"])
    obs = PongEnv(200).observe("left")
    assert (run.left.policy().act(obs) == 1 + (obs[:, 3] > 0)).all()


NOISY = """
import torch
from pongbox.players import VPG

class Noisy(VPG):
    def loss(self, outputs, batch):
        loss, metrics = super().loss(outputs, batch)
        return loss * (1 + torch.rand(()) + self.rng.random()), metrics

class Counting(Noisy):
    def build(self):
        super().build()
        self.calls = 0

    def loss(self, outputs, batch):
        self.calls += 1
        return super().loss(outputs, batch)

class Forgetful(VPG):
    calls = 0

    def loss(self, outputs, batch):
        self.calls += 1
        return super().loss(outputs, batch)
"""


@pytest.mark.slow
def test_a_loss_may_draw_numbers_and_keep_state_with_any_workers():
    Path("mine.py").write_text(NOISY)
    noisy, counting = (
        f"mine.py:class={name},steps=8,baseline=best,games=2" for name in ("Noisy", "Counting")
    )
    runs = [train(noisy, counting, epochs=2, shards=4, workers=n, **QUICK) for n in (1, 2)]
    assert_same_run(runs[0].path, runs[1].path, 2)
    on_shards, fetched = (
        train(spec, epochs=2, shards=4, **QUICK).left for spec in (noisy, counting)
    )
    np.testing.assert_array_equal(on_shards.weights, fetched.weights)
    assert fetched.calls >= fetched.updates > 0
    with pytest.raises(ValueError, match=r"sets self\.calls"):
        train("mine.py:class=Forgetful", epochs=2, **QUICK)


class Bare(PPO):
    def loss(self, outputs, batch):
        return super().loss(outputs, batch)[0]


class Ignored(PPO):
    def learn(self, experience):
        return {}


@pytest.mark.parametrize(("cls", "message"), [(Bare, "two things"), (Ignored, "never calls")])
def test_an_override_that_cannot_work_is_refused(cls, message):
    with pytest.raises(ValueError, match=message):
        train(cls(), epochs=1, **QUICK)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
@pytest.mark.parametrize("kind", [ActorCritic, PPO, VPG])
def test_the_magnet_adds_its_divergence_to_the_loss(kind, model, monkeypatch):
    settings = {"model": model, "obs": "pixels", "size": 8, "backprop_share": 1} | (
        {"minibatches": 1} if kind is PPO else {}
    )
    plain, pulled = kind(**settings), kind(magnet=0.7, **settings)
    found = played(plain, "points" if plain.whole_points else "decisions")
    pulled.start(0)
    pulled.magnet.follow(pulled.weights, 0)
    obs = torch.tensor(found.obs[found.live])
    magnet = torch.distributions.Categorical(logits=pulled.model(obs)[:, :3].detach())
    pulled.weights = plain.weights
    twin = pulled.model
    policy = torch.distributions.Categorical(logits=twin(obs)[:, :3])
    divergence = torch.distributions.kl_divergence(policy, magnet).mean()
    expected = twin_gradient(twin, 0.7 * divergence)
    (before, _), (after, metrics) = (step_of(one, found, monkeypatch) for one in (plain, pulled))
    np.testing.assert_allclose(after - before, expected, atol=1e-3 * expected.abs().max())
    assert metrics["magnet_kl"] == pytest.approx(divergence.item(), rel=1e-3)


@pytest.mark.parametrize(("weight", "converges"), [(0.5, True), (0.0, False)])
@pytest.mark.slow
def test_the_magnet_stops_self_play_from_cycling(weight, converges):
    """Natural policy gradient on a lopsided rock-paper-scissors."""
    payoff, logits = torch.tensor([[0.0, -1, 2], [1, 0, -2], [-2, 2, 0]]), torch.zeros(1, 3)
    magnet = Magnet(PPO(magnet=weight, magnet_every=200).settings, 3)
    for update in range(5000):
        magnet.follow(logits.numpy(), update)
        anchor = None if magnet.weights is None else torch.tensor(magnet.weights)
        outputs = Outputs(leaf := logits.clone().requires_grad_(), magnet_logits=anchor)
        probs = outputs.log_probs.exp()
        (weight * (outputs.magnet_kl() or 0) - probs @ payoff @ probs.detach().T).backward()
        logits = logits - 0.1 * leaf.grad / probs.detach().clamp(min=1e-30)
    assert (probs[0].tolist() == pytest.approx([0.4, 0.4, 0.2], abs=0.01)) is converges
