"""Recurrent players: their networks, their memory in and out of the loop, and their learning."""

import dataclasses

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import Given, experience
from setups import QUICK, ROOT

from pongbox.arena import analyze, exploit
from pongbox.engine.loop import Loop
from pongbox.engine.traces import serves_for, trace
from pongbox.models.recurrent import RecurrentNetwork
from pongbox.models.torch_network import TorchNetwork
from pongbox.players import PPO, VPG, ActorCritic, Turn, load_model, load_policy
from pongbox.players.core.experience import flat
from pongbox.players.core.lineup import Lineup
from pongbox.players.core.policy import decide_with
from pongbox.players.learning.gradient.losses import ForwardPass
from pongbox.players.learning.gradient.minibatches import everything
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import Rules
from pongbox.pong_env.court import Court
from pongbox.pong_env.memory import GameMemory
from pongbox.training import check_player, train

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/recurrent.py"


@pytest.mark.parametrize("pixels", [False, True])
@pytest.mark.parametrize(("cell", "hidden"), [("gru", (9, 5)), ("lstm", (20,))])
def test_the_compiled_cells_match_torch(cell, hidden, pixels):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(70, 7)).astype("f")
    inputs = (
        (rng.integers(256, size=inputs.shape) * (inputs > 0)).astype(np.uint8) if pixels else inputs
    )
    fast = RecurrentNetwork([7, *hidden, 4], cell)
    weights, memory, deltas = (
        rng.normal(0, 0.4, shape).astype("f")
        for shape in (fast.size, (10, fast.memory_size), (70, 4))
    )
    starts, results = rng.random((7, 10)) < 0.2, []
    for network in (fast, TorchNetwork(fast.module(weights), inputs)):
        outputs, backward, memories = network.unroll(weights, inputs, memory, starts)
        results.append(
            [outputs, memories, backward(deltas), *network.step(weights, inputs[:10], memory)]
        )
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("base", "settings"),
    [
        (PPO, {"model": "gru", "hide": "velocities", "flicker": 0.3}),
        (PPO, {"model": "lstm", "obs": "pixels", "size": 8, "value_head": "separate"}),
        (PPO, {"model": f"{EXAMPLE}:Elman"}),
        (ActorCritic, {"model": "gru", "stack": 2, "delay": 3}),
        (VPG, {"model": "lstm", "lr": 0}),
    ],
    ids=str,
)
def test_before_the_first_step_every_probability_ratio_is_one(base, settings):
    """So training sees the memory, the serves and the turning over just as play did."""
    gaps, rows = [], []

    class Checked(base):
        def loss(self, outputs, batch):
            rows.append(len(batch.actions))
            if self.updates % getattr(self.settings, "minibatches", 1) == 0:
                gaps.append(
                    (outputs.log_prob(batch.actions) - batch.old_log_probs).abs().max().item()
                )
            return super().loss(outputs, batch)

    player = Checked(hidden=(8, 8), steps=5, **settings)
    player.start(0)
    player.weights = player.weights + np.random.default_rng(0).normal(
        0, 0.3, len(player.weights)
    ).astype("f")
    run = train(player, "vpg:frameskip=3", rules="frame_limit=60", epochs=3, **QUICK)
    assert len(gaps) > 10
    assert max(gaps) < 2e-5
    assert base is VPG or sum(rows) == run.left.decisions


def test_a_critic_bootstraps_with_the_memory_that_play_would_have():
    player, found = load_entrant("ac:model=gru,hidden=8").player, []
    loop = Loop(Court(16, 0, Rules()), 4)
    loop.seat(player.lineup(16), Lineup.of(load_policy("tracker")))
    for tick in (40, 80):
        loop.run(tick)
        rollout = loop.sides[0].take_experience()
        found.append(
            (rollout, *ForwardPass(player, flat(rollout.obs), everything(rollout)).values(rollout))
        )
    goes_on = ~found[0][0].ended[-1]
    np.testing.assert_allclose(found[0][2][-1, goes_on], found[1][1][0, goes_on], atol=1e-6)


