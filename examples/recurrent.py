"""Memory of your own: a recurrent module for a built-in learner, and a whole recurrent learner.

pongbox train --left ppo:model=examples/recurrent.py:Elman,hide=velocities
pongbox train --left examples/recurrent.py:class=Reinforce,hide=velocities
"""

import torch
from torch import nn

from pongbox.players import Experience, Learner, ModulePolicy, Policy, rewards_to_go


class Elman(nn.Module):
    """`memory_size` makes it recurrent. Its memory is zeros, [n, memory_size], at each serve."""

    memory_size = 32

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.cell, self.head = nn.RNNCell(8, self.memory_size), nn.Linear(self.memory_size, outputs)

    def forward(self, obs: torch.Tensor, memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        memory = self.cell(4 * obs, memory)
        return self.head(memory), memory


class Reinforce(Learner):
    """A policy gradient through each rollout's sequences."""

    def build(self) -> None:
        self.model = Elman(outputs=3)
        self.optimizer = torch.optim.Adam(self.model.parameters(), 1e-2)

    def policy(self, sample: bool = False) -> Policy:
        return ModulePolicy(self, self.model, sample)

    def learn(self, experience: Experience) -> dict[str, float]:
        memory, logits = torch.tensor(experience.memory["state"]), []
        for obs, starts in zip(experience.obs, experience.starts, strict=True):
            scores, memory = self.model(torch.tensor(obs), memory * torch.tensor(~starts[:, None]))
            logits.append(scores)
        policy = torch.distributions.Categorical(logits=torch.stack(logits))
        returns = torch.tensor(rewards_to_go(experience.rewards, experience.ended, 0.95))
        gains = (returns - returns.mean()) * policy.log_prob(torch.tensor(experience.actions))

        loss = -gains[torch.tensor(experience.live)].mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"loss": loss.item()}
