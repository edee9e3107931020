"""How a rule's value may be given: as a number or a range, and for one side or for both."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BeforeValidator

PER_SIDE = ("paddle_speed", "paddle_height", "win_reward", "loss_reward", "hit_reward")
# As a rule of the right paddle, this value means that it shares the left paddle's draw.
AS_LEFT = "left"


def number_or_range(low: float, high: float, above: bool = False) -> BeforeValidator:
    """Return a validator for a number or a range.

    A range is kept as text, `24..56`, and TOML may give it as a pair.
    """

    def check(value: Any) -> float | str:
        if value == AS_LEFT:
            return value
        parts = (
            value if isinstance(value, list | tuple) else str(value).replace("…", "..").split("..")
        )
        try:
            ends = [float(part) for part in parts]
        except (TypeError, ValueError):
            ends = []
        if len(ends) not in (1, 2) or ends != sorted(ends) or "..." in str(value):
            raise ValueError("it should be a number, or a range from low to high such as 24..56")
        if not all(low <= end <= high for end in ends) or (above and ends[0] == low):
            raise ValueError(
                f"it should be {'above' if above else 'at least'} {low} and at most {high}"
            )
        return (
            ends[0]
            if ends[0] == ends[-1]
            else "..".join(repr(end).removesuffix(".0") for end in ends)
        )

    return BeforeValidator(check)


def per_side(values: Mapping[str, Any]) -> dict[str, Any]:
    """Give each rule that has no side to both. A range is then drawn once for the two."""
    given = [key for key in PER_SIDE if key in values]
    both = {f"{side}_{key}": values[key] for key in given for side in ("left", "right")}
    for key in PER_SIDE[:2]:
        if isinstance(value := values.get(key), list | tuple) or re.search(r"\.\.|…", str(value)):
            both[f"right_{key}"] = AS_LEFT
    return with_changes(both, {key: value for key, value in values.items() if key not in PER_SIDE})


def with_changes(rules: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Apply changes to rules.

    When only the left paddle changes, a right one that shared its range keeps that range.
    """
    kept = {
        f"right_{key}": rules[f"left_{key}"]
        for key in PER_SIDE[:2]
        if rules.get(f"right_{key}") == AS_LEFT
        and f"left_{key}" in changes
        and f"left_{key}" in rules
    }
    return {**rules, **kept, **changes}
