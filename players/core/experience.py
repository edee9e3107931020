"""What a learner is given to learn from."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from ...pong_env.memory import Memory
from .member_statistics import Statistics
from .policy import Policy

Result = TypeVar("Result")
RECORDED = "recorded."  # a recorded array's name starts with this among the other fields


@dataclasses.dataclass(frozen=True)
class Experience:
    """Decisions as [time, games] arrays.

    Whole points come as a single column, one point after another, with every entry live.
    """

    obs: np.ndarray  # [time, games, ...]: what it saw
    actions: np.ndarray  # int64: what it chose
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
    # What the policy gave to `turn.record`, [time, games, ...] by name. It is 0 where it gave none.
    recorded: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, per_decision: Mapping[str, np.ndarray], **others: Any) -> "Experience":
        """Make an experience from arrays that are named as `per_decision` names them."""
        plain = {name: one for name, one in per_decision.items() if not name.startswith(RECORDED)}
        own = {
            name.removeprefix(RECORDED): per_decision[name]
            for name in per_decision
            if name not in plain
        }
        return cls(**plain, **others, recorded=own)

    @property
    def ended(self) -> np.ndarray:
        """Where a point ended, in either way."""
        return self.terminated | self.truncated

    @property
    def starts(self) -> np.ndarray:
        """Where memory starts anew, as bool [time, games].

        The first row is never marked, since `memory` holds it.
        """
        return np.concatenate([np.zeros_like(self.live[:1]), (self.ended | ~self.live)[:-1]])

    def per_decision(self) -> dict[str, Any]:
        """Return the fields that are [time, games], by name."""
        whole = ("last_obs", "final_obs", "memory", "recorded")
        plain = {name: one for name, one in vars(self).items() if name not in whole}
        own = {RECORDED + name: one for name, one in self.recorded.items()}
        return {name: one for name, one in (plain | own).items() if one is not None}

    def next_obs(self) -> np.ndarray:
        """Return what each decision led to, [time, games, ...].

        It means nothing where the point terminated.
        """
        return self.following(self.obs, self.last_obs, self.final_obs)

    def following(self, during: np.ndarray, last: np.ndarray, final: np.ndarray) -> np.ndarray:
        """Return a quantity for `next_obs`, given it for `obs`, `last_obs` and `final_obs`."""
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
        return Experience.of(
            {name: np.ascontiguousarray(one[:, at]) for name, one in self.per_decision().items()},
            memory={name: array[at] for name, array in self.memory.items()},
            last_obs=self.last_obs[at],
            final_obs=self.final_obs[(columns >= at.start) & (columns < at.stop)],
        )


def joined(
    parts: Sequence[Mapping[str, np.ndarray]], join: Callable[[list[np.ndarray]], np.ndarray]
) -> dict[str, np.ndarray]:
    """Join each array of some parts. A part that lacks a recorded array has zeros for it."""
    examples = {name: array for part in parts for name, array in part.items()}

    def array_in(part: Mapping[str, np.ndarray], name: str) -> np.ndarray:
        if name in part:
            return part[name]
        rows, example = part["live"].shape, examples[name]
        return np.zeros((*rows, *example.shape[len(rows) :]), example.dtype)

    return {name: join([array_in(part, name) for part in parts]) for name in examples}


def one_after_another(parts: Sequence[Experience]) -> Experience:
    """Join columns of whole points."""
    return Experience.of(
        joined([part.per_decision() for part in parts], np.concatenate),
        final_obs=np.concatenate([part.final_obs for part in parts]),
        last_obs=parts[0].last_obs,
        memory=parts[0].memory,
    )


def side_by_side(parts: Sequence[Experience]) -> Experience:
    """Join the games of several shards. One that ran out of points early is padded."""
    time = max(len(part.live) for part in parts)

    def padded(array: np.ndarray) -> np.ndarray:
        if len(array) == time:
            return array
        return np.pad(array, [(0, time - len(array))] + [(0, 0)] * (array.ndim - 1))

    rows = np.concatenate([np.nonzero(part.truncated)[0] for part in parts])
    return Experience.of(
        joined(
            [part.per_decision() for part in parts], lambda some: np.hstack([*map(padded, some)])
        ),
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
    def statistics(self) -> Statistics:
        """For a population, how its members have played in this generation."""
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
