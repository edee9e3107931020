"""The base of the learners that descend a loss's gradient.

Each shard differentiates the loss of its own decisions, where it is. Only gradients come back.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....utils.seeds import seeded_globals
from ....utils.storage.saved_parts import saved
from ....utils.user_code.files import travels_to_workers
from ...core.experience import Rollout, Rollouts
from ...core.learner import Metrics, mean_metrics
from ...core.player import own_attributes
from ..fields import GradientSettings
from ..memories.replay import Replay
from ..networks.network_learner import NetworkLearner, has_own_loss
from ..networks.optimizer import Optimizer
from .at_shards import InPlace, OnCopies, Shards, loss_seed
from .loss_parameters import loss_parameters
from .losses import Gradient

PIECES_PER_SHARD = 4  # smaller ones would cost more in calls than in arithmetic


class Piece(NamedTuple):
    """One of the equal shares into which a shard's rollout is cut."""

    number: int
    of: int

    def within(self, size: int) -> slice:
        return slice(size * self.number // self.of, size * (self.number + 1) // self.of)


class GradientLearner(NetworkLearner):
    """A learner with a network and an optimizer.

    Write `loss`, and an `update` that hands its gradients to `take_step`.
    """

    settings: GradientSettings
    needs_gradient = True

    optimizer: Optimizer = saved("optimizer", "optimizer")
    # the size of the largest reward of one decision, or 0 before there has been any
    largest_reward: float = saved("largest_reward", "optimizer", older=True)

    def build(self) -> None:
        super().build()
        self.optimizer, self.largest_reward = Optimizer(self.settings, self.network), 0.0

    def forget(self) -> None:
        self.largest_reward = 0.0

    def measure_rewards(self, rollouts: Rollouts) -> None:
        """Update `largest_reward`. The rules state it, unless a user's code gives the rewards."""
        if self.own_reward or self.rules.has_own_variant:
            self.largest_reward = max([self.largest_reward, *rollouts.map(_largest_reward)])
        else:
            sides = (0, 1) if self.plays_itself else (0,)
            self.largest_reward = max(abs(r) for side in sides for r in self.rules.rewards(side))

    def scaled_rewards(self, rewards: np.ndarray) -> np.ndarray:
        """Return rewards in units of the largest, since the default settings suit a size of 1."""
        is_scaled = self.settings.if_reserved("scale_rewards") and self.largest_reward
        return rewards / np.float32(self.largest_reward) if is_scaled else rewards

    def at_shards(self, rollouts: Rollouts) -> Shards:
        """Return the rollouts, with a `call` that runs one of the learner's methods on each.

        That happens on the workers, unless the method might change the learner. It might if the
        learner has attributes of its own, a module that changes itself, or a loss that can reach
        into its module.
        """
        may_change = (
            own_attributes(self)
            or (self.link and has_own_loss(self))
            or (self.live_network and self.live_network.changes_itself)
        )
        if may_change or not travels_to_workers(type(self)):
            return InPlace.of(self, rollouts)
        return OnCopies(self, rollouts)

    def batches(
        self, shards: Shards, games: int, minibatches: int = 1
    ) -> Iterator[tuple[Shards, Piece]]:
        """Yield the shards, and the piece of each, that make up each step's batch.

        A batch is of the size that the learner prefers, however many `games` the run has.
        """
        s = self.settings
        count = 1 if s.update == "epoch" else max(games // s.games, 1)
        groups = shards.groups(max(count // PIECES_PER_SHARD, 1))
        pieces = minibatches * round(count / len(groups))
        for group in groups:
            for number in range(pieces):
                yield group, Piece(number, pieces)

    def take_step(self, gradients: Sequence[Gradient | None]) -> Metrics:
        """Take one step on the mean gradient over all decisions, added up in shard order."""
        if not (parts := [part for part in gradients if part]):
            return {}
        sizes, lr = [part.decisions for part in parts], self.optimizer.lr
        total = sum((part.vector for part in parts[1:]), parts[0].vector)
        total[self.frozen_weights()] = 0
        others = {}  # the values and the total gradient of each parameter that the loss has itself
        for name, own in loss_parameters(self).items() if any(one.others for one in parts) else ():
            if found := [part.others[name] for part in parts if name in part.others]:
                others[name] = own.detach().numpy(), np.asarray(sum(found[1:], found[0]))
        self.weights = self.optimizer.step(self.weights, total, 1 / sum(sizes), others)
        self.updates += 1
        return {"lr": lr} | mean_metrics([part.metrics for part in parts], sizes)


def _largest_reward(rollout: Rollout) -> float:
    return float(abs(rollout.experience.rewards).max())


class ReplayLearner(GradientLearner):
    """A gradient learner that draws its batches from a replay buffer."""

    rebuilt = ("replay",)  # replay has a file of its own
    replay: Replay
    # steps that gathering has earned, and that have not been taken yet
    updates_owed: float = saved("updates_owed", "progress")

    def build(self) -> None:
        super().build()
        self.updates_owed = 0.0

    def bytes_needed(self) -> int:
        return super().bytes_needed() + sum(array.nbytes for array in self.replay.store)

    def take_steps(self, earned: float, step: Callable[[], Metrics]) -> Metrics:
        """Call `step` once for each whole step that has been earned so far."""
        count, self.updates_owed = divmod(self.updates_owed + earned, 1)
        with seeded_globals(loss_seed(self)):
            steps = [step() for _ in range(int(count))]
        return mean_metrics(steps) | {"replay_size": len(self.replay)}
