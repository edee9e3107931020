"""How far each member of a population uses all three actions, which evolution can reward.

Once no member takes some action, small changes to the weights do not bring it back, and the ranks
say nothing of it. So this does for evolution what an entropy bonus does for a policy gradient.
"""

import numpy as np

from ....utils.machine.jit import kernel

ENOUGH = 0.15  # an action that has this share of a member's decisions is in full use


def no_choices(members: int) -> np.ndarray:
    """Return the counts of each member's choices, float64 [action, member]."""
    return np.zeros((3, members))


@kernel
def add_choices(counts: np.ndarray, members: np.ndarray, choices: np.ndarray) -> None:
    for i in range(len(members)):
        if members[i] >= 0:
            counts[choices[i], members[i]] += 1


def variety_of(counts: np.ndarray) -> np.ndarray:
    """Return the share of each member's rarest action, from 0 for never to 1 for `ENOUGH`."""
    rarest = counts.min(axis=0) / np.maximum(counts.sum(axis=0), 1)
    return np.minimum(rarest / ENOUGH, 1)
