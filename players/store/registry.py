"""The built-in players by name. Each is imported only when it is asked for."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from ...utils.settings import plain_name

if TYPE_CHECKING:
    from ..core.player import Player

# Each name has its module, its class and any other names.
PLAYERS = {
    "ac": ("actor_critic", "ActorCritic", "actor_critic", "a2c"),
    "vpg": ("vpg", "VPG", "vanilla_policy_gradient", "policy_gradient", "reinforce"),
    "ppo": ("ppo", "PPO", "proximal_policy_optimization"),
    "es": ("es", "EvolutionStrategies", "evolution_strategies", "evolution_strategy", "evolution"),
    "ga": ("genetic", "Genetic", "genetic", "genetic_algorithm"),
    "neat": ("neat", "NEAT"),
    "q-learning": ("tabular", "QLearning", "qlearning"),
    "sarsa": ("tabular", "Sarsa"),
    "dqn": ("dqn", "DQN", "deep_q_network"),
    "mfec": ("mfec", "MFEC", "episodic_control", "model_free_episodic_control"),
    "two-memory": ("two_memory", "TwoMemory", "2m"),
    "zero": ("zero", "Zero"),
    "imitate": ("imitate", "Imitate", "dagger"),
    "random": ("scripted", "Random"),
    "tracker": ("scripted", "Tracker", "hardcoded", "hard_coded"),
    "predictor": ("scripted", "Predictor"),
    "planner": ("planner", "Planner"),
    "solver": ("solver", "Solver"),
    "easy": ("scripted", "Easy"),
    "medium": ("scripted", "Medium"),
    "hard": ("scripted", "Hard"),
    "human": ("human", "Human"),
}
PACKAGED = {
    name: Path(__file__).parent.parent / f"{name}.safetensors"
    for name in ("champion", "master", "grandmaster")
}


def other_names() -> list[str]:
    return [other.replace("_", "-") for entry in PLAYERS.values() for other in entry[2:]]


def is_built_in_name(name: str) -> bool:
    return plain_name(name) in map(plain_name, [*PLAYERS, *PACKAGED, *other_names()])


def player_class(name: str) -> "type[Player] | None":
    for short, (module, cls, *others) in PLAYERS.items():
        if plain_name(name) in (plain_name(short), *others):
            return getattr(importlib.import_module(f"..{module}", __package__), cls)
    return None
