"""Gradient steps on rollouts that are spread over shards.

Each shard differentiates the loss of its own decisions, where it is. Only gradients come back.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ....utils.errors import UserError
from ....utils.seeds import derive, seeded_globals, seeded_torch
from ...core.experience import Experience, Rollout, Rollouts
from ...core.learner import Learner, Metrics, mean_metrics
from ...core.player import own_attributes
from ..networks.network_learner import NetworkLearner, has_own_loss
from ..networks.optimizer import Optimizer
from .loss_parameters import loss_parameters
from .losses import Gradient

PIECES_PER_SHARD = 4  # smaller ones would cost more in calls than in arithmetic


class Piece(NamedTuple):
    """One of the equal shares into which a shard's rollout is cut."""

    number: int
    of: int

    def within(self, size: int) -> slice:
        return slice(size * self.number // self.of, size * (self.number + 1) // self.of)


def batches(
    learner: Learner, rollouts: Rollouts, games: int, minibatches: int = 1
) -> Iterator[tuple[Rollouts, Piece]]:
    """Yield the shards, and the piece of each, that make up each step's batch.

    A batch is of the size that the learner prefers, however many `games` the run has.
    """
    s = learner.settings
    count = 1 if s.update == "epoch" else max(games // s.games, 1)
    groups = rollouts.groups(max(count // PIECES_PER_SHARD, 1))
    pieces = minibatches * round(count / len(groups))
    for group in groups:
        for number in range(pieces):
            yield group, Piece(number, pieces)


def descend(
    learner: NetworkLearner, optimizer: Optimizer, gradients: Sequence[Gradient | None]
) -> Metrics:
    """Take one optimizer step on the mean gradient over all decisions, added up in shard order."""
    if not (parts := [part for part in gradients if part]):
        return {}
    sizes, lr = [part.decisions for part in parts], optimizer.lr
    total = sum((part.vector for part in parts[1:]), parts[0].vector)
    total[learner.frozen_weights()] = 0
    others = _with_own_gradients(learner, parts) if any(part.others for part in parts) else None
    learner.weights = optimizer.step(learner.weights, total, 1 / sum(sizes), others)
    learner.updates += 1
    return {"lr": lr} | mean_metrics([part.metrics for part in parts], sizes)


def _with_own_gradients(
    learner: NetworkLearner, parts: Sequence[Gradient]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the values and the total gradient of each parameter that the loss has used."""
    used = {}
    for name, parameter in loss_parameters(learner).items():
        if gradients := [part.others[name] for part in parts if name in part.others]:
            used[name] = parameter.detach().numpy(), np.asarray(sum(gradients[1:], gradients[0]))
    return used


def _can_work_on_copies(learner: NetworkLearner) -> bool:
    """Return whether working out a gradient is sure to leave the learner as it is."""
    modules = (cls.__module__ for cls in type(learner).__mro__[:-1])
    if own_attributes(learner) or not all(m.startswith(("pongbox", "__main__")) for m in modules):
        return False  # the loss may change its attributes, or workers cannot import its class
    if learner.link and has_own_loss(learner):
        return False
    return not (learner.live_network and learner.live_network.changes_itself)


def for_learner(learner: NetworkLearner, rollouts: Rollouts) -> Rollouts:
    """Return the same rollouts, with a `map` that takes the learner's own methods.

    If it is safe, the methods run where the shards are, on a copy of the learner. Otherwise the
    rollouts are fetched, and the methods run on the learner itself. The results are the same.
    """
    if not _can_work_on_copies(learner):
        return _Fetched(
            learner, [_FetchedRollout(rollouts, *pair) for pair in rollouts.map(_fetch)], rollouts
        )
    return _OnShards(learner, rollouts)


def loss_seed(learner: Learner, index: int = 0) -> int:
    """Return the seed for any random numbers that a loss draws in this step."""
    return derive(learner.seed or 0, "loss", learner.updates, index)


class _OnShards:
    def __init__(self, learner: Any, rollouts: Rollouts) -> None:
        self.learner, self.rollouts = learner, rollouts

    def groups(self, most: int) -> Sequence[Rollouts]:
        return [_OnShards(self.learner, group) for group in self.rollouts.groups(most)]

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        """Run a method on the shards.

        They get a copy of the learner, without the large parts that they do not need.
        """
        light = copy.copy(self.learner)
        light.optimizer = copy.copy(light.optimizer)
        light.optimizer.mean = light.optimizer.square = light.optimizer.rotations = light.rng = None
        light.code = {}
        return self.rollouts.map(_call_copy, light, function.__name__, args)


def _seeded(learner: Learner, method: Callable[..., Any], rollout: Any, args: tuple) -> Any:
    """Call a method, with its random draws seeded by the shard and the step, wherever it runs."""
    seed, own = loss_seed(learner, rollout.index), learner.rng
    learner.rng = np.random.default_rng(seed)
    try:
        with (seeded_torch if learner.is_built_in() else seeded_globals)(seed):
            return method(rollout, *args)
    finally:
        learner.rng = own


def _call_copy(rollout: Rollout, learner: NetworkLearner, method: str, args: tuple) -> Any:
    before = vars(learner) | {"_weights": learner.weights}
    returned = _seeded(learner, getattr(learner, method), rollout, args)
    after = vars(learner) | {"_weights": learner.weights}
    changed = [name for name, value in after.items() if before.get(name, before) is not value]
    if names := [name.lstrip("_") for name in changed if name != "link"]:  # `model` makes the link
        raise UserError(
            f"{learner.name()} sets self.{names[0]} in its loss, and that would be lost. "
            "Make an attribute of your own in build(), and then the loss may change it."
        )
    return returned


def _fetch(rollout: Rollout) -> tuple[int, Experience]:
    return rollout.index, rollout.experience


def _play_again(rollout: Rollout, index: int, *args: Any) -> Experience | None:
    return rollout.play_again(*args) if rollout.index == index else None


def _index_of(rollout: Rollout) -> int:
    return rollout.index


@dataclass
class _FetchedRollout:
    source: Rollouts
    index: int
    experience: Experience
    notes: dict[str, Any] = dataclasses.field(default_factory=dict)

    def play_again(self, *args: Any) -> Experience:
        return next(filter(None, self.source.map(_play_again, self.index, *args)))


@dataclass
class _Fetched:
    learner: Learner
    rollouts: list[_FetchedRollout]
    source: Rollouts

    def groups(self, most: int) -> Sequence[Rollouts]:
        if len(groups := self.source.groups(most)) == 1:
            return [self]
        by_index = {rollout.index: rollout for rollout in self.rollouts}
        return [
            _Fetched(self.learner, [by_index[i] for i in group.map(_index_of)], group)
            for group in groups
        ]

    def map(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return [_seeded(self.learner, function, rollout, args) for rollout in self.rollouts]
