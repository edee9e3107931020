"""Finding the classes and objects that a save refers to, among those that the user has named."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...utils.errors import UserError
from ...utils.user_code import class_of, import_file, reference, split_reference

Code = Sequence[Any]  # files, classes and objects


def layers_of(thing: Any) -> list[str] | None:
    """The kinds of layer in a torch module, which tell two modules of one class apart."""
    if isinstance(thing, type) or not hasattr(thing, "named_modules"):
        return None
    return [type(layer).__name__.removeprefix("Lazy") for layer in thing.modules()]


class NamedCode:
    """When several fit equally well, the players that ask for one get them in order."""

    def __init__(self, items: Code = ()) -> None:
        self.items = list(items)
        self._taken: list[Any] = []

    def with_first(self, *items: Any) -> "NamedCode":
        """These items, then the rest. What one of the two hands out, the other does not."""
        more = NamedCode([*items, *self.items])
        more._taken = self._taken
        return more

    @property
    def files(self) -> list[str | Path]:
        return [item for item in self.items if isinstance(item, str | Path)]

    def find(self, wanted: str, layers: list[str] | None, source: object) -> Any:
        """What `wanted`, a saved `file.py:Name`, stands for. A module should have these layers."""
        path, name = split_reference(wanted)
        things = (
            getattr(import_file(item), name or "", None) if isinstance(item, str | Path) else item
            for item in self.items
        )
        if not (
            found := [
                thing for thing in things if thing is not None and class_of(thing).__name__ == name
            ]
        ):
            raise _not_named(path, name, source)
        if not (
            found := [thing for thing in found if not layers or layers_of(thing) in (None, layers)]
        ):
            raise UserError(
                f"'{source}' needs a {name} made of {', '.join((layers or [])[1:])}, and the one "
                "given has other layers. Pass a module like the one that was trained."
            )
        for fits in (
            lambda thing: not isinstance(thing, type) or reference(thing) == wanted,
            lambda thing: (
                not isinstance(thing, type) or _file_name(reference(thing)) == _file_name(wanted)
            ),
            lambda thing: not self._is_taken(thing),
        ):
            found = [thing for thing in found if fits(thing)] or found
        if layers_of(found[0]) and self._is_taken(found[0]):
            return copy.deepcopy(found[0])  # or two players would load their weights into one
        self._taken.append(found[0])
        return found[0]

    def _is_taken(self, thing: Any) -> bool:
        return any(thing is taken for taken in self._taken)


def _file_name(text: str) -> str:
    return re.split(r"[/\\]", text)[-1]


def _not_named(path: str, name: str | None, source: object) -> UserError:
    if path == "<python>":
        return UserError(
            f"'{source}' needs {name}, which came from Python. Name a file that defines it, with "
            "code=FILE.py in the spec or --code FILE.py, or pass the object in code=[...]."
        )
    return UserError(
        f"'{source}' needs the class {name} from '{path}', and a checkpoint never imports code by "
        f"itself. If you trust that file, name it: code={path} in the spec, or --code {path}"
    )
