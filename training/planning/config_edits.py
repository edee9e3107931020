"""What a user has changed by hand in a run's config.toml. A fork takes it, and a resume refuses."""

import contextlib
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...players.core.settings import CODE_SETTINGS
from ...players.store.checkpoint import read_player, saved_settings
from ...players.store.registry import player_class
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, Rules
from ...utils.errors import UserError
from ...utils.settings import as_text, plain_name
from ...utils.shell import command_line
from ...utils.storage.run_folder import RunFolder
from ...utils.user_code.files import names_code, only_importing, split_reference
from ..config import EXPERIMENT, TrainConfig, completed
from ..run_files.saving import SavedEpoch
from ..schemes.sampling import LeagueSettings


@dataclass
class Edits:
    """The file is part of a save, so any code that it names has to be named by the user too."""

    # the run's own settings, and its rules
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    # each player's edited settings, by its side or name
    players: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    replaced: dict[str, Spec] = dataclasses.field(default_factory=dict)  # players, by side
    origins: dict[str, str] = dataclasses.field(default_factory=dict)  # how it names each player


def edits_in(stored: dict[str, Any], saved: SavedEpoch, given: Collection[str]) -> Edits:
    """Compare a config.toml's `stored` settings with a save.

    Those that this call has `given` anew are passed over.
    """
    edits, file = Edits(), RunFolder(saved.path.parent).config
    tables = {name: one for name, one in players_in(stored).items() if isinstance(one, dict)}
    edits.origins = {name: str(table.get("player")) for name, table in tables.items()}
    own = {name: stored[name] for name in EXPERIMENT if name in stored}
    for name, value in TrainConfig.parse(own, f"'{file}'").model_dump(include=set(own)).items():
        if value != saved.config[name]:
            edits.settings[name] = value
    if (rules := _edited_rules(stored.get("rules"), saved, file)) != saved.rules:
        edits.settings["rules"] = rules
    players = players_in({key: value for key, value in stored.items() if key not in given})
    listed = TrainConfig.parse({"rival": stored.get("rival", [])}, f"'{file}'").rival
    is_same = len(listed) == len(saved.rivals) and players.keys() >= set(saved.rivals)
    if "rival" in stored and "rival" not in given and not is_same:
        raise _needs_config(file, "the league other rivals", saved)
    for side, table in players.items():
        spec, (kind, settings) = Spec.parse(table), _saved_player(saved, side)
        options = {k: v for k, v in spec.options.items() if _is_edited(k, v, settings)}
        if not _names_the_same(spec, kind, saved, side):
            if side in saved.rivals or (saved.origins is None and names_code(kind)):
                raise _needs_config(file, f"{side} another player", saved)
            edits.replaced[side] = Spec(spec.head, options)
            continue
        swapped = [
            k
            for k in CODE_SETTINGS
            if k in options and _class_name(options[k]) != _class_name(settings.get(k))
        ] + ["reward"] * names_code(options.get("reward"))
        if swapped:
            raise _needs_config(file, f"{side} another {swapped[0]}", saved)
        edits.players[side] = {k: v for k, v in options.items() if k not in CODE_SETTINGS}
    pool = TrainConfig.parse({"pool": stored.get("pool", [])}, f"'{file}'").pool
    guests = saved.scheme.get("guests", [])
    if "pool" in stored and "pool" not in given and not same_guests(pool, guests):
        raise _needs_config(file, "the league another pool", saved)
    return edits


def _edited_rules(stored: Any, saved: SavedEpoch, file: Path) -> Rules:
    if not isinstance(stored, dict):
        with only_importing([]):
            return Rules.of(stored, saved.rules) if stored else saved.rules
    table = {plain_name(key): value for key, value in stored.items()}
    variant = table.pop("variant", None)
    if _class_name(variant) != _class_name(saved.rules.variant):
        if names_code(variant):
            raise _needs_config(file, "the rules another variant", saved)
        own = saved.rules.variant_settings
        kept = {key: value for key, value in table.items() if key not in own}
        return Rules.of(kept | {"variant": variant}, saved.rules)
    return Rules.of(table, saved.rules) if saved.rules.is_playable else saved.rules


def players_in(config: dict[str, Any]) -> dict[str, Any]:
    """Return the sides and rivals in a run's own config.toml, by name."""
    rivals = config["rival"] if isinstance(config.get("rival"), list) else []
    named = {str(one["name"]): one for one in rivals if isinstance(one, dict) and "name" in one}
    return {side: config[side] for side in SIDES if side in config} | named


def same_guests(pool: list[Any], guests: list[dict[str, Any]]) -> bool:
    """Return whether a config.toml lists the saved guests. TOML leaves out what is None."""
    return [*map(_in_full, pool)] == [*map(_in_full, guests)]


def _in_full(guest: Any) -> Any:
    if not isinstance(guest, dict):
        return guest
    return {key: value for key, value in completed(guest).items() if value is not None}


_ORIGIN = ("weights_only", "code", "class", "weight")  # these say where a player came from


def _is_edited(key: str, value: Any, saved: dict[str, Any]) -> bool:
    before = saved.get(key)
    return key not in _ORIGIN and value != before and as_text(value) != as_text(before)


def _names_the_same(spec: Spec, kind: str, saved: SavedEpoch, side: str) -> bool:
    """Return whether a config.toml's player is the saved one, which is of this `kind`."""
    if saved.origins and saved.origins.get(side) == spec.head:
        return True
    if named := player_class(spec.head):
        return named.name() == kind
    if names_code(spec.head):
        named_class = spec.options.get("class", _class_name(spec.head))
        return names_code(kind) and named_class in (_class_name(kind), None)
    if saved.origins is not None or not spec.head.endswith(".safetensors"):
        return spec.name == kind
    # An older save does not say which file its player came from. That file may well be gone.
    with contextlib.suppress(UserError):
        return _class_name(read_player(Path(spec.head))["player"]) == _class_name(kind)
    return True


def _saved_player(saved: SavedEpoch, side: str) -> tuple[str, dict[str, Any]]:
    if side not in saved.options:
        return saved.scheme["kind"], LeagueSettings.older_values() | saved.scheme.get(
            "settings", {}
        )
    tree, options = saved.players[side], saved.options[side]
    settings = saved_settings(tree)
    usage = options.model_dump(include={"frozen", "sample", "name", "label", "exploiter"})
    return tree["player"], usage | ({"name": side} if side in saved.rivals else {}) | settings


def _class_name(value: Any) -> Any:
    return split_reference(value)[1] if names_code(value) else value


def _needs_config(file: Path, what: str, saved: SavedEpoch) -> UserError:
    return UserError(
        f"'{file}' has been edited to give {what}. Undo that to resume, or go on with it: "
        + command_line("pongbox", "train", "--fork", saved.path.parent, "--config", file)
    )
