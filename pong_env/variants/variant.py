"""A variant of the game: rules with code."""

import inspect
from typing import Any, NoReturn

import numpy as np
from pydantic import ConfigDict, PydanticUserError

from ...utils.errors import UserError
from ...utils.user_code.files import reference
from ..rule_values import PER_SIDE
from ..rules import Rules
from .code import METHODS, VariantCode
from .examination import INSTEAD, examine
from .game import ROWS, Game
from .traits import Traits


class Variant(VariantCode):
    """Rules with code, which is plain numpy on many games at once. Every method is optional.

    An annotated attribute, such as `gravity: float = 0.15`, is a rule like any other.
    """

    # An attribute without an annotation is a constant.
    model_config = ConfigDict(ignored_types=(int, float, str, tuple, list, dict, np.ndarray))

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise UserError(f"it keeps state on self, as self.{name}. {INSTEAD}")

    def __hash__(self) -> int:
        return Rules.__hash__(self)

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
    def variant_name(cls) -> str:
        is_built_in = cls.__module__.startswith(f"{__package__}.built_in.")
        return cls.__name__.lower() if is_built_in else reference(cls)

    @property
    def traits(self) -> Traits:
        return examine(self)
