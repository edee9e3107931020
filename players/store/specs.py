"""The grammar that names a player: NAME_OR_PATH[:key=value,…]."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ...utils.errors import UserError
from ...utils.settings import Settings, as_text, parse_pairs, plain_name
from ...utils.user_code.files import reference
from .registry import is_built_in_name

_OPTIONS_START = re.compile(r":(?=\s*[\w-]+\s*=)")
# A learner's name is also its file's, and the start of its columns in metrics.csv.
RESERVED_NAMES = ("all", "left", "right", "trainer", "pool", "point")


def as_name(text: str) -> str:
    return re.sub(r"\W", "_", plain_name(text))


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_]\w{0,31}", plain_name(name)):
        raise ValueError("it should be one word of at most 32 letters, digits, - and _")
    return plain_name(name)


def _checked_label(label: str) -> str:
    if not 1 <= len(label := " ".join(label.split())) <= 80 or not label.isprintable():
        raise ValueError("it should be 1 to 80 characters of plain text")
    return label


class SpecOptions(Settings):
    """The keys of a spec that say how to use a player, rather than what it is."""

    side: Literal["left", "right"] | None = Field(
        default=None, description="which side of a run (default: its first learner)"
    )
    name: Annotated[str, AfterValidator(_checked_name)] | None = Field(
        default=None, description="which of a run's learners; or what to call a new one"
    )
    label: Annotated[str, AfterValidator(_checked_label)] | None = Field(
        default=None, description="what to call it in GIFs, windows, tables and pages"
    )
    epoch: int | Literal["best", "latest"] = Field(
        default="latest", description="which saved epoch"
    )
    frozen: bool = Field(default=False, description="play in training without learning")
    weights_only: bool = Field(
        default=False, description="start with a fresh optimizer and schedules"
    )
    sample: bool | None = Field(
        default=None, description="sample actions; by default only a frozen player in training does"
    )
    code: str | None = Field(
        default=None, description="the file that defines a saved player's classes"
    )
    weight: float = Field(default=1.0, gt=0, description="multiplies its odds in a league's pool")
    exploiter: bool = Field(
        default=False, description="as a --rival: meet only the left learner, to find its faults"
    )


@dataclass(frozen=True)
class Spec:
    head: str
    options: dict[str, Any] = field(default_factory=dict)
    # The files, classes and objects that this player's save needs, if they came with the spec.
    code: tuple[Any, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def at(cls, path: os.PathLike[str], code: tuple[Any, ...] = ()) -> "Spec":
        """Return the spec of what is at a path, even if a built-in player has the same name."""
        head = os.fspath(path)
        is_taken = is_built_in_name(head) or plain_name(head) in ("self", "league")
        return cls(f"./{head}" if is_taken else head, {}, code)

    @classmethod
    def parse(cls, given: Any) -> "Spec":
        """Parse text, a path, or a TOML table that has the head under `player`."""
        if isinstance(given, Spec):
            return given
        if isinstance(given, type) and hasattr(given, "Settings"):  # a class of player
            return cls(given.name()) if given.is_built_in() else cls(reference(given), {}, (given,))
        if hasattr(given, "as_spec"):  # a run
            return given.as_spec()
        if isinstance(given, Mapping):
            options = {plain_name(key): value for key, value in given.items()}
            if "player" not in options:
                raise UserError('A player\'s table needs a line such as player = "ac".')
            spec = cls.parse(options.pop("player"))
            return cls(spec.head, spec.options | options, spec.code)
        if not isinstance(given, str | os.PathLike):
            raise UserError(f"A player is a spec such as 'ac:frameskip=2' or a Player: {given!r}.")
        text = str(given).strip()
        if os.path.exists(text):  # noqa: PTH110 (it alone takes any text, however long)
            return cls(text) if isinstance(given, str) else cls.at(given)
        head, *rest = _OPTIONS_START.split(text, maxsplit=1)
        if not (head := head.strip().removesuffix(":")):
            raise UserError(f"The spec '{text}' names no player. `pongbox players` lists them.")
        return cls(head, parse_pairs(rest[0]) if rest else {})

    @classmethod
    def within_spec(cls, given: Any) -> "Spec":
        """Parse a setting that names a player, with `;` between that player's own settings."""
        if not isinstance(given, str) or os.path.exists(given):  # noqa: PTH110
            return cls.parse(given)
        head, *rest = re.split(r"[;:](?=\s*[\w-]+\s*=)", given, maxsplit=1)
        return cls.parse(":".join([head, *(options.replace(";", ",") for options in rest)]))

    def __str__(self) -> str:
        pairs = ",".join(f"{key}={as_text(value)}" for key, value in self.options.items())
        return f"{self.head}:{pairs}" if pairs else self.head

    def with_options(self, **options: Any) -> "Spec":
        return Spec(self.head, self.options | options, self.code)

    @property
    def name(self) -> str:
        return plain_name(self.head)

    def split(self, own: Collection[str] = ()) -> tuple[SpecOptions, dict[str, Any]]:
        """Split the options into how to use the player, and its settings.

        The class's `own` settings may include a name or a label.
        """
        keys = SpecOptions.model_fields.keys() - ({"name", "exploiter", "label"} & set(own))
        general = {key: value for key, value in self.options.items() if key in keys}
        rest = {key: value for key, value in self.options.items() if key not in general}
        return SpecOptions.parse(general, "spec"), rest
