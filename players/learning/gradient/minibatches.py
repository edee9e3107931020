"""Which decisions of a rollout go into one step. A network with memory takes whole sequences."""

from typing import NamedTuple

import numpy as np

from ....pong_env.memory import Memory
from ...core.experience import Experience, flat

PACKED_COLUMNS = 64  # whole points are laid side by side in about this many sequences


class Selection(NamedTuple):
    rows: np.ndarray | slice  # rows of the rollout's flat arrays; for sequences, in [time, n] order
    live: np.ndarray | None = None  # bool [rows]: which of them count
    starts: np.ndarray | None = None  # for sequences, bool [time, n]: where memory starts anew
    memory: Memory | None = None  # the memory before the sequences' first step


def everything(experience: Experience) -> Selection:
    starts = experience.starts if experience.memory else None
    return Selection(slice(None), flat(experience.live), starts, experience.memory)


def minibatches(
    experience: Experience, count: int, rng: np.random.Generator
) -> list[Selection | None]:
    """Deal out shuffled decisions or, with memory, shuffled games.

    None stands for an empty minibatch.
    """
    if not experience.memory:
        order = rng.permutation(np.flatnonzero(experience.live))
        return [Selection(order[i::count]) if i < len(order) else None for i in range(count)]
    order, starts = rng.permutation(np.flatnonzero(experience.live.any(axis=0))), experience.starts
    places = np.arange(experience.live.size).reshape(experience.live.shape)

    def of(games: np.ndarray) -> Selection:
        memory = {name: array[games] for name, array in experience.memory.items()}
        return Selection(
            places[:, games].ravel(), experience.live[:, games].ravel(), starts[:, games], memory
        )

    return [of(order[i::count]) if i < len(order) else None for i in range(count)]


def share_of_points(points: Experience, share: slice) -> Selection | None:
    """Select a share of a column of whole points.

    That is its decisions or, with memory, the points that start in it.
    """
    if not points.memory:
        return Selection(share) if share.stop > share.start else None
    ends = np.flatnonzero(points.ended) + 1
    firsts = np.append(0, ends[:-1])
    inside = (firsts >= share.start) & (firsts < share.stop)
    if not inside.any():
        return None
    firsts, end = firsts[inside], ends[inside][-1]
    length = max((end - firsts[0]) // PACKED_COLUMNS, 1)
    tops = firsts[np.unique((firsts - firsts[0]) // length, return_index=True)[1]]
    lengths = np.diff(tops, append=end)
    times = np.arange(lengths.max())[:, None]
    rows = np.minimum(tops + times, end - 1)
    memory = {name: array.repeat(len(tops), axis=0) for name, array in points.memory.items()}
    return Selection(rows.ravel(), (times < lengths).ravel(), np.isin(rows, firsts), memory)
