"""From a loss written in torch to its gradient in a network's weights.

Autograd differentiates the loss in the network's outputs, and the network's own backward pass,
which is compiled for the MLP, goes on from there.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from ...utils.errors import UserError
from ...utils.jit import kernel
from ..core.learner import Metrics, as_metrics
from .networks import NetworkLearner

f32 = np.float32
Loss = tuple[torch.Tensor, dict[str, Any]]  # a mean over the batch, and numbers for metrics.csv
AnyBatch = TypeVar("AnyBatch", bound=tuple)


class Outputs:
    """What a network makes of a batch. Columns are the game's actions: stay, up and down.

    The [n, 3] tensors are stored action by action, which makes torch several times faster on them.
    """

    def __init__(self, logits: torch.Tensor, values: torch.Tensor | None = None) -> None:
        self.logits, self._values = logits, values

    @property
    def q_values(self) -> torch.Tensor:
        """[n, 3]: the same numbers as `logits`, by the name that they have in Q-learning."""
        return self.logits

    @property
    def values(self) -> torch.Tensor:
        """The critic's, [n]."""
        if self._values is None:
            raise AttributeError("this player has no critic, so its outputs have no values")
        return self._values

    @functools.cached_property
    def log_probs(self) -> torch.Tensor:
        """[n, 3]."""
        return self.logits.T.log_softmax(0).T

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        """Of one action in each row, [n]."""
        return self.log_probs.T.gather(0, actions[None]).squeeze(0)

    def entropy(self) -> torch.Tensor:
        """[n]."""
        logs = self.log_probs.T
        return -(logs.exp() * logs).sum(0)


class Gradient(NamedTuple):
    """A loss's gradient summed over some decisions, and its metrics averaged over them."""

    vector: np.ndarray
    decisions: int
    metrics: Metrics


def rows_of(batch: AnyBatch, rows: np.ndarray | slice) -> AnyBatch:
    if isinstance(rows, slice):
        return type(batch)(*(part[rows] for part in batch))
    return type(batch)(*(torch.from_numpy(part.numpy().take(rows, axis=0)) for part in batch))


@kernel
def _by_action(outputs: np.ndarray, flipped: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows of [n, outputs] as [outputs, rows], with up and down the right way round."""
    columns = np.empty((outputs.shape[1], len(rows)), f32)
    for i, row in enumerate(rows):
        swap = int(flipped[row])
        columns[0, i] = outputs[row, 0]
        columns[1, i], columns[2, i] = outputs[row, 1 + swap], outputs[row, 2 - swap]
        for column in range(3, outputs.shape[1]):
            columns[column, i] = outputs[row, column]
    return columns


@kernel
def _by_decision(columns: np.ndarray, flipped: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The way back, for the gradient of a mean: that of the sum, with zeros in the other rows."""
    deltas, count = np.zeros((len(flipped), len(columns)), f32), f32(len(rows))
    for i, row in enumerate(rows):
        swap = int(flipped[row])
        for column in range(len(columns)):
            delta = columns[column, i] * count
            place = column ^ (3 * (swap & (0 < column < 3)))
            deltas[row, place] = delta * f32(not abs(delta) < f32(1e-20))  # denormals are slow
    return deltas


class ForwardPass:
    """A learner's network on a batch of observations, ready to be differentiated."""

    def __init__(self, learner: NetworkLearner, obs: np.ndarray) -> None:
        inputs, self._flipped = learner.encoder(obs)
        self._outputs, self._backward = learner.network.trace(learner.weights, inputs)

    @property
    def values(self) -> np.ndarray:
        """The critic's, [n]."""
        return self._outputs[:, 3].copy()

    def gradient(
        self, loss: Callable[[Outputs, Any], Loss], batch: tuple, live: np.ndarray | None = None
    ) -> Gradient:
        """Of `loss(outputs, batch)`, which sees only the rows that are `live`, bool [n]."""
        rows = np.arange(len(self._outputs))
        if live is not None and not live.all():
            batch = rows_of(batch, rows := rows[live])
        columns = _by_action(self._outputs, self._flipped, rows)
        leaves = [torch.from_numpy(part).requires_grad_() for part in (columns[:3].T, *columns[3:])]
        with torch.enable_grad():
            value, metrics = _checked(loss(Outputs(*leaves), batch))
        value.backward()  # into a parameter of the user's own too, if the loss has one
        slopes = np.zeros_like(columns)
        for leaf, slope in zip(leaves, (slopes[:3].T, *slopes[3:]), strict=True):
            if leaf.grad is not None:
                slope[:] = leaf.grad.numpy()
        vector = self._backward(_by_decision(slopes, self._flipped, rows))
        return Gradient(vector, len(rows), metrics)


def _checked(returned: Any) -> tuple[torch.Tensor, Metrics]:
    match returned:
        case (torch.Tensor() as value, metrics) if value.numel() == 1 and value.requires_grad:
            return value, as_metrics(metrics) | {"loss": value.item()}
    raise UserError(
        "loss() should return two things: a scalar tensor that is worked out from `outputs`, such "
        "as a mean over the batch, and a dict of metrics."
    )
