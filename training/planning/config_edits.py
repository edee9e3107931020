"""What a user has changed by hand in a run's config.toml. A fork takes it, and a resume refuses."""

import contextlib
from pathlib import Path
from typing import Any

from ...players.store.checkpoint import saved_settings
from ...players.store.registry import player_class
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES
from ...utils.errors import UserError
from ...utils.settings import as_text, plain_name
from ...utils.storage.saved_players import read_header
from ...utils.user_code.files import file_name, names_code
from ..config import EXPERIMENT, TrainConfig, completed, players_in
from ..run_files.checkpoint import Checkpoint
from ..run_files.saved_run import SavedRun

_ORIGIN = ("weights_only", "code", "class")  # these say where a player came from


def class_name(player: str) -> str:
    return player.rpartition(":")[2] if names_code(player) else player


def _is_same(first: Any, second: Any) -> bool:
    """Compare two values as they are typed. A file of code may have moved to another folder."""
    if names_code(first) and names_code(second):
        is_from_python = first.startswith("<python>") or second.startswith("<python>")
        name_of = class_name if is_from_python else file_name
        return name_of(first) == name_of(second)
    return first == second or as_text(first) == as_text(second)


def origins_of(saved: Checkpoint, run: SavedRun) -> dict[str, str]:
    """Return what config.toml called each player when an epoch was saved.

    Before format 3 a save did not say, so there a file stands for it unless it holds another kind.
    """
    origins = {name: str(tree["player"]) for name, tree in saved.players.items()}
    for name, table in players_in(run.spec).items() if saved.origins is None else ():
        if name in origins and (file := str(Spec.parse(table).head)).endswith(".safetensors"):
            kind = class_name(origins[name])
            with contextlib.suppress(UserError):  # the file may well be gone
                kind = read_header(Path(file)).kind
            origins[name] = file if kind == class_name(origins[name]) else origins[name]
    return origins | (saved.origins or {})


def edits_in(run: SavedRun, saved: Checkpoint, origins: dict[str, str]) -> dict[str, Any]:
    """Return the settings in which config.toml differs from a save, as flags would give them."""
    stored = run.spec
    own = {name: stored[name] for name in (*EXPERIMENT, "pool", "rival") if name in stored}
    config = TrainConfig.parse(own, f"'{run.folder.config}'")
    edits = _edited(config.model_dump(include=own.keys() & EXPERIMENT), saved.config)
    if isinstance(rules := stored.get("rules"), dict):
        rules = _edited(rules, saved.rules.model_dump())
    edits |= {"rules": rules} if rules else {}
    edits |= {"pool": config.pool} if stored and not same_guests(config.pool, saved.guests) else {}

    players = players_in(stored)
    if stored and (lost := sorted({*saved.rivals} - players.keys())):
        raise UserError(f"'{run.folder.config}' has lost the rival {lost[0]}. Put it back.")
    rivals = [one for one in config.rival if one not in map(players.get, saved.rivals)]
    for name in (name for name in (*SIDES, *saved.rivals) if name in players):
        if edited := _edited_player(Spec.parse(players[name]), saved, name, origins):
            edits |= {name: edited} if name in SIDES else {}
            rivals += [] if name in SIDES else [edited.with_options(name=name)]
    return edits | ({"rival": rivals} if rivals else {})


def _edited_player(
    spec: Spec, saved: Checkpoint, name: str, origins: dict[str, str]
) -> Spec | None:
    if name in saved.options:
        options = saved.options[name].model_dump() | ({} if name in SIDES else {"name": name})
        origin, before = origins[name], options | saved_settings(saved.players[name])
    else:
        origin, before = saved.kind, saved.league
    edited = _edited({k: v for k, v in spec.options.items() if k not in _ORIGIN}, before)
    if saved.origins is None and names_code(origin) and player_class(spec.head):
        raise UserError(f"'{saved.path}' holds another {name} player than its config.toml names.")
    head = cls.name() if (cls := player_class(spec.head)) else spec.head
    return Spec(spec.head, edited) if edited or not _is_same(head, origin) else None


def _edited(stored: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in stored.items() if not _is_same(v, before.get(plain_name(k)))}


def same_guests(pool: list[Any], guests: list[dict[str, Any]]) -> bool:
    """Return whether a config.toml lists the saved guests. TOML leaves out what is None."""
    return [*map(_in_full, pool)] == [*map(_in_full, guests)]


def _in_full(guest: Any) -> Any:
    if not isinstance(guest, dict):
        return guest
    return {key: value for key, value in completed(guest).items() if value is not None}
