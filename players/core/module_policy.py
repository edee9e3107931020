"""Playing with a plain torch module, for players that users write."""

import numpy as np
from torch import nn

from ...models.examination import examine
from ...models.module_calls import Joined, ModuleFailed, RunningModule, copy_of, fill_lazy_layers
from ...pong_env.memory import Memory
from ..inputs.encoded_module import EncodedModule
from .player import Player
from .score_policy import ScoringPolicy


class ModulePolicy(ScoringPolicy):
    """A frozen copy of a module from float32 observations to three logits.

    Pixels reach it scaled to 0–1. With `sample` it draws from the softmax. A recurrent module
    has a `memory_size` and `forward(obs, memory)`, and its memory is called `state`.
    """

    def __init__(self, player: Player, module: nn.Module, sample: bool = False) -> None:
        super().__init__(player.settings.frameskip, player.view, "softmax" if sample else "greedy")
        fill_lazy_layers(module, lambda: self.view.samples(2))
        self.running = RunningModule(copy_of(module))
        self._memory_size = self.running.memory_size

    @property
    def module(self) -> nn.Module:
        """The policy's own copy of the module."""
        return self.running.module

    @module.setter
    def module(self, module: nn.Module) -> None:
        self.running.module = module

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = self.running.outputs(obs) if len(obs) else np.zeros((0, 3), np.float32)
        return self._checked_scores(scores)

    def _checked_scores(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if scores.shape[1] < 3:
            raise ModuleFailed(self.module, f"gives {scores.shape[1]} outputs, not one per action.")
        return scores, np.zeros(len(scores), np.bool_)

    def initial_memory(self) -> Memory:
        return {"state": np.zeros(self._memory_size, np.float32)} if self._memory_size else {}

    def scores_with(self, obs: np.ndarray, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
        if not self._memory_size:
            return self.scores(obs)
        scores, memory["state"] = self.running.outputs_and_memory(obs, memory["state"])
        return self._checked_scores(scores)

    def examine_for_training(self) -> None:
        examine(self.running, self.view.samples(16), needs_gradient=False)

    def plain_module(self) -> nn.Module:
        return EncodedModule(Joined(copy_of(self.module), self.running.by_shape))
