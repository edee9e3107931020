"""Calling a learner's own methods on each of its rollouts, which are spread over shards."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....utils.errors import UserError
from ....utils.seeds import derive, seeded_globals
from ...core.experience import Experience, Rollout, Rollouts
from ...core.learner import Learner
from ..networks.network_learner import NetworkLearner


def loss_seed(learner: Learner, index: int = 0) -> int:
    """Return the seed for any random numbers that a loss draws in this step."""
    return derive(learner.seed or 0, "loss", learner.updates, index)


@contextlib.contextmanager
def _seeded(learner: NetworkLearner, index: int) -> Iterator[None]:
    """Seed a method's random draws by the shard and the step, wherever it runs."""
    seed, own = loss_seed(learner, index), learner.rng
    learner.rng = np.random.default_rng(seed)
    is_all_ours = learner.is_built_in() and not learner.link  # and so draws from `rng` alone
    try:
        with contextlib.nullcontext() if is_all_ours else seeded_globals(seed):
            yield
    finally:
        learner.rng = own


@dataclass
class OnCopies:
    """Runs the methods where the shards are, on a copy of the learner."""

    learner: Any
    rollouts: Rollouts

    def groups(self, most: int) -> Sequence["OnCopies"]:
        return [OnCopies(self.learner, group) for group in self.rollouts.groups(most)]

    def call(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        """Return `method(rollout, *args)` for each rollout, in shard order."""
        light = copy.copy(self.learner)
        light.optimizer, light.code, light.rng = light.optimizer.without_moments(), {}, None
        return self.rollouts.map(_call_copy, light, method.__name__, args)


def _call_copy(rollout: Rollout, learner: NetworkLearner, method: str, args: tuple) -> Any:
    before = vars(learner) | {"_weights": learner.weights}
    with _seeded(learner, rollout.index):
        returned = getattr(learner, method)(rollout, *args)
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
class InPlace:
    """Runs the methods on the learner itself, with rollouts that have been fetched."""

    learner: NetworkLearner
    rollouts: list[_FetchedRollout]
    source: Rollouts

    @classmethod
    def of(cls, learner: NetworkLearner, source: Rollouts) -> "InPlace":
        return cls(learner, [_FetchedRollout(source, *one) for one in source.map(_fetch)], source)

    def groups(self, most: int) -> Sequence["InPlace"]:
        if len(groups := self.source.groups(most)) == 1:
            return [self]
        by_index = {rollout.index: rollout for rollout in self.rollouts}
        return [
            InPlace(self.learner, [by_index[i] for i in group.map(_index_of)], group)
            for group in groups
        ]

    def call(self, method: Callable[..., Any], *args: Any) -> list[Any]:
        results = []
        for rollout in self.rollouts:
            with _seeded(self.learner, rollout.index):
                results.append(method(rollout, *args))
        return results


Shards = OnCopies | InPlace  # both give the same results
