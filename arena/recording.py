"""Whole points as arrays, for offline learning and for statistics of one's own."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.matches import contestants, saved_rewards
from ..engine.traces import batches_of, serves_for, trace
from ..players.store.player_spec import PlayerLike
from ..pong_env.rules import Rules
from ..utils.files.atomic import check_output, output
from ..utils.files.text_tables import ShownAsTables, TextTable
from ..utils.machine.resources import one_thread, require_ram
from ..utils.user_code.files import blaming_user_files
from .settings import RecordSettings

BYTES_PER_POINT = 100_000  # for a point of some hundred frames, while the arrays are joined


@dataclass(frozen=True, repr=False)
class RecordedPoints(ShownAsTables):
    """Points one after another, from the first player's view, as if it stood on the left.

    The arrays up to `point` have a row for each frame, and the others a row for each point.
    """

    observations: np.ndarray  # float32 [frames, 8]: the true state before the frame
    actions: np.ndarray  # int8: what the first player chose, and held over its frameskip
    opponent_actions: np.ndarray  # int8: the same for its opponent
    moves: np.ndarray  # int8: what moved its paddle, which with `sticky` may not be its action
    opponent_moves: np.ndarray  # int8: the same for its opponent
    rewards: np.ndarray  # float32: the first player's
    point: np.ndarray  # int32: the number of the frame's point
    results: np.ndarray  # int8: 1 for a win, 0 for a draw, -1 for a loss
    lengths: np.ndarray  # int32: frames
    sides: np.ndarray  # int8: where the first player really stood; 0 is left
    final_observations: np.ndarray  # float32 [points, 8]: the state as the point ended
    rules: Rules

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays()[name]

    def arrays(self) -> dict[str, np.ndarray]:
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name != "rules"}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the arrays, and the `rules` as text, to a file that `numpy.load` reads."""
        with output(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, rules=str(self.rules), **self.arrays())

    def tables(self) -> list[TextTable]:
        caption = (
            f"{len(self.results):,} points, of which the first player won "
            f"{np.mean(self.results > 0):.1%}."
        )
        rows = [[name, str(one.dtype), str(one.shape)] for name, one in self.arrays().items()]
        return [TextTable(caption, ["array", "dtype", "shape"], rows)]


@blaming_user_files()
def record(first: PlayerLike, second: PlayerLike, **settings: Any) -> RecordedPoints:
    """Play `points` points, and return every frame of them.

    Half are on each side, unless the first player is saved and its rules may differ by side.
    """
    s = RecordSettings.parse(settings, "record")
    require_ram(s.points * BYTES_PER_POINT, "That recording", "Record fewer points at a time.")
    if s.out:
        check_output(s.out, ".npz")
    (own, other), rules = contestants([first, second], s.rules, s.seed, s.code)
    rules = saved_rewards([own, other], rules)[0] if s.rules is None else rules
    is_one_sided = own.rules is not None and (rules.favour_a_side or rules.seen_from(1) != rules)
    home = own.player.assumed_rules[1] if is_one_sided else None
    with one_thread():
        batches = batches_of(serves_for(s.points, s.seed, home))
        points = [
            one for serves in batches for one in trace(own.policy(), other.policy(), serves, rules)
        ]
    lengths = np.array([len(point.actions) for point in points], np.int32)
    recorded = RecordedPoints(
        np.concatenate([point.obs[:-1] for point in points]),
        np.concatenate([point.actions for point in points]),
        np.concatenate([point.opponent_actions for point in points]),
        np.concatenate([point.moves[:, 0] for point in points]),
        np.concatenate([point.moves[:, 1] for point in points]),
        np.concatenate([point.rewards for point in points]),
        np.arange(len(points), dtype=np.int32).repeat(lengths),
        np.array([point.result for point in points], np.int8),
        lengths,
        np.array([point.serve.side for point in points], np.int8),
        np.array([point.obs[-1] for point in points]),
        rules,
    )
    if s.out:
        recorded.save(s.out)
    return recorded
