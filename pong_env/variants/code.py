"""The parts of a variant that a court calls. Users subclass `Variant`, which checks them too."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from ..rules import Rules
from .game import Game

METHODS = ("serve", "frame", "inputs", "shapes")


class VariantCode(Rules):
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

    @classmethod
    def methods(cls) -> set[str]:
        """Return those of the four that it has."""
        return {name for name in METHODS if getattr(cls, name) is not getattr(VariantCode, name)}
