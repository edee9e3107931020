"""Taking one side's observations from a court, through its handicaps, stack and transform."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from ...utils.machine.jit import kernel
from ...utils.storage.saved_parts import Tree, check_keys, from_tree, to_tree
from .. import layout as at
from ..court import Court
from ..memory import GameMemory
from ..streams import FLICKER, NOISE, TRANSFORM
from ..turn import Turn
from ..variants.hooks import mirrored_shapes
from .foresight import known_physics, with_foresight
from .pixels import Camera, draw_shapes, images_of
from .sight import Sight
from .state_vector import delayed_state, state_vectors, widened
from .transforms import hide


@kernel
def _push(
    stacks: np.ndarray, games: np.ndarray, newest: np.ndarray, fresh: np.ndarray, later: np.ndarray
) -> None:
    """Add the newest observations to `stacks`, [games, stack, values].

    A new point starts with copies of the newest.
    """
    stack, size = stacks.shape[1:]
    for i in range(len(games)):
        game = np.uint64(games[i])
        for age in range(stack if later[i] else 0):
            if fresh[i] or age == stack - 1:
                for value in range(size):
                    stacks[game, age, value] = newest[i, value]
            else:
                for value in range(size):
                    stacks[game, age, value] = stacks[game, age + 1, value]


@kernel
def _add_noise(values: np.ndarray, noise: np.ndarray, size: float) -> None:
    """Add noise to states, or to images, in which 255 stands for 1."""
    for i in range(len(values)):
        change = np.float32(size) * noise[i]
        is_image = values.itemsize == 1
        values[i] = (
            min(max(values[i] + 255 * change + 0.5, 0), 255) if is_image else values[i] + change
        )


class Observer:
    """Takes one side's observations, and keeps what stacks and transforms need.

    Looking twice on one frame changes nothing.
    """

    draws_images = True  # a subclass whose `glance` takes them from elsewhere says False

    def __init__(self, side: int) -> None:
        self.side = side
        self.cameras: dict[int, Camera] = {}  # by stack, for images that no handicap alters
        self.memory: GameMemory | None = None

    def camera(self, games: int, stack: int) -> Camera:
        if stack not in self.cameras:
            self.cameras[stack] = Camera(games, stack)
        return self.cameras[stack]

    def observe(self, court: Court, view: Sight, games: np.ndarray | None = None) -> np.ndarray:
        """Return a new array [n, ...] for `games`, in ascending order, or for all games."""
        obs = self._seen(court, view, games)
        return with_foresight(obs, known_physics(court.rules, self.side)) if view.foresight else obs

    def _seen(self, court: Court, view: Sight, games: np.ndarray | None) -> np.ndarray:
        is_altered = view.is_altered or view.inputs is not None
        if view.kind != "pixels" and view.stack == 1 and not is_altered and not view.transform:
            return self._state(court, games)
        games = np.arange(court.games) if games is None else games
        if view.kind == "pixels" and not is_altered and self.draws_images and not court.hooks:
            obs = self.camera(court.games, view.stack).look(court, self.side, games, view.size)
        else:
            obs = self._stacked(court, view, games, self._perceived(court, view, games))
        return np.ascontiguousarray(self._transformed(court, view, games, obs))

    def _state(self, court: Court, games: np.ndarray | None) -> np.ndarray:
        is_all = games is None or len(games) == court.games
        return state_vectors(court.state, self.side, None if is_all else games)

    def glance(self, court: Court, view: Sight, games: np.ndarray) -> np.ndarray:
        """Return each game as it was `delay` frames ago, [n, values] or [n, size, size]."""
        hooks, side, is_image = court.hooks, self.side, view.kind == "pixels"
        if delay := view.handicaps.delay:
            state = delayed_state(court.state, court.past, court.ages, games, delay)
        elif hooks:
            state = court.state.take(games, axis=1)
        else:
            state = None
        obs = self._state(court, games) if state is None else state_vectors(state, side, None)
        if not hooks or state is None:
            heights = court.paddle_heights.take(games, axis=1)
            return self._images(obs, heights, view) if is_image else widened(obs, view.width)
        if is_image:
            images = self._images(obs, state[at.PADDLE_HEIGHT : at.PADDLE_HEIGHT + 2], view)
            shapes = hooks.shapes(state, court.point_keys[games])
            draw_shapes(images, mirrored_shapes(shapes) if side else shapes)
            return images
        if view.inputs and hooks.traits.supplies(view.inputs):
            return np.hstack([obs, hooks.inputs(state, court.point_keys[games], side)])
        return widened(obs, view.width)

    def _images(self, obs: np.ndarray, heights: np.ndarray, view: Sight) -> np.ndarray:
        positions = np.ascontiguousarray(128 * obs[:, None, [0, 1, 4, 6]])
        return images_of(positions, heights, self.side, view.size)[:, 0]

    def _perceived(self, court: Court, view: Sight, games: np.ndarray) -> np.ndarray:
        """Return one observation of each game through its handicaps."""
        obs, handicaps = self.glance(court, view, games), view.handicaps
        if handicaps.hide:
            hide(obs, handicaps.hidden)
        if handicaps.noise:
            noise = Turn(court, self.side, games, stream=NOISE).normal(math.prod(obs.shape[1:]))
            _add_noise(obs.reshape(-1), noise.reshape(-1), handicaps.noise)
        if handicaps.flicker:
            obs[Turn(court, self.side, games, stream=FLICKER).noise < handicaps.flicker] = 0
        return obs

    def _stacked(
        self, court: Court, view: Sight, games: np.ndarray, newest: np.ndarray
    ) -> np.ndarray:
        if view.stack == 1:
            return newest[:, None] if view.kind == "pixels" else newest
        one = np.zeros((view.stack, *newest.shape[1:]), newest.dtype)
        stacks, size = self._kept(court).array("stack", one), one[0].size
        fresh, later = self._moved_on(court, games, "stack")
        _push(stacks.reshape(-1, view.stack, size), games, newest.reshape(-1, size), fresh, later)
        return stacks.take(games, axis=0)

    def _transformed(
        self, court: Court, view: Sight, games: np.ndarray, obs: np.ndarray
    ) -> np.ndarray:
        if not view.transform or not view.wants_turn:
            return view.transform(obs) if view.transform else obs
        # The transform's memory from before its last call is kept too, so that a second look at one
        # frame gives the same result.
        initial, kept = view.transform.initial_memory(), self._kept(court)
        before, after = (
            {f"{when} {name}": one for name, one in initial.items()} for when in ("before", "after")
        )
        fresh, later = self._moved_on(court, games, "transform")
        moved = kept.recall(after, games[later], fresh[later]).values()
        kept.store(before, games[later], dict(zip(before, moved, strict=True)))
        memory = dict(zip(initial, kept.recall(before, games, fresh).values(), strict=True))
        transform = cast(Callable[..., np.ndarray], view.transform)  # its subclass takes `turn`
        obs = transform(obs, turn=Turn(court, self.side, games, memory, TRANSFORM))
        kept.store(after, games, {f"after {name}": array for name, array in memory.items()})
        return obs

    def _kept(self, court: Court) -> GameMemory:
        self.memory = self.memory or GameMemory(court.games)
        return self.memory

    def _moved_on(
        self, court: Court, games: np.ndarray, looker: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return which games have changed point, and which frame, since the last look."""
        serves, ages = (
            self._kept(court).array(f"{looker} {name}", np.zeros((), np.int32))
            for name in ("serve", "age")
        )
        serves_now, ages_now = court.serves[games], court.ages[games]
        fresh = (serves[games] != serves_now) | (ages_now == 0)
        later = fresh | (ages[games] != ages_now)
        serves[games], ages[games] = serves_now, ages_now
        return fresh, later

    def copy_games(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for camera in self.cameras.values():
            camera.history[targets] = camera.history[sources]
            camera.stamps[:, targets] = camera.stamps[:, sources]
        if self.memory:
            self.memory.copy_games(sources, targets)

    def forget(self, game: int) -> None:
        """Forget a game's images, because its count of serves starts again."""
        for camera in self.cameras.values():
            camera.stamps[:, game] = -1

    def to_tree(self) -> Tree:
        cameras = [to_tree(camera) for _, camera in sorted(self.cameras.items())]
        return {"cameras": cameras, "memory": self.memory.to_tree() if self.memory else []}

    def load(self, tree: Tree, games: int) -> None:
        check_keys(tree, ["cameras", "memory"])
        self.cameras, self.memory = {}, GameMemory(games)
        self.memory.from_tree(tree["memory"])
        for camera in tree["cameras"]:
            from_tree(self.camera(games, camera["positions"].shape[1]), camera)
