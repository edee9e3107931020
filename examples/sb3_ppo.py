"""Train Stable-Baselines3's PPO on Pongbox, then enter the result in a match.

python examples/sb3_ppo.py                 from state
python examples/sb3_ppo.py --obs pixels    with its CNN
"""

import argparse

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from pongbox.players import FunctionPlayer
from pongbox.training import match

parser = argparse.ArgumentParser(description="Train SB3's PPO on Pongbox.")
parser.add_argument("--obs", choices=["state", "pixels"], default="state")
parser.add_argument("--steps", type=int, default=500_000, help="decisions to train for")
parser.add_argument("--points", type=int, default=1000, help="points in each match")
args = parser.parse_args()

view = {"obs": args.obs, "frameskip": 4, "size": 36}  # SB3's CNN needs 36 pixels or more


def make_env() -> gymnasium.Env:
    return gymnasium.make("pongbox.adapters.gymnasium_env:Pongbox-v1", opponent="tracker", **view)


policy = "CnnPolicy" if args.obs == "pixels" else "MlpPolicy"
envs = make_vec_env(make_env, n_envs=16, seed=0)
model = PPO(policy, envs, n_steps=64, batch_size=256, n_epochs=4, learning_rate=2e-3, seed=0)
model.learn(args.steps)

player = FunctionPlayer(lambda obs: model.predict(obs, deterministic=True)[0], **view)
for opponent in ("random", "tracker"):
    result = match(player, opponent, points=args.points)
    print(f"SB3's PPO won {result.wins} of {result.points} points against {opponent}")
