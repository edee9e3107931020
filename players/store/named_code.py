"""Finding the classes and objects that a save refers to, among those that the user has named."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...utils.errors import UserError
from ...utils.user_code.files import (
    class_of,
    file_name,
    import_file,
    not_named,
    reference,
    split_reference,
)
from ..core.function_player import act_in, as_class_if_function

Code = Sequence[Any]  # files, classes and objects


Layers = dict[str, str] | list[str] | None  # before format 3 they were listed without their names


def layers_of(thing: Any) -> dict[str, str] | None:
    """Return the kind of each layer of a torch module, which tells modules of one class apart."""
    if isinstance(thing, type) or not hasattr(thing, "named_modules"):
        return None
    return {name: type(one).__name__.removeprefix("Lazy") for name, one in thing.named_modules()}


def copy_if_module(thing: Any) -> Any:
    if not layers_of(thing):
        return thing
    from ...models.module_calls import copy_of

    return copy_of(thing)


def _has_layers(thing: Any, layers: Layers) -> bool:
    if not layers or (own := layers_of(thing)) is None:
        return True
    return layers == (own if isinstance(layers, dict) else list(own.values()))


class NamedCode:
    """The code that a user has named.

    When several items fit equally well, players get them in order.
    """

    def __init__(self, items: Code = (), to_train: bool = False) -> None:
        """A module is handed out itself `to_train`.

        Otherwise a save is loaded into a copy of it.
        """
        self.items = [items] if isinstance(items, str | os.PathLike) else list(items)
        self.to_train = to_train
        self._taken: list[Any] = []

    def with_first(self, *items: Any) -> "NamedCode":
        """Return these items and then the rest.

        An item that one of the two has handed out counts as taken in both.
        """
        more = NamedCode([*items, *self.items], self.to_train)
        more._taken = self._taken
        return more

    @property
    def files(self) -> list[str | Path]:
        return [item for item in self.items if isinstance(item, str | Path)]

    def find(self, wanted: str, layers: Layers, source: object) -> Any:
        """Return what `wanted`, a saved `file.py:Name`, stands for.

        A module has to have these layers.
        """
        name = split_reference(wanted)[1]
        things = (_thing_in(item, name) for item in self.items)
        if not (
            found := [
                thing for thing in things if thing is not None and class_of(thing).__name__ == name
            ]
        ):
            raise not_named(wanted, f"'{source}'")
        if not (found := [thing for thing in found if _has_layers(thing, layers)]):
            kinds = list(layers.values() if isinstance(layers, dict) else layers or [])
            raise UserError(
                f"'{source}' needs a {name} made of {', '.join(kinds[1:])}, and the one "
                "given has other layers. Pass a module like the one that was trained."
            )
        for fits in (
            lambda thing: not isinstance(thing, type) or reference(thing) == wanted,
            lambda thing: (
                not isinstance(thing, type) or file_name(reference(thing)) == file_name(wanted)
            ),
            lambda thing: not self._is_taken(thing),
        ):
            found = [thing for thing in found if fits(thing)] or found
        needs_copy = self._is_taken(found[0]) or not self.to_train
        self._taken.append(found[0])
        return copy_if_module(found[0]) if needs_copy else found[0]

    def _is_taken(self, thing: Any) -> bool:
        return any(thing is taken for taken in self._taken)


def _thing_in(item: Any, name: str | None) -> Any:
    """Return what a file has under this name, or else the item itself."""
    if not isinstance(item, str | Path):
        return as_class_if_function(item)
    module = import_file(item)
    return (name == "act" and act_in(module)) or getattr(module, name or "", None)
