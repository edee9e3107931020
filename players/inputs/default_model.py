"""The built-in learners' network and input encoding, as a torch module for a user's learner."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ...models.dense import DenseNetwork
from ...pong_env.observations.transforms import HideOpponent
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...utils.errors import UserError
from .encoded_module import EncodedModule
from .encoder import Encoder
from .flip import Flip
from .pooling import Pooling

BANDS = 4


def default_model(
    view: View,
    frameskip: int,
    rules: Rules,
    side: int,
    flip: Flip,
    outputs: int,
    hidden: Sequence[int],
    rng: np.random.Generator,
) -> nn.Module:
    if not isinstance(outputs, int) or outputs < 1:
        raise UserError(f"default_model needs a whole number of outputs, not {outputs}.")
    # Nothing is known of what a user's transform gives, so that is not encoded.
    is_known = view.transform is None or type(view.transform) is HideOpponent
    is_pooled = is_known and view.kind == "pixels"
    symmetry = is_known and flip != "off"
    pooling = Pooling(view, BANDS, frameskip, symmetry, rules, side) if is_pooled else None
    encoder = Encoder.of(view, symmetry, is_known, pooling)
    network = DenseNetwork([encoder.example(view)[0].size, *hidden, outputs])
    module = encoder.around(network.module(network.initial_weights(rng)))
    if flip == "told":
        add_sign_input([module])
    return module


def add_sign_input(parts: Sequence[object]) -> None:
    """Tell each default model among a player's parts of the flip, by weights that start at zero.

    An optimizer among the parts gets moments of zero for those weights.
    """
    optimizers = [part for part in parts if isinstance(part, torch.optim.Optimizer)]
    for model in parts:
        if isinstance(model, EncodedModule) and model.signs is not None and not model.has_sign:
            weight, count = next(model.network.parameters()), 1 + model.variant_inputs
            for state in (optimizer.state.get(weight, {}) for optimizer in optimizers):
                for name, moment in state.items():
                    if isinstance(moment, torch.Tensor) and moment.shape == weight.shape:
                        state[name] = _with_zero_columns(moment, count)
            weight.data, weight.grad = _with_zero_columns(weight.data, count), None
            model.has_sign = True


def _with_zero_columns(tensor: torch.Tensor, count: int) -> torch.Tensor:
    return torch.cat([tensor, tensor.new_zeros(len(tensor), count, *tensor.shape[2:])], dim=1)
