"""Making the network that a learner's settings ask for."""

import inspect
import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ....models.dense import DenseNetwork
from ....models.network import Network
from ....models.recurrent import CELLS, RecurrentNetwork
from ....pong_env.observations.view import View
from ....utils.errors import UserError
from ....utils.seeds import seeded_globals
from ....utils.user_code.files import names_code, place_in_user_code
from ..fields import NetworkSettings

if TYPE_CHECKING:
    from torch import nn

MAX_WEIGHTS = 50_000_000


def built_in_network(
    settings: NetworkSettings, view: View, example: np.ndarray, outputs: int
) -> Network:
    """Make an MLP, GRU, LSTM or CNN for the CPU. `example` is a batch of its inputs."""
    s = settings
    if s.model == "cnn":
        return _cnn(s, view, example, outputs)
    sizes = [example[0].size, *s.hidden, outputs]
    if s.model not in CELLS:
        network = DenseNetwork(sizes, s.activation, s.bias)
    elif s.hidden:
        network = RecurrentNetwork(sizes, s.model, s.activation, s.bias)
    else:
        raise UserError(f"model={s.model} needs a size for its memory, such as hidden=64.")
    _check_size(network.size)
    return network


def _cnn(s: NetworkSettings, view: View, example: np.ndarray, outputs: int) -> Network:
    from ....models.modules import CNN
    from ....models.sparse_cnn import SparseCNN
    from ....models.torch_network import TorchNetwork

    if example.ndim != 4:
        raise UserError(f"model=cnn needs images, not obs={view.kind}. Add obs=pixels.")
    depths = [example.shape[1], *s.channels]
    features = depths[-1] * max(example[0, 0].size // 4 ** len(s.channels), 1)
    sizes = itertools.chain(itertools.pairwise([features, *s.hidden]), itertools.pairwise(depths))
    _check_size(sum(before * after for before, after in sizes))
    form = outputs, s.channels, s.hidden, s.activation, s.bias
    (module := CNN(example.shape[1:], *form)).start_for_sparse_images()
    is_mostly_black = not (view.handicaps.noise or names_code(s.transform))
    if is_mostly_black and s.size % 2 == 0:
        return SparseCNN(module, example, *form)
    return TorchNetwork(module, example)


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise UserError(
            f"That network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Use smaller hidden layers or images."
        )


def module_of_class(cls: Any, named: str, seed: int, **offered: Any) -> "nn.Module":
    """Make a user's module, with those of the `offered` arguments that its constructor takes."""
    parameters = inspect.signature(cls).parameters
    try:
        with seeded_globals(seed):
            return cls(**{name: value for name, value in offered.items() if name in parameters})
    except TypeError as error:
        if place_in_user_code(error):
            raise
        raise UserError(
            f"Cannot make the model {named}: {error}. It may ask for `shape` and `outputs`."
        ) from error
