"""Frozen, validated settings that accept values as people type them."""

import inspect
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from types import FunctionType
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from .errors import UserError, unknown
from .notes import note


def plain_name(name: str) -> str:
    """Return a name in its plain form. Case does not matter, and `-` is `_`."""
    return unicodedata.normalize("NFKC", name).strip().lower().replace("-", "_")


def parse_pairs(text: str) -> dict[str, str]:
    """Parse `a=1, b=2` into a dict.

    A part without `=` continues the value before it, as in `hidden=64,64`.
    """
    pairs: dict[str, str] = {}
    key = None
    for part in filter(str.strip, text.split(",")):
        name, equals, value = part.partition("=")
        if equals:
            key = plain_name(name)
            if key in pairs:
                raise UserError(f"'{key}' is given twice in '{text}'. Keep one.")
            pairs[key] = value.strip()
        elif key is None:
            raise UserError(f"Expected key=value, not '{part.strip()}'.")
        else:
            pairs[key] += "," + part.rstrip()
    return pairs


def _split_sizes(value: Any) -> Any:
    if isinstance(value, str):
        parts = re.split(r"[x×,\s]+|(?<=\d)-", value.lower().strip("[]() "))
        return [] if parts in ([""], ["none"]) else parts
    return [value] if isinstance(value, int) else value


Sizes = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...],
    BeforeValidator(_split_sizes),
    Field(max_length=8),
]
OneOrMany = Annotated[
    list[Any], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]


def _kinds(annotation: Any) -> set[Any]:
    """Return the plain types and literal values that an annotation admits."""
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    if get_origin(annotation) is Literal:
        return {Literal, *get_args(annotation)}
    if get_origin(annotation) in (tuple, list, dict) or not get_args(annotation):
        return {annotation}
    return set().union(*map(_kinds, get_args(annotation)))


def _as_typed(value: Any, field: FieldInfo) -> Any:
    """Read `1e6`, `1_000`, `None` and ` Pixels` the way the field needs them."""
    kinds = _kinds(field.annotation)
    if isinstance(value, bool) and kinds & {int, float} and bool not in kinds:
        return str(value)  # as text, True is refused rather than read as 1
    if not isinstance(value, str):
        return value
    text = value.strip()
    for choice in kinds:
        if isinstance(choice, str) and plain_name(choice) == plain_name(text):
            return choice
    if type(None) in kinds and text.lower() == "none":
        return None
    if int in kinds:
        try:
            number = Decimal(text)
            if number.is_finite() and number.adjusted() < 30 and number == int(number):
                return int(number)
        except InvalidOperation:
            pass
    return text


def _allowed(field: FieldInfo) -> str:
    words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    bounds = [
        f"{word} {getattr(rule, name):,}"
        for rule in field.metadata
        for name, word in words.items()
        if hasattr(rule, name)
    ]
    return " and ".join(bounds)


