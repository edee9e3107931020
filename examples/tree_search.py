"""A Monte Carlo tree search that learns, in the manner of AlphaZero.

    pongbox train --left examples/tree_search.py --right tracker --seconds 60

All games are searched at once. In the tree, the opponent is expected to play as the network would.
"""

import numpy as np
import torch
from pydantic import Field

from pongbox.players import Experience, Learner, ModulePolicy, Policy, Turn, rewards_to_go
from pongbox.pong_env import mirrored, simulate


class TreePolicy(Policy):
    searches = is_random = True

    def __init__(self, player: "TreeSearch", sample: bool) -> None:
        super().__init__(player.settings.frameskip, player.view)
        self.network = ModulePolicy(player, player.model)  # a copy that learning leaves alone
        self.settings, self.rules, self.sample = player.settings, player.rules, sample

    def evaluate(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's odds of each action, [n, 3], and its value, [n]."""
        with torch.no_grad():
            outputs = self.network.module(torch.tensor(obs))
        return outputs[:, :3].softmax(1).numpy(), outputs[:, 3].numpy()

    def search(self, obs: np.ndarray) -> np.ndarray:
        """Return how often the search chose each action at the root, [n, 3]."""
        s, games = self.settings, np.arange(len(obs))
        shape = len(obs), s.simulations + 1  # every simulation adds one node to each game's tree
        states, priors = np.zeros((*shape, 8), np.float32), np.zeros((*shape, 3))
        values, rewards, goes_on = np.zeros(shape), np.zeros(shape), np.ones(shape)
        visits, totals = np.zeros((*shape, 3)), np.zeros((*shape, 3))
        children = np.zeros((*shape, 3), int)
        states[:, 0], (priors[:, 0], values[:, 0]) = obs, self.evaluate(obs)
        for new in range(1, s.simulations + 1):
            # Go down each tree by the PUCT rule, until an action that has not been tried.
            rows, nodes, path = games, np.zeros(len(obs), int), []
            leaves, actions = np.zeros((2, len(obs)), int)
            while len(rows):
                tried = visits[rows, nodes]
                means = np.where(
                    tried, totals[rows, nodes] / tried.clip(1), values[rows, nodes, None]
                )
                bonus = priors[rows, nodes] * np.sqrt(1 + tried.sum(1, keepdims=True)) / (1 + tried)
                chosen = (means + s.exploration * bonus).argmax(1)
                path.append((rows, nodes, chosen))
                leaves[rows], actions[rows], below = nodes, chosen, children[rows, nodes, chosen]
                rows, nodes = rows[below > 0], below[below > 0]
            # Try that action in the game itself, and ask the network about where it leads.
            before = states[games, leaves]
            replies = self.evaluate(mirrored(before))[0].argmax(1)
            after, rewards[:, new], ended = simulate(
                before, actions, replies, self.rules, self.frameskip
            )
            states[:, new], goes_on[:, new], children[games, leaves, actions] = after, ~ended, new
            priors[:, new], values[:, new] = self.evaluate(after)
            # Carry the result back up to the root.
            result = values[:, new].copy()
            for rows, nodes, chosen in reversed(path):
                child = children[rows, nodes, chosen]
                result[rows] = rewards[rows, child] + s.gamma * goes_on[rows, child] * result[rows]
                visits[rows, nodes, chosen] += 1
                totals[rows, nodes, chosen] += result[rows]
        return visits[:, 0]

    def act(self, obs: np.ndarray) -> np.ndarray:
        return self.search(obs).argmax(1)

    def decide(self, obs: np.ndarray, turn: Turn) -> np.ndarray:
        visits = self.search(obs)
        turn.record("visits", visits)
        drawn = (visits.cumsum(1) <= self.settings.simulations * turn.noise[:, None]).sum(1)
        return drawn if self.sample else visits.argmax(1)


class TreeSearch(Learner):
    """Trains its network toward what its search chose, and toward how each point went."""

    class Settings(Learner.Settings):
        simulations: int = Field(12, ge=1, le=1000, description="nodes in each search")
        exploration: float = Field(
            0.5, ge=0, description="weight of the network's odds in a search"
        )
        gamma: float = Field(0.95, ge=0, le=1, description="discount per decision")
        lr: float = Field(3e-3, gt=0, description="Adam's learning rate")

    whole_points = True

    def build(self) -> None:
        self.model = self.default_model(outputs=4)
        self.optimizer = torch.optim.Adam(self.model.parameters(), self.settings.lr)

    def policy(self, sample: bool = False) -> Policy:
        return TreePolicy(self, sample)

    def learn(self, experience: Experience) -> dict[str, float]:
        returns = rewards_to_go(experience.rewards, experience.ended, self.settings.gamma)
        shares = experience.recorded["visits"] / self.settings.simulations
        data = [torch.tensor(one[:, 0]).float() for one in (experience.obs, shares, returns)]
        for rows in torch.randperm(len(returns)).split(512):
            obs, targets, results = (tensor[rows] for tensor in data)
            outputs = self.model(obs)
            policy_loss = torch.nn.functional.cross_entropy(outputs[:, :3], targets)
            value_loss = torch.nn.functional.mse_loss(outputs[:, 3], results)
            self.optimizer.zero_grad()
            (policy_loss + value_loss).backward()
            self.optimizer.step()
        return {"policy_loss": policy_loss.item(), "value_loss": value_loss.item()}
