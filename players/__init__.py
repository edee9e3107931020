"""The players, and what it takes to write one."""

from typing import TYPE_CHECKING

from ..utils.lazy import lazy_exports

if TYPE_CHECKING:
    from ..pong_env.turn import Turn
    from .actor_critic import ActorCritic
    from .core.experience import Experience
    from .core.function_player import FunctionPlayer
    from .core.learner import Learner
    from .core.module_policy import ModulePolicy
    from .core.player import Player
    from .core.policy import Policy
    from .dqn import DQN
    from .es import EvolutionStrategies
    from .genetic import Genetic
    from .imitate import Imitate
    from .learning.evolver import Evolver
    from .learning.returns import rewards_to_go
    from .mfec import MFEC
    from .ppo import PPO
    from .store.loading import load_model, load_policy
    from .two_memory import TwoMemory
    from .vpg import VPG
    from .zero import Zero

__all__ = [
    "DQN",
    "MFEC",
    "PPO",
    "VPG",
    "ActorCritic",
    "EvolutionStrategies",
    "Evolver",
    "Experience",
    "FunctionPlayer",
    "Genetic",
    "Imitate",
    "Learner",
    "ModulePolicy",
    "Player",
    "Policy",
    "Turn",
    "TwoMemory",
    "Zero",
    "load_model",
    "load_policy",
    "rewards_to_go",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "..pong_env.turn": ["Turn"],
        ".actor_critic": ["ActorCritic"],
        ".core.learner": ["Learner"],
        ".core.player": ["Player"],
        ".dqn": ["DQN"],
        ".es": ["EvolutionStrategies"],
        ".core.experience": ["Experience"],
        ".core.function_player": ["FunctionPlayer"],
        ".genetic": ["Genetic"],
        ".store.loading": ["load_model", "load_policy"],
        ".learning.evolver": ["Evolver"],
        ".mfec": ["MFEC"],
        ".core.module_policy": ["ModulePolicy"],
        ".core.policy": ["Policy"],
        ".ppo": ["PPO"],
        ".learning.returns": ["rewards_to_go"],
        ".two_memory": ["TwoMemory"],
        ".vpg": ["VPG"],
        ".imitate": ["Imitate"],
        ".zero": ["Zero"],
    },
)
