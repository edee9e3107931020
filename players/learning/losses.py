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
from ..core.experience import Experience
from ..core.learner import Metrics, as_metrics
from .networks import IN_LOSS, NetworkLearner
from .selections import Selection

f32 = np.float32
Loss = tuple[torch.Tensor, dict[str, Any]]  # a mean over the batch, and numbers for metrics.csv
AnyBatch = TypeVar("AnyBatch", bound=tuple)


class Outputs:
    """What a network makes of a batch. Columns are the game's actions: stay, up and down.

    The [n, 3] tensors are stored action by action, which makes torch several times faster on them.
    """

    def __init__(
        self,
        logits: torch.Tensor,
        values: torch.Tensor | None = None,
        *,
        magnet_logits: torch.Tensor | None = None,
    ) -> None:
        self.logits, self._values, self.magnet_logits = logits, values, magnet_logits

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

    def magnet_kl(self) -> torch.Tensor | None:
        """The mean of KL(policy ‖ magnet), or None without a magnet."""
        if self.magnet_logits is None:
            return None
        logs = self.log_probs.T
        return (logs.exp() * (logs - self.magnet_logits.T.log_softmax(0))).sum(0).mean()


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


def _once_per_point(flipped: np.ndarray, starts: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """Each point of some sequences is turned as it was at its serve, as `RecurrentPolicy` does."""
    flips = flipped.reshape(starts.shape).copy()
    flips[0] = np.where(turned, turned > 0, flips[0])
    serves = np.maximum.accumulate(starts * np.arange(len(starts))[:, None])
    return np.take_along_axis(flips, serves, axis=0).ravel()


class ForwardPass:
    """A learner's network on some of its observations, [n, ...], ready to be differentiated."""

    def __init__(
        self,
        learner: NetworkLearner,
        obs: np.ndarray,
        chosen: Selection | None = None,
        magnet: np.ndarray | None = None,
    ) -> None:
        """`magnet` is the weights of another policy, for the loss to compare with."""
        self._learner, self._chosen = learner, (chosen := chosen or Selection(slice(None)))
        obs = obs[chosen.rows] if isinstance(chosen.rows, slice) else obs.take(chosen.rows, axis=0)
        inputs, self._flipped = learner.encoder(obs)
        # The magnet goes first: a torch module must keep the learner's weights until `backward`.
        network, self._magnet = learner.network, None
        if chosen.starts is None or not chosen.memory:
            if magnet is not None:
                self._magnet = network.forward(magnet, inputs)
            self._outputs, self._backward = network.trace(learner.weights, inputs)
            return
        self._flipped = _once_per_point(self._flipped, chosen.starts, chosen.memory["turned"])
        sequences = learner.encoder(obs, self._flipped)[0], chosen.memory["state"], chosen.starts
        if magnet is not None:
            self._magnet = network.unroll(magnet, *sequences).outputs
        self._outputs, self._backward, self._memories = network.unroll(learner.weights, *sequences)

    def values(self, experience: Experience) -> tuple[np.ndarray, np.ndarray]:
        """After a pass over all of `experience`: the critic's, of `obs` and of `next_obs`."""
        shape, memory = experience.live.shape, {}
        if experience.memory:
            after = {"state": self._memories, "turned": 2 * self._flipped.reshape(shape) - 1}
            memory = {
                name: np.concatenate([one[-1], one[experience.truncated]])
                for name, one in after.items()
            }
        obs = np.concatenate([experience.last_obs, experience.final_obs])
        beyond = self._learner.policy().scores_with(obs, memory)[0][:, 3]
        values = self._outputs[:, 3].reshape(shape).copy()
        return values, experience.following(values, beyond[: shape[1]], beyond[shape[1] :])

    def gradient(self, loss: Callable[[Outputs, Any], Loss], batch: tuple) -> Gradient:
        """Of `loss(outputs, batch)`, which sees only the rows that were chosen and are live."""
        batch, live = rows_of(batch, self._chosen.rows), self._chosen.live
        rows = np.arange(len(self._outputs))
        if live is not None and not live.all():
            batch = rows_of(batch, rows := rows[live])
        columns = _by_action(self._outputs, self._flipped, rows)
        leaves = [torch.from_numpy(part).requires_grad_() for part in (columns[:3].T, *columns[3:])]
        magnet = None
        if self._magnet is not None:
            magnet = torch.from_numpy(_by_action(self._magnet, self._flipped, rows)[:3].T)
        token = IN_LOSS.set(True)
        try:
            with torch.enable_grad():
                value, metrics = _checked(loss(Outputs(*leaves, magnet_logits=magnet), batch))
        finally:
            IN_LOSS.reset(token)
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
