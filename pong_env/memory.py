"""Arrays kept for each game from one decision to the next, which start anew at its serve."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..utils.errors import UserError
from ..utils.storage.saved_parts import Tree, check_keys, like

Memory = dict[str, np.ndarray]
LASTING = "lasting "  # an array whose name starts so begins at zero, and is kept over a serve


class GameMemory:
    """The memory of a side's policies.

    One policy owns a whole point, so all that declare the same array can share it.
    """

    def __init__(self, games: int) -> None:
        self.games = games
        self._arrays: dict[tuple[str, tuple[int, ...], str], np.ndarray] = {}

    def array(self, name: str, one: np.ndarray) -> np.ndarray:
        """Return the array [games, ...] of this name, whose rows are like `one`."""
        if (key := (name, one.shape, one.dtype.str)) not in self._arrays:
            if one.dtype.kind not in "biuf":
                raise UserError(f"The memory '{name}' should hold numbers, not {one.dtype}.")
            self._arrays[key] = np.zeros((self.games, *one.shape), one.dtype)
        return self._arrays[key]

    def recall(self, initial: Mapping[str, Any], games: np.ndarray, fresh: np.ndarray) -> Memory:
        """Return a copy of these games' rows.

        The `fresh` ones, bool [n], have the `initial` values.
        """
        memory = {
            name: self.array(name, np.asarray(one)).take(games, axis=0)
            for name, one in initial.items()
        }
        for name, array in memory.items():
            if not name.startswith(LASTING):
                array[fresh] = initial[name]
        return memory

    def store(
        self, initial: Mapping[str, Any], games: np.ndarray, memory: Mapping[str, Any]
    ) -> None:
        if changed := sorted(memory.keys() ^ initial.keys()):
            raise UserError(
                f"turn.memory should keep the names that initial_memory() gives: '{changed[0]}'."
            )
        for name, one in initial.items():
            new, shape = np.asarray(memory[name]), (len(games), *np.shape(one))
            kept = self.array(name, np.asarray(one))
            if new.shape != shape or (new.dtype.kind == "f" and kept.dtype.kind != "f"):
                raise UserError(
                    f"The memory '{name}' should be {kept.dtype} {shape}, "
                    f"not {new.dtype} {new.shape}."
                )
            kept[games] = new

    def copy_games(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for array in self._arrays.values():
            array[targets] = array[sources]

    def to_tree(self) -> list[Tree]:
        return [{"name": key[0], "values": self._arrays[key]} for key in sorted(self._arrays)]

    def from_tree(self, tree: list[Tree]) -> None:
        self._arrays = {}
        for part in tree:
            check_keys(part, ["name", "values"])
            array = self.array(part["name"], part["values"][0, ...])
            array[:] = like(array, part["values"], part["name"])
