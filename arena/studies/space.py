"""Which settings of a learner are searched, and over which values."""

import inspect
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...players.core.settings import PlayerSettings
from ...utils.errors import UserError, unknown
from ...utils.settings import as_text, plain_name
from ...utils.user_code.files import is_ours


class Range(NamedTuple):
    """Either `choices`, or the numbers from `low` to `high`."""

    low: float = 0
    high: float = 0
    is_whole: bool = False
    choices: tuple[str, ...] = ()

    @property
    def is_log(self) -> bool:
        """A range that spans a factor of ten or more is searched by its logarithm."""
        return not self.choices and 0 < 10 * self.low <= self.high * 1.0001

    def __str__(self) -> str:
        return ",".join(self.choices) or f"{self.low:g}..{self.high:g}"

    def holds(self, value: Any) -> bool:
        if self.choices:
            return as_text(value) in self.choices
        return isinstance(value, int | float) and self.low <= value <= self.high

    def is_at_edge(self, value: Any) -> bool:
        """Return whether a number lies in the outer twentieth of the range, or is an end choice."""
        if self.choices:
            numbers = sorted(float(one) for one in self.choices if re.fullmatch(r"[\d.]+", one))
            return len(numbers) == len(self.choices) > 2 and float(value) in (
                numbers[0],
                numbers[-1],
            )
        scale = math.log if self.is_log and value > 0 else float
        return (
            not 0.05
            < (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
            < 0.95
        )


Space = dict[str, Range]


def parse_range(name: str, text: Any, settings: PlayerSettings) -> Range:
    """Parse `1e-4..1e-1` or `a,b,c`, and check the values against the settings' class."""
    fields = type(settings).model_fields
    if name not in fields:
        raise unknown("setting to search", name, fields)
    if isinstance(text, list | tuple):
        text = ";".join(map(as_text, text))
    text, given = str(text).replace("…", ".."), settings.model_dump()
    parts = [
        part.strip()
        for part in re.split(r"\.\." if ".." in text else ";" if ";" in text else "[,|]", text)
    ]
    if len(set(parts)) < 2 or (".." in text and len(parts) != 2):
        raise UserError(f"{name}={text} should be a range such as 1e-4..1e-1, or a list: a,b,c.")
    values = [getattr(type(settings).parse(given | {name: part}, "search"), name) for part in parts]
    if ".." not in text:
        return Range(choices=tuple(dict.fromkeys(map(as_text, values))))
    if not all(type(value) in (int, float) for value in values) or values[0] >= values[1]:
        raise UserError(f"{name}={text} should go from a lower number to a higher one.")
    return Range(*values, is_whole=type(values[0]) is int)


def given_ranges(given: Sequence[str]) -> dict[str, Any]:
    """Parse the values of --space, each of which is `KEY=RANGE`."""
    if bare := [text for text in given if "=" not in text]:
        raise UserError(
            f"--space takes a setting and its range, as in lr=1e-4..1e-1, not '{bare[0]}'."
        )
    return {plain_name(text.partition("=")[0]): text.partition("=")[2] for text in given}


def space_for(settings: PlayerSettings, fixed: Sequence[str], given: Mapping[str, Any]) -> Space:
    """Return the `given` ranges or else the class's own, without the settings that are `fixed`."""
    if given:
        space = {name: parse_range(name, text, settings) for name, text in given.items()}
        if unused := sorted(space.keys() & settings.unused().keys()):
            raise UserError(
                f"{unused[0]} has no effect {settings.unused()[unused[0]]}, so it is not searched."
            )
        return space
    ranges = _guessed_ranges(settings) | settings.search_space
    left_out = {*fixed, *settings.unused()}
    return {n: parse_range(n, text, settings) for n, text in ranges.items() if n not in left_out}


def _guessed_ranges(settings: PlayerSettings) -> dict[str, str]:
    """Guess a range for each fractional setting of a user's class that declares no ranges."""
    cls, ranges = type(settings), {}
    for base in (base for base in cls.__mro__ if not is_ours(base)):
        for name in () if "search_space" in vars(base) else inspect.get_annotations(base):
            if (
                name not in cls.model_fields
                or type(value := getattr(settings, name)) is not float
                or value <= 0
            ):
                continue
            rules = cls.model_fields[name].metadata
            most = min(
                (getattr(r, key) for r in rules for key in ("le", "lt") if hasattr(r, key)),
                default=math.inf,
            )
            least = max(
                (getattr(r, key) for r in rules for key in ("ge", "gt") if hasattr(r, key)),
                default=0,
            )
            low, high = (
                max(value / 10, least + (value - least) / 10),
                min(value * 10, most - (most - value) / 10 if most < math.inf else most),
            )
            if 0.8 <= value < 1 and (most == 1 or "gamma" in name):  # a discount
                low, high = max(1 - 4 * (1 - value), low), 1 - (1 - value) / 5
            ranges[name] = f"{low:.6g}..{high:.6g}"
    return ranges
