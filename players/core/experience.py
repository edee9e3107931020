"""What a learner is given to learn from."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from ...pong_env.memory import Memory
from .policy import Policy

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Experience:
    """Decisions as [time, games] arrays.

    Whole points come as a single column, one point after another, with every entry live.
    """

    obs: np.ndarray  # [time, games, ...]
    actions: np.ndarray  # int64
    rewards: np.ndarray  # float32, summed over the decision's frames
    terminated: np.ndarray  # bool: somebody missed
    truncated: np.ndarray  # bool: the frame limit ended the point
    won: np.ndarray  # bool: the point ended in this side's favour
    live: np.ndarray  # bool: False where the game was waiting for a serve, and the rest is zero
    chances: np.ndarray  # float32: the action's probability when drawn, if the policy reported it
    owners: np.ndarray  # int32: the key of the policy that decided
    opponents: np.ndarray  # int32: the key of the policy that it faced
    tickets: np.ndarray  # uint64: the key of the point's serve
    last_obs: np.ndarray  # [games, ...]: what follows the last row
    final_obs: np.ndarray  # [truncations, ...]: how each truncated point ended, in row-major order
    # int64: what the opponent did on the decision's first frame, with `wants_opponent_actions`
    opponent_actions: np.ndarray | None = None
    # The policy's memory before the first row, [games, ...] by name. It starts anew after `ended`.
    memory: Memory = dataclasses.field(default_factory=dict)

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated

    @property
    def starts(self) -> np.ndarray:
        """Where memory starts anew, as bool [time, games].

        The first row is never marked, since `memory` holds it.
        """
        return np.concatenate([np.zeros_like(self.live[:1]), (self.ended | ~self.live)[:-1]])

    def per_decision(self) -> dict[str, Any]:
        """Return the fields that are [time, games], by name."""
        whole = ("last_obs", "final_obs", "memory")
        return {
            name: one for name, one in vars(self).items() if name not in whole and one is not None
        }

    def next_obs(self) -> np.ndarray:
        """Return what each decision led to, [time, games, ...].

        It means nothing where the point terminated.
        """
        return self.following(self.obs, self.last_obs, self.final_obs)

    def following(self, during: np.ndarray, last: np.ndarray, final: np.ndarray) -> np.ndarray:
        """Return a quantity for `next_obs`, given that quantity for `obs`, `last_obs` and
        `final_obs`.
        """
        after = np.concatenate([during[1:], last[None]])
        if len(final):
            after[self.truncated] = final
        return after

    def part(self, index: int, parts: int) -> "Experience":
        """Return one of `parts` slices of the games."""
        if parts == 1:
            return self
        games = self.live.shape[1]
        at = slice(games * index // parts, games * (index + 1) // parts)
        columns = np.nonzero(self.truncated)[1]
        return Experience(
            **{name: np.ascontiguousarray(one[:, at]) for name, one in self.per_decision().items()},
            memory={name: array[at] for name, array in self.memory.items()},
            last_obs=self.last_obs[at],
            final_obs=self.final_obs[(columns >= at.start) & (columns < at.stop)],
        )


def one_after_another(parts: Sequence[Experience]) -> Experience:
    """Join columns of whole points."""
    names = [*parts[0].per_decision(), "final_obs"]
    joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return Experience(**joined, last_obs=parts[0].last_obs, memory=parts[0].memory)


def side_by_side(parts: Sequence[Experience]) -> Experience:
    """Join the games of several shards. One that ran out of points early is padded."""
    time = max(len(part.live) for part in parts)

    def padded(array: np.ndarray) -> np.ndarray:
        if len(array) == time:
            return array
        return np.pad(array, [(0, time - len(array))] + [(0, 0)] * (array.ndim - 1))

    rows = np.concatenate([np.nonzero(part.truncated)[0] for part in parts])
    return Experience(
        **{
            name: np.hstack([padded(getattr(p, name)) for p in parts])
            for name in parts[0].per_decision()
        },
        memory={
            name: np.concatenate([part.memory[name] for part in parts]) for name in parts[0].memory
        },
        last_obs=np.concatenate([part.last_obs for part in parts]),
        final_obs=np.concatenate([p.final_obs for p in parts])[np.argsort(rows, kind="stable")],
    )


class Rollout(Protocol):
    """What one shard has gathered for a learner, where it was gathered."""

    index: int  # each of a learner's rollouts has another index
    notes: dict[str, Any]  # what the learner keeps here between the steps of one update

    @property
    def experience(self) -> Experience: ...

    @property
    def scores(self) -> np.ndarray:
        """For a population, float64 [2, members]: each member's total reward and its points."""
        ...

    def play_again(
        self, policy: Policy, serve_keys: np.ndarray, opponents: np.ndarray
    ) -> Experience:
        """Play these serves again with `policy`, as whole points in the same order."""
        ...


class Rollouts(Protocol):
    """A learner's rollouts, which stay on the workers unless it asks for them."""

    def map(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """Call `function(rollout, *args)` for each rollout that is not empty, in shard order."""
        ...

    def groups(self, most: int) -> Sequence["Rollouts"]:
        """Split the shards into at most this many groups of about equal size."""
        ...


def experience_of(rollout: Rollout) -> Experience:
    return rollout.experience


def flat(array: np.ndarray) -> np.ndarray:
    """Reshape [time, games, ...] to [time × games, ...]."""
    return array.reshape(-1, *array.shape[2:])
