"""Playing with a plain torch module, for players that users write."""

import copy

import numpy as np
import torch
from torch import nn

from ...models.torch_network import run_module
from .player import Player
from .scoring import ScoringPolicy


class ModulePolicy(ScoringPolicy):
    """A frozen copy of a module from float32 observations to three logits.

    Pixels reach it scaled to 0–1. With `sample` it draws from the softmax.
    """

    def __init__(self, player: Player, module: nn.Module, sample: bool = False) -> None:
        super().__init__(player.settings.frameskip, player.view, "softmax" if sample else "greedy")
        self.module = copy.deepcopy(module).cpu().eval()

    def scores(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with torch.no_grad():
            return run_module(self.module, obs, "cpu").numpy(), np.zeros(len(obs), np.bool_)