def cue_task(spec):
    """The sign of x at the serve says which action pays three decisions later. Returns accuracy."""
    player, rng = load_entrant(spec).player, np.random.default_rng(0)

    def play(policy):
        obs, answers = np.zeros((4, 128, 8), np.float32), rng.integers(1, 3, 128)
        obs[0, :, 0] = 2 * answers - 3
        games, memory, court = (
            np.arange(128),
            GameMemory(128),
            Court(128, int(rng.integers(999)), Rules()),
        )
        court.serve()
        actions, chances = np.zeros((4, 128), int), np.zeros((4, 128), "f")
        for step in range(4):
            court.ages[:] = step
            actions[step] = decide_with(policy, obs[step], Turn(court, 0, games), memory)
            chances[step] = court.action_probs[0]
        ends = np.arange(4)[:, None].repeat(128, 1) == 3
        blank = memory.recall(policy.initial_memory(), games, games >= 0)
        return experience(
            obs, actions, ends * (actions == answers), ends, chances=chances, memory=blank
        )

    for _ in range(60):
        found = play(player.policy(sample=True))
        if player.whole_points:
            column = {
                k: np.swapaxes(v, 0, 1).reshape(512, 1, *v.shape[2:])
                for k, v in found.per_decision().items()
            }
            found = dataclasses.replace(
                found, **column, memory={k: v[:1] for k, v in found.memory.items()}
            )
        player.update(Given(found), 1)
    return play(player.policy()).rewards[-1].mean()


@pytest.mark.parametrize(
    "spec", ["ac:model=gru", "ppo:model=lstm", "vpg:model=gru", f"ppo:model={EXAMPLE}:Elman"]
)
def test_a_cue_at_the_start_is_remembered_and_an_mlp_cannot(spec):
    assert cue_task(spec) > 0.95
    assert cue_task(spec.partition(":")[0]) < 0.65


@pytest.mark.parametrize(
    "spec",
    [
        "ac:model=lstm,hidden=8,obs=pixels,size=8",
        "vpg:model=gru,hidden=8,steps=8,baseline=best",
        f"ppo:model={EXAMPLE}:Elman,hide=velocities",
        f"{EXAMPLE}:class=Reinforce",
    ],
)
def test_conformance(spec):
    check_player(spec, frames=2500)


@pytest.mark.parametrize("name", ["dqn", "es", "ga", "two-memory"])
def test_a_learner_that_cannot_use_memory_says_so(name):
    for model in ("gru", f"{EXAMPLE}:Elman"):
        with pytest.raises(ValueError, match="cannot use the memory"):
            load_policy(f"{name}:model={model}")


SPEC = "ppo:model=gru,hidden=8x8,frameskip=1"


def test_outside_the_loop_it_plays_as_inside(cli):
    serves = serves_for(2, 0)[:1]
    (point,) = trace(
        load_policy(SPEC), load_policy("tracker"), serves, Rules(paddle_height=200, frame_limit=150)
    )
    assert len(set(point.actions)) > 1
    player, model = load_policy(SPEC).with_memory(1), load_model(SPEC)
    assert cli("export", SPEC, "--out", "net.onnx").status == 0
    session = onnxruntime.InferenceSession("net.onnx")
    for _ in range(2):
        memory = kept = torch.zeros(1, model.memory_size)
        for obs, action in zip(point.obs[:-1, None], point.actions, strict=True):
            scores, memory = model(torch.tensor(obs), memory)
            exported, kept = session.run(None, {"obs": obs, "memory": np.asarray(kept)})
            assert (
                player.act(obs)[0] == scores[0, :3].argmax() == exported[0, :3].argmax() == action
            )
        player.reset(np.array([True]))
    with pytest.raises(ValueError, match="with_memory"):
        load_policy(SPEC).act(point.obs)


def test_memory_is_copied_with_a_simulated_game_and_shown_on_a_page():
    spec = f"{SPEC},delay=2,stack=2"
    assert (
        exploit(
            spec, attacker=["simulation"], points=20, rules="paddle_height=170..200"
        ).result.wins
        == 20
    )
    assert analyze(spec, "tracker", points=2, out="page.html").blunder_rate > 0
