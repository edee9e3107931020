"""From a loss written in torch to its gradient in a network's weights.

Autograd differentiates the loss in the network's outputs, and the network's own backward pass,
which is compiled for the MLP, goes on from there. Whatever a loss takes straight from a parameter
is added to that gradient.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ....utils.errors import UserError
from ....utils.lazy import torch
from ....utils.machine.jit import kernel
from ...core.experience import Experience, flat
from ...core.learner import Metrics, as_metrics
from ...core.score_policy import MASKED
from ...inputs import flip
from ...inputs.flip import swapped
from ..networks.network_learner import NetworkLearner, has_own_loss
from . import selective_backprop
from .loss_parameters import loss_parameters, note_unknown_parameters
from .minibatches import Selection

f32 = np.float32
Loss = tuple["torch.Tensor", dict[str, Any]]  # a mean over the batch, and numbers for metrics.csv
AnyBatch = TypeVar("AnyBatch", bound=tuple)


class Outputs:
    """What a network makes of a batch. Columns are the game's actions: stay, up and down.

    The [n, 3] tensors are stored action by action, which makes torch several times faster on them.
    """

    def __init__(
        self,
        logits: torch.Tensor,
        values: torch.Tensor | None = None,
        extra: torch.Tensor | None = None,
        *,
        magnet_logits: torch.Tensor | None = None,
    ) -> None:
        self.logits = logits  # [n, 3], the right way round even with `symmetry`
        self._values, self._extra, self.magnet_logits = values, extra, magnet_logits

    @property
    def q_values(self) -> torch.Tensor:
        """[n, 3]: the same numbers as `logits`, by the name that they have in Q-learning."""
        return self.logits

    @property
    def values(self) -> torch.Tensor:
        """The critic's value of each observation, [n]."""
        if self._values is None:
            raise AttributeError("this player has no critic, so its outputs have no values")
        return self._values

    @property
    def extra(self) -> torch.Tensor:
        """[n, k]: whatever a user's module returns beside its scores and value, side by side."""
        if self._extra is None:
            raise AttributeError(
                "the model returns no extra outputs. They follow its scores and its value, "
                "or have 'extra' in their key in a dict"
            )
        return self._extra

    @functools.cached_property
    def log_probs(self) -> torch.Tensor:
        """The log-probability of each action, [n, 3]."""
        return self.logits.T.log_softmax(0).T

    def log_prob(self, actions: torch.Tensor) -> torch.Tensor:
        """Return the log-probability of one action in each row, [n]."""
        return self.log_probs.T.gather(0, actions[None]).squeeze(0)

    def entropy(self) -> torch.Tensor:
        """Return the entropy of each row's policy, [n]."""
        logs = self.log_probs.T
        return -(logs.exp() * logs).sum(0)

    def magnet_kl(self) -> torch.Tensor | None:
        """Return the mean of KL(policy ‖ magnet), or None without a magnet."""
        if self.magnet_logits is None:
            return None
        logs = self.log_probs.T
        return (logs.exp() * (logs - self.magnet_logits.T.log_softmax(0))).sum(0).mean()


class Gradient(NamedTuple):
    """A loss's gradient summed over some decisions, and its metrics averaged over them."""

    vector: np.ndarray
    decisions: int
    metrics: Metrics
    others: dict[str, np.ndarray]  # the gradient in each parameter that the loss has of its own


def rows_of(batch: AnyBatch, rows: np.ndarray | slice) -> AnyBatch:
    if isinstance(rows, slice):
        return batch if rows == slice(None) else type(batch)(*(part[rows] for part in batch))
    return type(batch)(*(torch.from_numpy(part.numpy().take(rows, axis=0)) for part in batch))


