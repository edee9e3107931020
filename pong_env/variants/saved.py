"""The rules that a save records, read without importing a file or the game's kernels."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ConfigDict

from ...utils.errors import UserError
from ...utils.user_code.files import (
    class_of,
    file_name,
    import_file,
    not_named,
    split_reference,
)
from ..rules import VARIANTS, Rules


class UnnamedVariant(Rules):
    """A save's variant, whose code the user has not named. It can be shown, and not played."""

    model_config = ConfigDict(extra="allow")

    @property
    def is_playable(self) -> bool:
        return False

    def playable(self) -> NoReturn:
        raise not_named(str(self.variant), "This save's game")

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
            if issubclass(kind := class_of(found), Rules) and kind.__name__ == name:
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


def agreed_rules(saved: Iterable[Rules]) -> Rules:
    """Return the rules that some saved players agree on. Without any, they are the default ones."""
    first, *others = dict.fromkeys(saved) or [Rules()]
    if others:
        raise UserError(
            f"These players were trained under different rules: ({first}) and ({others[0]}). "
            "Choose with --rules key=value,… or --rules default."
        )
    return first.playable()
