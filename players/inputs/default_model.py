"""The built-in learners' network and input encoding, as a torch module for a user's learner."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from ...models.dense import DenseNetwork
from ...pong_env.observations.transforms import HideOpponent
from ...pong_env.observations.view import View
from ...pong_env.rules import Rules
from ...utils.errors import UserError
from .encoder import Encoder
from .pooling import Pooling

BANDS = 4


def default_model(
    view: View,
    frameskip: int,
    rules: Rules,
    side: int,
    may_flip: bool,
    outputs: int,
    hidden: Sequence[int],
    rng: np.random.Generator,
) -> nn.Module:
    if not isinstance(outputs, int) or outputs < 1:
        raise UserError(f"default_model needs a whole number of outputs, not {outputs}.")
    # Nothing is known of what a user's transform gives, so that is not encoded.
    is_known = view.transform is None or type(view.transform) is HideOpponent
    is_pooled = is_known and view.kind == "pixels"
    symmetry = is_known and may_flip
    pooling = Pooling(view, BANDS, frameskip, symmetry, rules, side) if is_pooled else None
    encoder = Encoder.of(view, symmetry, is_known, pooling)
    network = DenseNetwork([encoder.example(view)[0].size, *hidden, outputs])
    return encoder.around(network.module(network.initial_weights(rng)))
