"""A variant of the game: rules with code."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import numpy as np
from pydantic import ConfigDict, Field, PydanticUserError

from ...utils.errors import UserError
from ...utils.user_code.files import (
    class_of,
    file_name,
    import_file,
    not_named,
    reference,
    split_reference,
)
from ..rules import PER_SIDE, VARIANTS, Rules
from .examination import INSTEAD, examine
from .game import ROWS, Game
from .hooks import Hooks
from .traits import Traits

METHODS = ("serve", "frame", "inputs", "shapes")


class Variant(Rules):
    """Rules with code, which is plain numpy on many games at once. Every method is optional.

    An annotated attribute, such as `gravity: float = 0.15`, is a rule like any other.
    """

    # An attribute without an annotation is a constant.
    model_config = ConfigDict(ignored_types=(int, float, str, tuple, list, dict, np.ndarray))

    swap_sides: bool = Field(False, description="the variant's code sees the court in a mirror")
    # More state for each game, by name, with its value at the serve. A list gives [k, games].
    values: ClassVar[Mapping[str, Any]] = {}

    def serve(self, game: Game) -> None:
        """Change the games that have just been served."""

    def frame(self, game: Game) -> None:
        """Change the live games after each ordinary frame."""

    def inputs(self, game: Game, side: int) -> Any:
        """Return [games, k] more numbers for the state of a player that trains on the variant."""

    def shapes(self, game: Game) -> Any:
        """Return rectangles to draw, [games, k, 4], each as its centre's x and y, width, height."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise UserError(f"it keeps state on self, as self.{name}. {INSTEAD}")

    def __hash__(self) -> int:
        return super().__hash__()

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Refuse whatever in a user's class would silently have no effect, or break the rules."""
        own = {name: one for name, one in vars(cls).items() if not name.startswith(("_", "model_"))}
        for name in [*own, *inspect.get_annotations(cls)]:
            if name in PER_SIDE:
                raise UserError(f"Give {name} a default by side, as left_{name}: float = …")
            if name not in (*METHODS, "values") and name in (
                *dir(Variant),
                "variant",
                "swap_sides",
            ):
                raise UserError(f"pongbox uses the name {name}. Choose another.")
        if "values" in cls.model_fields:
            raise UserError("Write values = {…} without a type.")
        unused = [name for name, one in own.items() if inspect.isfunction(one)]
        if unused and not cls.methods():
            raise UserError(f"Nothing calls {unused[0]}(). A variant has {', '.join(METHODS)}.")
        for name, value in dict(cls.values).items():
            numbers = np.asarray(value)
            if name in ROWS or hasattr(Game, name) or not str(name).isidentifier():
                raise UserError(f"`values` cannot have the name {name}. Choose another.")
            if (
                numbers.dtype.kind not in "biuf"
                or numbers.ndim > 1
                or not np.isfinite(numbers).all()
            ):
                raise UserError(f"The value {name} should be a finite number, or a list of them.")
        try:
            cls.model_rebuild()
        except PydanticUserError:
            raise UserError("A variant's own rules should be numbers, flags or text.") from None

    @classmethod
    def methods(cls) -> set[str]:
        """Return those of the four that it has."""
        return {name for name in METHODS if getattr(cls, name) is not getattr(Variant, name)}

    @classmethod
    def variant_name(cls) -> str:
        is_built_in = cls.__module__.startswith(f"{__package__}.built_in.")
        return cls.__name__.lower() if is_built_in else reference(cls)

    def hooks(self) -> Hooks:
        return Hooks(self, examine(self))

    @property
    def traits(self) -> Traits:
        return examine(self)


class UnnamedVariant(Rules):
    """A save's variant, whose code the user has not named. It can be shown, and not played."""

    model_config = ConfigDict(extra="allow")

    @property
    def is_playable(self) -> bool:
        return False

    def playable(self) -> NoReturn:
        raise not_named(str(self.variant), "This save's game")

    def hooks(self) -> NoReturn:
        self.playable()

    @property
    def traits(self) -> NoReturn:
        self.playable()

    def with_code(self, code: Iterable[Any], in_force: type[Rules] | None = None) -> Rules:
        """The file of the same name is tried first, and no other is imported if it will do."""
        wanted = file_name(str(self.variant))
        file, name = split_reference(wanted)
        is_same = in_force and file_name(str(in_force.variant_name())) == wanted
        for item in [in_force] if is_same else sorted(code, key=lambda one: file not in str(one)):
            found = (
                getattr(import_file(item), str(name), None)
                if isinstance(item, str | Path)
                else item
            )
            if issubclass(kind := class_of(found), Variant) and kind.__name__ == name:
                return _as_saved(kind, self.model_dump())
        return self


def saved_rules(values: Mapping[str, Any]) -> Rules:
    """Return the rules that a save records. Unlike `Rules.of`, this never imports a file."""
    variant = values.get("variant")
    if variant in (None, *VARIANTS):
        return _as_saved(type(Rules(variant=variant)), values)
    known = {name: one for name, one in values.items() if name in Rules.model_fields}
    plain = Rules.of(known | {"variant": None}).model_dump()
    return UnnamedVariant.model_validate(dict(values) | plain).model_copy(
        update={"variant": variant}
    )


def _as_saved(kind: type[Rules], values: Mapping[str, Any]) -> Rules:
    if lost := sorted(values.keys() - kind.model_fields.keys()):
        raise UserError(
            f"A save has the rule {lost[0]}, which {kind.__name__} does not. Upgrade pongbox or, "
            "if the rule was your own, put it back in its class."
        )
    return kind.parse(kind.older_values() | dict(values), "rules")
