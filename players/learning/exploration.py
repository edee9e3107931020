"""The ε schedule of the players that act on values."""

from pydantic import Field

from ...utils.settings import Settings
from .returns import decayed


class EpsilonSettings(Settings):
    epsilon: float = Field(1.0, ge=0, le=1, description="chance of a random action at the start")
    epsilon_end: float = Field(0.02, ge=0, le=1, description="what epsilon decays toward")
    epsilon_decay: float = Field(5e5, gt=0, description="time constant of that decay, in decisions")

    def epsilon_at(self, decisions: int) -> float:
        end = min(self.epsilon_end, self.epsilon)
        return decayed(self.epsilon, end, self.epsilon_decay, decisions)