def as_text(value: Any) -> str:
    """Return a value as it would be typed in a spec."""
    if isinstance(value, type | FunctionType):
        return value.__name__
    if isinstance(value, tuple | list):
        return "x".join(map(str, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Older:
    """The value that a setting has in saves from before it existed, if a default differs.

    Write it beside the type: `dropout: Annotated[float, Older(0.0)] = 0.1`.
    """

    value: Any


# This marks a setting that pongbox itself acts on, such as `noise`. A user's class may declare one
# of the same name for a purpose of its own, and that one then lacks the mark.
RESERVED = "reserved"


class Settings(BaseModel):
    """The base of every settings class. Declare each field as `Field(default, description=...)`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def other_defaults(cls) -> dict[str, dict[str, Any]]:
        """Return the defaults that hold only in some cases, by the name of each case."""
        return {}

    @classmethod
    def defaults_with(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the defaults that replace the usual ones, given these values."""
        return {}

    @classmethod
    def older_values(cls) -> dict[str, Any]:
        """Return each setting's value in a save that was written before the setting existed."""
        defaults = {
            name: field.get_default(call_default_factory=True, validated_data={})
            for name, field in cls.model_fields.items()
            if not field.is_required()
        }
        return defaults | cls.declared_older_values()

    @classmethod
    def declared_older_values(cls) -> dict[str, Any]:
        """Return those of `older_values` that are declared with `Older`."""
        rules = ((name, rule) for name, one in cls.model_fields.items() for rule in one.metadata)
        return {name: rule.value for name, rule in rules if isinstance(rule, Older)}

    @classmethod
    def parse(cls, values: Mapping[str, Any], what: str) -> Self:
        """Validate `values`, or raise a UserError that speaks of `what`'s settings."""
        clean: dict[str, Any] = {}
        for key, value in values.items():
            name = plain_name(key)
            if name not in cls.model_fields:
                raise unknown(f"{what} setting", key, cls.model_fields)
            if name in clean:
                raise UserError(f"The {what} setting '{name}' is given twice. Keep one.")
            clean[name] = _as_typed(value, cls.model_fields[name])
        try:
            return cls(**clean)
        except ValidationError as error:
            raise UserError(cls._explain(error, clean, what)) from None

    @classmethod
    def _explain(cls, error: ValidationError, values: Mapping[str, Any], what: str) -> str:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not problem["loc"]:
            return reason
        name = str(problem["loc"][0])
        allowed = _allowed(cls.model_fields[name])
        if allowed and problem["type"].startswith(("greater", "less")):
            reason = f"it should be {allowed}"
        if problem["type"].endswith("_parsing") and re.search(r"\d,\d", str(values.get(name))):
            reason = "it should be one number, with a decimal point and no comma"
        return f"Bad {what} setting {name}={as_text(values.get(name))}: {reason.rstrip('.')}."

    @classmethod
    def describe(cls) -> Iterator[tuple[str, str, str]]:
        """Yield the name, default and meaning of each setting, for help and the docs."""
        listed = [name for name in inspect.get_annotations(cls) if name in cls.model_fields]
        for name in dict.fromkeys([*listed, *cls.model_fields]):  # in the order of its own file
            field = cls.model_fields[name]
            choices = sorted(kind for kind in _kinds(field.annotation) if isinstance(kind, str))
            meaning = (field.description or "") + (f" ({', '.join(choices)})" if choices else "")
            default = "varies" if field.default_factory else as_text(field.default)
            others = cls.other_defaults().items()
            if cases := [f"{when}: {as_text(own[name])}" for when, own in others if name in own]:
                default += f" ({', '.join(cases)})"
            yield name, default, meaning

    def unused(self) -> dict[str, str]:
        """Return the settings that the others' values leave without effect, with the reasons."""
        return {}

    def note_unused(self) -> None:
        """Tell the user of each setting that was changed from its default to no effect."""
        fields, others = type(self).model_fields, self.defaults_with(dict(self))
        for name, reason in self.unused().items():
            if name in fields:
                value, default = getattr(self, name), fields[name].default
                if value not in (default, others.get(name, default)):
                    note(f"{name}={as_text(value)} has no effect {reason}.")

    def changes_from(self, other: "Settings") -> dict[str, Any]:
        """Return the settings whose values differ from `other`'s."""
        before = other.model_dump()
        return {key: value for key, value in self.model_dump().items() if before.get(key) != value}


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested tables as one, with keys such as `left.lr`."""
    flat = {}
    for key, value in table.items():
        is_table = isinstance(value, dict)
        flat |= flattened(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def setting(owner: type[Settings], name: str, default: Any) -> Any:
    """Return an inherited field with another default, keeping its range and help text."""
    field = owner.model_fields[name]
    bounds = {
        bound: getattr(rule, bound)
        for rule in field.metadata
        for bound in ("ge", "gt", "le", "lt")
        if hasattr(rule, bound)
    }
    return Field(default, description=field.description, **bounds)
