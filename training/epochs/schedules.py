"""Who learns when: functions of the run's epoch number alone, counted from 0."""

import math


def learning_sides(
    epoch: int, burst: int, growth: float | None, left_only_from: int | None
) -> tuple[bool, bool]:
    """Return whether left learns during an epoch, and whether right does."""
    if left_only_from is not None and epoch >= left_only_from:
        return True, False
    if not burst and growth is None:
        return True, True
    length, round_number = burst or 1, 0
    if growth is None or growth == 1:
        epoch %= 2 * length
    while epoch >= 2 * length:
        epoch -= 2 * length
        round_number += 1
        length = math.floor((burst or 1) * (growth or 1) ** round_number + 0.5)
    return epoch < length, epoch >= length
