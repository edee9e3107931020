"""Speed beside the peers, interleaved in one run, with medians.

    pip install -e ".[benchmark]"
    python benchmarks/speed.py

Everything is pinned to one core, where the system allows it.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Callable
from statistics import median

if sys.platform == "linux":  # before any library sizes its thread pool
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import gymnasium
import gymnax
import jax
import numpy as np
import torch
from common import bare_run, benchmark, flops_per_decision, matrix_rate, rate, report, seconds_of
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.env_util import make_vec_env

from pongbox.engine.loop import Loop
from pongbox.players import FunctionPlayer, load_policy
from pongbox.players.core.lineup import Lineup
from pongbox.players.store.loading import load_entrant
from pongbox.pong_env import PongEnv, Rules
from pongbox.pong_env.court import Court
from pongbox.utils.machine.resources import one_thread

GAMES, PONGBOX = 4096, "pongbox.adapters.gymnasium_env:Pongbox-v1"
Measure = Callable[[], float]


def our_frames() -> Measure:
    env = PongEnv(GAMES)
    actions = np.random.default_rng(0).integers(3, size=(64, 2, GAMES))

    def play() -> None:
        for left, right in actions:
            env.step(left, right)
            env.observe("left")
            env.observe("right")

    return lambda: rate(play, len(actions) * GAMES)


def loop_frames() -> Measure:
    """The path that training runs: serves, decisions at frameskip 4, and the rollout buffer."""
    loop = Loop(Court(GAMES, 0, Rules()), 4)
    actions = np.random.default_rng(0).integers(3, size=GAMES)
    policy = FunctionPlayer(lambda obs: actions[: len(obs)], frameskip=4).policy()
    loop.seat(Lineup({0: policy}, record="decisions"), Lineup.of(load_policy("tracker")))

    def play() -> None:
        loop.run(loop.tick + 64)
        loop.sides[0].take_experience()
        loop.court.take_points()

    def measure() -> float:
        loop.court.take_counts()
        seconds = seconds_of(lambda: [play() for _ in range(300)])
        return loop.court.take_counts()[0] / seconds

    play()
    return measure


def gymnax_frames(steps: int = 64) -> Measure:
    env, params = gymnax.make("Pong-misc")
    keys = jax.random.split(jax.random.key(0), (steps, GAMES))
    actions = jax.random.randint(jax.random.key(1), (steps, GAMES), 0, 3)
    _, state = jax.vmap(env.reset, (0, None))(keys[0], params)

    def frame(state: object, inputs: tuple) -> tuple:
        _, state, reward, *_ = jax.vmap(env.step, (0, 0, 0, None))(
            inputs[0], state, inputs[1], params
        )
        return state, reward.sum()

    play = jax.jit(lambda state, keys, actions: jax.lax.scan(frame, state, (keys, actions)))
    return lambda: rate(lambda: jax.block_until_ready(play(state, keys, actions)), steps * GAMES)


def sb3_decisions(algorithm: type, game: str, **options: object) -> Measure:
    envs = make_vec_env(lambda: gymnasium.make(game, **options), n_envs=64, seed=0)
    rollout = {"n_steps": 128} if algorithm is PPO else {}  # PPO's usual 2,048 is for one env
    model = algorithm("MlpPolicy", envs, policy_kwargs={"net_arch": [64, 64]}, seed=0, **rollout)
    decisions = 64 * (128 if algorithm is PPO else 400)
    return lambda: decisions / seconds_of(lambda: model.learn(decisions))


def our_decisions() -> float:
    run = bare_run("ac", seconds=1.5)
    return run.metrics[-1]["left_decisions"] / run.seconds


def gymnasium_decisions(games: int | None) -> Measure:
    env = gymnasium.make_vec(PONGBOX, games) if games else gymnasium.make(PONGBOX)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(3, size=(256, games) if games else 256)

    def play() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if not games and (terminated or truncated):
                env.reset()

    return lambda: rate(play, actions.size, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore")
    measures = {
        "pongbox frames/s, with both observations": our_frames(),
        "pongbox frames/s in the training loop, without a network": loop_frames(),
        "gymnax frames/s, observations discarded": gymnax_frames(),
        "ac decisions/s in training": our_decisions,
        "SB3 A2C decisions/s, CartPole": sb3_decisions(A2C, "CartPole-v1"),
        "SB3 PPO decisions/s, CartPole": sb3_decisions(PPO, "CartPole-v1"),
        "SB3 A2C decisions/s, Pongbox": sb3_decisions(A2C, PONGBOX, frameskip=4),
        "SB3 PPO decisions/s, Pongbox": sb3_decisions(PPO, PONGBOX, frameskip=4),
        "matrix FLOP/s, numpy": matrix_rate,
        "matrix FLOP/s, torch": lambda: matrix_rate(torch),
        "Gymnasium decisions/s, 1,024 games": gymnasium_decisions(1024),
        "Gymnasium decisions/s, one game": gymnasium_decisions(None),
    }
    with benchmark("Speed"), one_thread():
        samples = [[measure() for measure in measures.values()] for _ in range(rounds)]
    medians = [median(column) for column in zip(*samples, strict=True)]
    for name, value in zip(measures, medians, strict=True):
        report(name, f"{value:,.0f}")
    frames, _, peer_frames, decisions, a2c, _, _, _, *matrix, _, _ = medians
    flops = flops_per_decision(load_entrant("ac").player) * decisions / max(matrix)
    report("frames/s against gymnax", f"{frames / peer_frames:.1f}x")
    report("ac against SB3's A2C on CartPole", f"{decisions / a2c:.1f}x")
    report("ac's useful FLOPs against the faster matrix rate", f"{flops:.0%}")


if __name__ == "__main__":
    main()
