"""Playing with a learner's network."""

from typing import TYPE_CHECKING

import numpy as np

from ....models.network import Network
from ....pong_env.memory import Memory
from ...core.player import Player
from ...core.score_policy import Exploration, ScoringPolicy
from ...inputs import flip
from ...inputs.encoder import Encoder

if TYPE_CHECKING:
    from torch import nn


class NetworkPolicy(ScoringPolicy):
    def __init__(
        self,
        player: Player,
        encoder: Encoder,
        network: Network,
        weights: np.ndarray,
        exploration: Exploration,
    ) -> None:
        super().__init__(player.settings.frameskip, player.view, exploration)
        self.encoder, self.network, self.weights = encoder, network, weights

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs, flipped = self.encoder(obs)
        return self._without_extras(self.network.forward(self.weights, inputs)), flipped

    def _without_extras(self, outputs: np.ndarray) -> np.ndarray:
        width = 3 + self.network.has_value
        return outputs if outputs.shape[1] <= width else outputs[:, :width].copy()

    def plain_module(self) -> "nn.Module":
        return self.encoder.around(self.network.plain_module(self.weights))


class RecurrentPolicy(NetworkPolicy):
    def initial_memory(self) -> Memory:
        return {
            "state": np.zeros(self.network.memory_size, np.float32),
            flip.MEMORY_NAME: np.zeros((), np.int8),
        }

    def scores_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
        flipped = flip.as_remembered(self.encoder(obs)[1], memory)
        inputs = self.encoder(obs, flipped)[0]
        outputs, state = self.network.step(self.weights, inputs, memory["state"])
        memory.update(state=state, **flip.to_remember(flipped))
        return self._without_extras(outputs), flipped
