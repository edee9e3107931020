"""PPO with one more term in its loss, which keeps the logits small.

pongbox train --left examples/custom_loss.py --epochs 20
"""

from typing import Any

import torch

from pongbox.players import PPO


class Calm(PPO):
    def loss(self, outputs: Any, batch: Any) -> tuple[torch.Tensor, dict[str, Any]]:
        loss, metrics = super().loss(outputs, batch)
        size = outputs.logits.square().mean()
        return loss + 1e-3 * size, metrics | {"logit_size": size}
