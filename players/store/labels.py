"""Telling players apart: by the user's own labels, or else by what differs between them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...utils.settings import as_text
from ...utils.storage.run_folder import epoch_number
from ...utils.user_code.files import reference, split_reference
from .loading import Entrant


def tell_apart(entrants: Sequence[Entrant], seats: Sequence[str] = ()) -> None:
    """Give each entrant that shares its label a `distinction`.

    `seats` names their places, such as left and right, for those that differ in nothing else.
    """
    for entrant in entrants:
        entrant.distinction = ""
    places = dict(zip(map(id, entrants), seats or map(str, range(1, 10**6)), strict=False))
    traits = _scripts_settings, _homes, _epochs, _settings, _sides
    for trait in (*traits, lambda some: [places[id(one)] for one in some]):
        groups = defaultdict(dict)
        for entrant in entrants:
            groups[entrant.label][id(entrant)] = entrant
        for group in (list(group.values()) for group in groups.values()):
            if len(group) > 1 and len(set(words := trait(group))) > 1:
                for entrant, word in zip(group, words, strict=True):
                    entrant.distinction = ", ".join(filter(None, [entrant.distinction, word]))


def _home(entrant: Entrant) -> Path | None:
    """Return the run, folder or file that a player came from."""
    if not entrant.file:
        file = split_reference(reference(entrant.player))[0]
        return Path(file).with_suffix("") if file.endswith(".py") else None
    file = entrant.file.absolute()
    if epoch_number(file.parent) is not None:
        return file.parent.parent
    return file.parent if file.stem in ("left", "right") else file.with_suffix("")


def _homes(entrants: Sequence[Entrant]) -> list[str]:
    """Name each home by the last part of its path in which they differ."""
    homes = [_home(entrant) for entrant in entrants]
    for up in range(1, max(len(home.parts) if home else 0 for home in homes) + 1):
        words = ["/".join(home.parts[-up:]) if home else "" for home in homes]
        if len(set(words)) == len(set(homes)):
            shared = len({word.partition("/")[2] for word in words}) == 1
            return [word.partition("/")[0] if shared else word for word in words]
    return [""] * len(homes)


def _epochs(entrants: Sequence[Entrant]) -> list[str]:
    return ["" if one.epoch is None else f"epoch {one.epoch}" for one in entrants]


def _settings(entrants: Sequence[Entrant]) -> list[str]:
    """Name the settings that differ, as few as tell the players apart."""
    tables = [one.player.settings.model_dump() | {"sample": one.options.sample} for one in entrants]
    words = [""] * len(tables)
    # Other defaults follow from obs, model and foresight, so those come first.
    for key in dict.fromkeys(["obs", "model", *(key for table in tables for key in table)]):
        values = [Path(as_text(table.get(key))).name for table in tables]
        longer = [
            f"{word} {key}={value}".strip() for word, value in zip(words, values, strict=True)
        ]
        if len(set(longer)) > len(set(words)):
            words = longer
    return words


def _scripts_settings(entrants: Sequence[Entrant]) -> list[str]:
    """A scripted player is the same whichever run saved it, so its settings say more."""
    return _settings(entrants) if all(one.is_script for one in entrants) else [""] * len(entrants)


def _sides(entrants: Sequence[Entrant]) -> list[str]:
    return [one.file.stem if one.file else "" for one in entrants]
