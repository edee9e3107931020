"""What a user has changed by hand in a run's config.toml. A fork takes it, and a resume refuses."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..players.core.settings import CODE_SETTINGS
from ..players.store.migrations import lift_player
from ..players.store.registry import player_class
from ..players.store.specs import Spec
from ..pong_env.rules import SIDES, Rules
from ..utils.errors import UserError
from ..utils.run_folder import RunFolder
from ..utils.shell import command_line
from ..utils.user_code import names_code, split_reference
from .config import EXPERIMENT, TrainConfig
from .saving import SavedEpoch


@dataclass
class Edits:
    """Values only: the file is part of a save, so it names no code and no path here."""

    settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # of the run, and its rules
    players: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)  # by side


def edits_in(stored: dict[str, Any], saved: SavedEpoch, given: Collection[str]) -> Edits:
    """`stored` is the file's settings. Those that are `given` anew in this call are passed over."""
    edits, file = Edits(), RunFolder(saved.path.parent).config
    own = {name: stored[name] for name in EXPERIMENT if name in stored}
    for name, value in TrainConfig.parse(own, f"'{file}'").model_dump(include=set(own)).items():
        if value != saved.config[name]:
            edits.settings[name] = value
    if (rules := Rules.of(stored.get("rules"), saved.rules)) != saved.rules:
        edits.settings["rules"] = rules
    players = players_in({key: value for key, value in stored.items() if key not in given})
    listed = TrainConfig.parse({"rival": stored.get("rival", [])}, f"'{file}'").rival
    is_same = len(listed) == len(saved.rivals) and players.keys() >= set(saved.rivals)
    if "rival" in stored and "rival" not in given and not is_same:
        raise _needs_config(file, "the league other rivals", saved)
    for side, table in players.items():
        spec, (kind, settings) = Spec.parse(table), _saved_player(saved, side)
        named = player_class(spec.head)
        head = named.name() if named else spec.name if spec.name in ("self", "league") else kind
        options = {
            k: v for k, v in spec.options.items() if v != settings.get(k) and k not in _ORIGIN
        }
        swapped = [
            k
            for k in CODE_SETTINGS
            if k in options and _class_name(options[k]) != _class_name(settings.get(k))
        ]
        if head != kind or swapped:
            raise _needs_config(
                file, f"{side} another {swapped[0] if swapped else 'player'}", saved
            )
        edits.players[side] = {k: v for k, v in options.items() if k not in CODE_SETTINGS}
    pool = TrainConfig.parse({"pool": stored.get("pool", [])}, f"'{file}'").pool
    guests = saved.scheme.get("guests", [])
    if "pool" in stored and "pool" not in given and not same_guests(pool, guests):
        raise _needs_config(file, "the league another pool", saved)
    return edits


def players_in(config: dict[str, Any]) -> dict[str, Any]:
    """A run's own config.toml's sides and rivals, by name."""
    rivals = config["rival"] if isinstance(config.get("rival"), list) else []
    named = {str(one["name"]): one for one in rivals if isinstance(one, dict) and "name" in one}
    return {side: config[side] for side in SIDES if side in config} | named


def same_guests(pool: list[Any], guests: list[dict[str, Any]]) -> bool:
    """Whether a config.toml lists the saved guests. TOML leaves out what is None."""
    return pool == [{k: v for k, v in guest.items() if v is not None} for guest in guests]


_ORIGIN = ("weights_only", "code", "class", "weight")  # these say where a player came from


def _saved_player(saved: SavedEpoch, side: str) -> tuple[str, dict[str, Any]]:
    if side not in saved.options:
        return saved.scheme["kind"], saved.scheme.get("settings", {})
    tree, options = saved.players[side], saved.options[side]
    settings = lift_player(tree)["settings"]
    usage = options.model_dump(include={"frozen", "sample", "name", "exploiter"})
    return tree["player"], usage | ({"name": side} if side in saved.rivals else {}) | settings


def _class_name(value: Any) -> Any:
    return split_reference(value)[1] if names_code(value) else value


def _needs_config(file: Path, what: str, saved: SavedEpoch) -> UserError:
    return UserError(
        f"'{file}' has been edited to give {what}. Undo that to resume, or go on with it: "
        + command_line("pongbox", "train", "--fork", saved.path.parent, "--config", file)
    )
