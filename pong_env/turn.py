"""What a policy or a transform may know of its games, beside their observations."""

from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..utils.errors import UserError
from .court import Court
from .rules import Rules
from .streams import POLICY, frame_normals, frame_uniforms, normal_table


class Turn(NamedTuple):
    """The games of one batch of observations. Each array has a row for each of them."""

    court: Court
    side: int  # 0 for left, 1 for right
    rows: np.ndarray  # the games' places in `court`
    # The arrays that `initial_memory` declared, by name. Change them, or put new ones here.
    memory: Any = MappingProxyType({})
    stream: int = POLICY  # a transform's random numbers are not its policy's
    recorded: dict[str, np.ndarray] | None = None  # None if no learner will see these decisions

    @property
    def games(self) -> np.ndarray:
        """The games' numbers within the run."""
        return self.court.first + self.rows

    @property
    def serves(self) -> np.ndarray:
        """How many points each game has started. With `games`, it names the point."""
        return self.court.serves[self.rows]

    @property
    def frames(self) -> np.ndarray:
        """The frames since each game's serve."""
        return self.court.ages.take(self.rows)

    @property
    def new_point(self) -> np.ndarray:
        """Whether this is the first frame of each game's point."""
        return self.frames == 0

    @property
    def noise(self) -> np.ndarray:
        """One uniform number in [0, 1) for each game, from its own stream."""
        if self.stream == POLICY:
            return self.court.frame_noise(self.side, self.rows)
        return self.uniform(1)[:, 0]

    def uniform(self, count: int) -> np.ndarray:
        """Return more uniform numbers, float32 [n, count].

        On the same frame they are the same numbers.
        """
        return frame_uniforms(
            self.court.point_keys[self.rows], self.frames, self.stream, self.side, count
        )

    def normal(self, count: int) -> np.ndarray:
        """Return standard normal numbers, float32 [n, count], independent of the uniform ones."""
        keys = ~self.court.point_keys.take(self.rows)
        return frame_normals(keys, self.frames, self.stream, self.side, count, normal_table())

    @property
    def members(self) -> np.ndarray:
        """Which member of a population is playing each game; -1 for none."""
        return self.court.members[self.side][self.rows]

    @property
    def rules(self) -> Rules:
        """The rules in force, with this side's paddle as the left one."""
        return self.court.rules.seen_from(self.side)

    def record(self, name: str, values: Any) -> None:
        """Keep numbers, [n, ...], with these decisions, for the learner's `recorded[name]`."""
        array = np.array(values.detach().cpu() if hasattr(values, "detach") else values)
        if array.shape[:1] != self.rows.shape or array.dtype.kind not in "biuf":
            raise UserError(
                f"turn.record('{name}', …) takes numbers with a row for each of the "
                f"{len(self.rows)} observations, not {array.dtype} {array.shape}."
            )
        if self.recorded is not None:
            self.recorded[str(name)] = array

    def report_chances(self, chances: np.ndarray) -> None:
        """Say how likely each action just drawn was. A learner finds it in its experience."""
        self.court.action_probs[self.side][self.rows] = chances
