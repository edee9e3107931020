"""A replay buffer in preallocated arrays, and how large it may be."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ....pong_env.observations.view import Layout
from ....utils.errors import UserError
from ....utils.notes import note
from ....utils.storage.saved_parts import check_keys, like


class Transitions(NamedTuple):
    """Decisions with what followed each. Each array is [n, ...]."""

    obs: np.ndarray
    next_obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    episodic: np.ndarray  # played by the two-memory player's episodic half

    @classmethod
    def zeros(cls, count: int, layout: Layout) -> "Transitions":
        seen = (np.zeros((count, *layout.shape), layout.dtype) for _ in range(2))
        rest = (np.zeros(count, dtype) for dtype in (np.int8, np.float32, np.bool_, np.bool_))
        return cls(*seen, *rest)


class ReplayPlan(NamedTuple):
    capacity: int
    warmup: int
    target_every: int


def transition_bytes(layout: Layout) -> int:
    return sum(array.nbytes for array in Transitions.zeros(1, layout))


class ReplaySettings(Protocol):
    replay_size: int
    replay_mb: float
    step_budget: int | None
    batch: int
    warmup: int
    target_every: int


def plan_replay(s: ReplaySettings, layout: Layout) -> ReplayPlan:
    """Take the least of the three limits on capacity, and scale two settings to it.

    They are the warm-up and the target interval.
    """
    limits = {
        f"replay_size={s.replay_size}": s.replay_size,
        f"replay_mb={s.replay_mb:g}": int(s.replay_mb * 1e6 / transition_bytes(layout)),
    }
    if s.step_budget is not None:
        limits[f"step_budget={s.step_budget}"] = s.step_budget // 10
    cause, capacity = min(limits.items(), key=lambda limit: limit[1])
    if capacity < s.batch:
        raise UserError(
            f"{cause} leaves room for {capacity:,} transitions, fewer than one batch of "
            f"{s.batch:,}. Raise it, or lower batch."
        )
    share = capacity / s.replay_size
    warmup = min(max(round(s.warmup * share), s.batch), capacity)
    target_every = max(round(s.target_every * share), 1)
    if share < 1:
        note(
            f"{cause} cuts replay from {s.replay_size:,} to {capacity:,} transitions, warm-up to "
            f"{warmup:,} and the target interval to {target_every:,}."
        )
    return ReplayPlan(capacity, warmup, target_every)


class Replay:
    """A ring of transitions. Checkpoints keep it in a file of its own, for recent epochs only."""

    def __init__(self, capacity: int, layout: Layout, kind: Any = Transitions) -> None:
        """`kind` is a named tuple of arrays, which starts with `obs` and has a method `zeros`."""
        self.capacity, self.kind = capacity, kind
        self.store = kind.zeros(capacity, layout)
        self.clear()

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    def clear(self) -> None:
        self.written = 0
        self._groups: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, new: Any) -> None:
        count = min(len(new.obs), self.capacity)
        places = (self.written + np.arange(count)) % self.capacity
        for array, values in zip(self.store, new, strict=True):
            array[places] = values[len(values) - count :]
        self.written += count
        self._groups = None

    def sample(self, count: int, rng: np.random.Generator, episodic: float | None = None) -> Any:
        """Draw transitions uniformly or, if both kinds are there, with this share episodic."""
        if episodic is None or not all(map(len, groups := self._by_player())):
            rows = rng.integers(len(self), size=count)
        else:
            counts = round(episodic * count), count - round(episodic * count)
            rows = np.concatenate([rng.choice(*pair) for pair in zip(groups, counts, strict=True)])
        return self.kind(*(np.take(array, rows, axis=0) for array in self.store))

    def episodic_share(self) -> float:
        return np.count_nonzero(self.store.episodic[: len(self)]) / max(len(self), 1)

    def _by_player(self) -> tuple[np.ndarray, np.ndarray]:
        if self._groups is None:
            marks = self.store.episodic[: len(self)]
            self._groups = np.flatnonzero(marks), np.flatnonzero(~marks)
        return self._groups

    def contents(self) -> dict[str, Any]:
        filled = {name: array[: len(self)] for name, array in self.store._asdict().items()}
        return {"written": self.written, "capacity": self.capacity, **filled}

    def fill(self, contents: dict[str, Any]) -> None:
        """Take over what `contents` gave. With another capacity, the newest transitions stay."""
        check_keys(contents, ["written", "capacity", *self.kind._fields])
        fields = self.store._asdict().items()
        saved = self.kind(*(like(own, contents[name], name, grows=True) for name, own in fields))
        if {len(array) for array in saved} != {min(contents["written"], contents["capacity"])}:
            raise ValueError("it does not hold the transitions that it states")
        self.clear()
        if contents["capacity"] != self.capacity:
            self.add(self.kind(*(np.roll(a, -contents["written"], axis=0) for a in saved)))
        elif len(saved.obs) == self.capacity:
            self.store, self.written = saved, contents["written"]
        else:
            self.add(saved)
