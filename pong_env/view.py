"""Kinds of observation, their spaces, and taking them from a court."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..utils.declared import Tree, check_keys, from_tree, to_tree
from ..utils.errors import UserError, unknown
from .court import Court
from .pixels import Camera
from .rules import Rules
from .state_vector import state_vectors
from .transforms import Transform

if TYPE_CHECKING:
    from gymnasium import spaces

KINDS = ("state", "dict", "pixels")
# In alphabetical order too, since Gymnasium sorts a Dict's keys when it batches them.
PARTS = {"ball": slice(0, 4), "me": slice(4, 6), "opponent": slice(6, 8)}


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class View:
    """How a player sees the court. Inside the loop a `dict` observation is the state vector."""

    kind: str = "state"
    size: int = 32
    stack: int = 2
    transform: Transform | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("observation", str(self.kind), KINDS)
        for name, value, low, high in (("size", self.size, 4, 256), ("stack", self.stack, 1, 8)):
            if not isinstance(value, int | np.integer) or not low <= value <= high:
                raise UserError(f"{name} should be a whole number from {low} to {high}: {value}.")
        if self.transform and self.kind == "dict":
            raise UserError("A transform works on arrays. Use it with obs=state or obs=pixels.")

    def box(self, rules: Rules | None = None) -> "spaces.Box":
        """The space of one observation as an array."""
        from gymnasium import spaces

        rules = rules or Rules()
        if self.kind == "pixels":
            box = spaces.Box(0, 255, (self.stack, self.size, self.size), np.uint8)
        else:
            fastest = max(rules.left_paddle_speed, rules.right_paddle_speed) / 4
            fastest *= 1 if fastest == 1 else 1.001  # other speeds may round upward
            high = np.array([1, 1, 1, 1.5, 1, fastest, 1, fastest], np.float32)
            box = spaces.Box(-high, high)
        if self.transform:
            box = self.transform.space(box)
            if not isinstance(box, spaces.Box):
                raise UserError(f"{type(self.transform).__name__}.space() should return a Box.")
        return box

    def space(self, rules: Rules | None = None) -> "spaces.Space[Any]":
        """The space of one observation as `present` gives it."""
        from gymnasium import spaces

        box = self.box(rules)
        if self.kind != "dict":
            return box
        return spaces.Dict(
            {name: spaces.Box(box.low[at], box.high[at]) for name, at in PARTS.items()}
        )

    def layout(self) -> Layout:
        """The shape and dtype of one observation, checked against what a transform really gives."""
        box = self.box()
        layout = Layout(box.shape, np.dtype(box.dtype))
        if self.transform:
            court = Court(2, 0, Rules())
            obs = Observer(0).observe(court, self, court.serve())
            if (obs.shape[1:], obs.dtype) != layout:
                raise UserError(
                    f"{type(self.transform).__name__} declares {layout.dtype} {layout.shape} but "
                    f"gives {obs.dtype} {obs.shape[1:]}. Make its space() match."
                )
        return layout

    def samples(self, count: int) -> np.ndarray:
        """Observations of `count` games, some frames after the serve."""
        court, observer = Court(count, 0, Rules()), Observer(0)
        court.serve()
        for frame in range(3):
            court.actions[:] = np.add.outer([frame // 2, 1], np.arange(count)) % 3
            observer.observe(court, self)
            court.advance(9)
        return observer.observe(court, self)

    def present(self, obs: np.ndarray) -> Any:
        """One observation or a batch, in the form that `space` describes."""
        if self.kind != "dict":
            return obs
        return {name: obs[..., at].copy() for name, at in PARTS.items()}


def as_array(obs: Any) -> np.ndarray:
    """The inverse of `View.present`."""
    if isinstance(obs, Mapping):
        return np.concatenate([obs[name] for name in PARTS], axis=-1)
    return np.asarray(obs)


class Observer:
    """Takes one side's observations, remembering the earlier images of its pixel stacks."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.cameras: dict[int, Camera] = {}

    def camera(self, games: int, stack: int) -> Camera:
        if stack not in self.cameras:
            self.cameras[stack] = Camera(games, stack)
        return self.cameras[stack]

    def observe(self, court: Court, view: View, games: np.ndarray | None = None) -> np.ndarray:
        """A new array [n, ...] for `games`, which are in ascending order, or for all games."""
        if view.kind == "pixels":
            chosen = np.arange(court.games) if games is None else games
            obs = self.camera(court.games, view.stack).look(court, self.side, chosen, view.size)
        elif games is None or len(games) == court.games:
            obs = state_vectors(court.state, self.side, None)
        else:
            obs = state_vectors(court.state, self.side, games)
        return np.ascontiguousarray(view.transform(obs)) if view.transform else obs

    def copy_games(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for camera in self.cameras.values():
            camera.history[targets] = camera.history[sources]
            camera.stamps[:, targets] = camera.stamps[:, sources]

    def forget(self, game: int) -> None:
        for camera in self.cameras.values():
            camera.stamps[:, game] = -1

    def to_tree(self) -> Tree:
        return {"cameras": [to_tree(camera) for _, camera in sorted(self.cameras.items())]}

    def load(self, tree: Tree, games: int) -> None:
        check_keys(tree, ["cameras"])
        self.cameras = {}
        for camera in tree["cameras"]:
            from_tree(self.camera(games, camera["positions"].shape[1]), camera)
