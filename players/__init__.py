"""The players, and what it takes to write one."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from .ac import ActorCritic
    from .base import Learner, Player
    from .dqn import DQN
    from .es import EvolutionStrategies
    from .experience import Experience
    from .function import FunctionPlayer
    from .ga import Genetic
    from .loading import load_policy
    from .mfec import MFEC
    from .module_policy import ModulePolicy
    from .policy import Policy
    from .ppo import PPO
    from .returns import rewards_to_go
    from .two_memory import TwoMemory
    from .vpg import VPG

__all__ = [
    "DQN",
    "MFEC",
    "PPO",
    "VPG",
    "ActorCritic",
    "EvolutionStrategies",
    "Experience",
    "FunctionPlayer",
    "Genetic",
    "Learner",
    "ModulePolicy",
    "Player",
    "Policy",
    "TwoMemory",
    "load_policy",
    "rewards_to_go",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "ac": ["ActorCritic"],
        "base": ["Learner", "Player"],
        "dqn": ["DQN"],
        "es": ["EvolutionStrategies"],
        "experience": ["Experience"],
        "function": ["FunctionPlayer"],
        "ga": ["Genetic"],
        "loading": ["load_policy"],
        "mfec": ["MFEC"],
        "module_policy": ["ModulePolicy"],
        "policy": ["Policy"],
        "ppo": ["PPO"],
        "returns": ["rewards_to_go"],
        "two_memory": ["TwoMemory"],
        "vpg": ["VPG"],
    },
)