@kernel
def _by_action(outputs: np.ndarray, flipped: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return these rows of [n, outputs] as [outputs, rows], with up and down the right way round.

    A score of minus infinity becomes finite, so that a probability of 0 times its log is 0.
    """
    columns = np.empty((outputs.shape[1], len(rows)), f32)
    for i, row in enumerate(rows):
        for action in range(3):
            score = outputs[row, swapped(action, flipped[row])]
            columns[action, i] = f32(MASKED) if score < f32(MASKED) else score
        for column in range(3, outputs.shape[1]):
            columns[column, i] = outputs[row, column]
    return columns


@kernel
def _by_decision(columns: np.ndarray, flipped: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Undo `_by_action` for gradients. Scale them from a mean to a sum, and zero unused rows."""
    deltas, count = np.zeros((len(flipped), len(columns)), f32), f32(len(rows))
    for i, row in enumerate(rows):
        for column in range(len(columns)):
            delta = columns[column, i] * count
            delta *= f32(not abs(delta) < f32(1e-20))  # denormal numbers are slow
            deltas[row, swapped(column, flipped[row])] = delta
    return deltas


class ForwardPass:
    """A learner's network on some of its observations, [n, ...], ready to be differentiated."""

    def __init__(
        self,
        learner: NetworkLearner,
        obs: np.ndarray,
        chosen: Selection | None = None,
        magnet: np.ndarray | None = None,
        recorded: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """`magnet` is the weights of another policy, for the loss to compare with.

        `recorded` is what the policy noted as it played, if the pass covers a whole rollout.
        """
        self._learner, self._chosen = learner, (chosen := chosen or Selection(slice(None)))
        obs = obs[chosen.rows] if isinstance(chosen.rows, slice) else obs.take(chosen.rows, axis=0)
        network, self._magnet = learner.network, None
        played = _outputs_in_play(learner, obs, recorded or {})
        if played or learner.backprop_share < 1:
            if magnet is not None:
                self._magnet = network.forward(magnet, learner.encoder(obs)[0])
            self._outputs, self._flipped = played or learner.policy_with("greedy", True).scores(obs)
            self._backward = functools.partial(selective_backprop.backward, learner, obs)
            return
        self._inputs, self._flipped = learner.encoder(obs)
        # The magnet goes first: a torch module must keep the learner's weights until `backward`.
        if chosen.starts is None or not chosen.memory:
            if magnet is not None:
                self._magnet = network.forward(magnet, self._inputs)
            self._outputs, self._backward = network.trace(learner.weights, self._inputs)
            return
        self._flipped = flip.once_per_point(self._flipped, chosen.starts, chosen.memory)
        sequences = learner.encoder(obs, self._flipped)[0], chosen.memory["state"], chosen.starts
        if magnet is not None:
            self._magnet = network.unroll(magnet, *sequences).outputs
        self._outputs, self._backward, self._memories = network.unroll(learner.weights, *sequences)

    def values(self, experience: Experience) -> tuple[np.ndarray, np.ndarray]:
        """Return the critic's values of `obs` and of `next_obs`.

        The pass must have covered all of `experience`.
        """
        shape, memory = experience.live.shape, {}
        if experience.memory:
            after = {"state": self._memories} | flip.to_remember(self._flipped.reshape(shape))
            memory = {
                name: np.concatenate([one[-1], one[experience.truncated]])
                for name, one in after.items()
            }
        obs = np.concatenate([experience.last_obs, experience.final_obs])
        beyond = self._learner.policy_with("greedy", live=True).scores_with(obs, memory)[0][:, 3]
        values = self._outputs[:, 3].reshape(shape).copy()
        return values, experience.following(values, beyond[: shape[1]], beyond[shape[1] :])

    def gradient(self, loss: Callable[[Outputs, Any], Loss], batch: tuple) -> Gradient:
        """Return the gradient of `loss(outputs, batch)`, which sees only live, chosen rows."""
        batch, live = rows_of(batch, self._chosen.rows), self._chosen.live
        rows = np.arange(len(self._outputs))
        if live is not None and not live.all():
            batch = rows_of(batch, rows := rows[live])
        learner, is_own = self._learner, has_own_loss(self._learner)
        if is_own and learner.live_network and learner.live_network.changes_itself:
            rows = self._repeat_on(rows)
        columns = _by_action(self._outputs, self._flipped, rows)
        gradients, leaves = np.zeros_like(columns), self._parts_of(columns)
        leaves = {name: torch.from_numpy(part).requires_grad_() for name, part in leaves.items()}
        magnet = None
        if self._magnet is not None:
            magnet = torch.from_numpy(_by_action(self._magnet, self._flipped, rows)[:3].T)
        with torch.enable_grad():
            outputs = Outputs(**leaves, magnet_logits=magnet)
            if len(columns) == 4 and not learner.has_critic:
                outputs = Outputs(
                    outputs.logits, *_as_value_and_extra(leaves), magnet_logits=magnet
                )
            value, metrics = _checked(loss(outputs, batch))
        if is_own:
            direct, others = _backward_to_parameters(learner, value, list(leaves.values()))
        else:
            value.backward()
            direct, others = None, {}
        for leaf, gradient in zip(leaves.values(), self._parts_of(gradients).values(), strict=True):
            if leaf.grad is not None:
                gradient[:] = leaf.grad.numpy()
        vector = self._backward(_by_decision(gradients, self._flipped, rows))
        if direct is not None:
            vector[: len(direct)] += len(rows) * direct
        others = {name: len(rows) * gradient for name, gradient in others.items()}
        return Gradient(vector, len(rows), metrics, others)

    def _parts_of(self, columns: np.ndarray) -> dict[str, np.ndarray]:
        """Split [outputs, n] into the arguments of `Outputs`."""
        parts, has_value = {"logits": columns[:3].T}, self._learner.network.has_value
        if has_value and len(columns) > 3:
            parts["values"] = columns[3]
        if len(columns) > 3 + has_value:
            parts["extra"] = columns[3 + has_value :].T
        return parts

    def _repeat_on(self, rows: np.ndarray) -> np.ndarray:
        """Run just these rows again, so that an activation that the module keeps is the batch's."""
        if self._chosen.memory:
            return rows
        self._flipped = self._flipped[rows]
        self._magnet = None if self._magnet is None else self._magnet[rows]
        network, weights = self._learner.network, self._learner.weights
        self._outputs, self._backward = network.trace(weights, self._inputs[rows])
        return np.arange(len(rows))


def _outputs_in_play(
    learner: NetworkLearner, obs: np.ndarray, recorded: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the outputs that were `recorded` for `obs`, and which of them were flipped.

    They serve only if the network still gives the oldest of them.
    """
    if (scores := recorded.get("network_scores")) is None or learner.needs_whole_batches:
        return None
    oldest, policy = np.flatnonzero(scores[0, :, 0])[:8], learner.policy_with("greedy", live=True)
    if len(oldest) and np.array_equal(policy.scores(obs[oldest])[0], scores[0, oldest]):
        return flat(scores), flat(recorded["network_flipped"])
    return None


def _backward_to_parameters(
    learner: NetworkLearner, loss: torch.Tensor, outputs: list[torch.Tensor]
) -> tuple[np.ndarray | None, dict[str, np.ndarray]]:
    """Differentiate a user's loss. Return its gradient in the model, and in its own parameters."""
    own, link = loss_parameters(learner), learner.link
    if not learner.updates:
        note_unknown_parameters(learner, loss, outputs)
    for parameter in (*own.values(), *(link.parameters if link else ())):
        parameter.grad = None
    loss.backward(retain_graph=bool(link))  # the module's own backward pass is still to come
    others = {name: one.grad.float().numpy() for name, one in own.items() if one.grad is not None}
    return link and link.take_gradient(), others


def _as_value_and_extra(leaves: dict[str, torch.Tensor]) -> tuple[Any, torch.Tensor]:
    """A learner without a critic has no use for a value, so a lone fourth output is extra too."""
    values = leaves.get("values")
    return values, leaves["extra"] if values is None else values[:, None]


def _checked(returned: Any) -> tuple[torch.Tensor, Metrics]:
    match returned:
        case (torch.Tensor() as value, metrics) if value.numel() == 1 and value.requires_grad:
            return value, as_metrics(metrics) | {"loss": value.item()}
    raise UserError(
        "loss() should return two things: a scalar tensor that is worked out from `outputs`, such "
        "as a mean over the batch, and a dict of metrics."
    )
