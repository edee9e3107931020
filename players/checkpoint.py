"""A player as a tree that can be saved, and back. Nothing here imports a user's code."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..pong_env.rules import RULES_VERSION, Rules
from ..utils.errors import DamagedFile, UserError
from ..utils.settings import as_text
from ..utils.state import Stateful, capture, find, parts, restore
from ..utils.tensor_file import read_tree, write_tree
from ..utils.user_code import import_file, reference, split_reference
from .base import CODE_SETTINGS, Player, names_code
from .function import FunctionPlayer
from .optimizer import Optimizer
from .registry import name_of, player_class
from .replay import Replay

# What `weights_only` leaves as new, beside optimizers and replay.
PROGRESS = ("updates", "decisions", "rng", "generation_seed", "owed")
Code = Sequence[Any]  # files, classes and objects that the user has named


def _is_replay(part: Any) -> bool:
    return isinstance(part, Replay)


def _is_for_learning(part: Any) -> bool:
    return isinstance(part, Replay | Optimizer) or hasattr(part, "param_groups")


def identity(player: Player) -> str:
    return name_of(type(player)) or reference(player)


def pack(player: Player, *, playing_only: bool = False) -> dict[str, Any]:
    """Everything but replay or, with `playing_only`, optimizers too."""
    try:
        state = capture(player, _is_for_learning if playing_only else _is_replay)
    except TypeError as error:
        raise UserError(f"{player.name()}: {error}.") from None
    settings = player.settings.model_dump(mode="json")
    return {"player": identity(player), "settings": settings, "state": state}


def unpack(
    tree: Mapping[str, Any],
    source: object,
    code: Code = (),
    overrides: Mapping[str, Any] | None = None,
    *,
    weights_only: bool = False,
    seed: int = 0,
    device: str = "cpu",
) -> Player:
    """The player that `pack` saw, with `overrides` to its settings. `source` is for messages."""
    with reading(source):
        player = _construct(tree, source, code, overrides or {})
        player.start(seed, device)
        state = _weights_of(player, tree["state"]) if weights_only else tree["state"]
        _check_fit(player, state)
        return restore(player, state)


@contextlib.contextmanager
def reading(source: object) -> Iterator[None]:
    """Report a tree whose contents make no sense as a damaged file."""
    try:
        yield
    except UserError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise DamagedFile(f"'{source}' does not fit its own settings: {reason}") from error


def _construct(
    tree: Mapping[str, Any], source: object, code: Code, overrides: Mapping[str, Any]
) -> Player:
    saved = dict(tree["settings"])
    for name in CODE_SETTINGS:
        if names_code(saved.get(name)):
            given = overrides.get(name)
            named = (
                [] if given is None else [split_reference(given)[0] if names_code(given) else given]
            )
            saved[name] = _supplied(saved[name], [*named, *code], source)
            overrides = {key: value for key, value in overrides.items() if key != name}
    found = player_class(tree["player"]) or _supplied(tree["player"], code, source)
    cls = found if isinstance(found, type) else type(found)
    if not issubclass(cls, Player):
        raise UserError(f"{cls.__name__} is not a Player.")
    arguments = [found.function] if isinstance(found, FunctionPlayer) else []
    before, player = cls(*arguments, **saved), cls(*arguments, **{**saved, **overrides})
    for name, value in player.settings.changes_from(before.settings).items():
        if name in player.settings.fixed:
            raise UserError(
                f"'{source}' was trained with {name}={as_text(getattr(before.settings, name))}, "
                f"and its weights do not fit {name}={as_text(value)}. Start a new player instead."
            )
    return player


def _supplied(wanted: str, code: Code, source: object) -> Any:
    """The class or object that a checkpoint refers to, among those that the user has named."""
    path, name = split_reference(wanted)
    for item in code:
        if isinstance(item, str | Path):
            if isinstance(found := getattr(import_file(item), name or "", None), type):
                return found
        elif (item if isinstance(item, type) else type(item)).__name__ == name:
            return item
    if path == "<python>":
        raise UserError(
            f"'{source}' needs {name}, which came from Python. Name a file that defines it, with "
            "code=FILE.py in the spec or --code FILE.py, or pass the object in code=[...]."
        )
    raise UserError(
        f"'{source}' needs the class {name} from '{path}', and a checkpoint never imports code by "
        f"itself. If you trust that file, name it: code={path} in the spec, or --code {path}"
    )


def _weights_of(owner: Stateful, state: Mapping[str, Any]) -> dict[str, Any]:
    current = dict(parts(owner))
    return {
        name: _weights_of(current[name], part) if isinstance(current.get(name), Stateful) else part
        for name, part in state.items()
        if name not in PROGRESS and not _is_for_learning(current.get(name))
    }


def _check_fit(owner: Stateful, state: Mapping[str, Any]) -> None:
    """Kernels trust their arrays' sizes, so a built-in player's must be as it made them."""
    built_in = type(owner).__module__.startswith(f"{__package__}.")
    current = dict(parts(owner))
    for name, saved in state.items():
        part = current.get(name)
        if name not in current and (built_in or hasattr(owner, name)):
            raise ValueError(f"it has a part '{name}' that does not belong")
        if isinstance(part, Stateful):
            _check_fit(part, saved)
        elif built_in and isinstance(part, np.ndarray):
            form = saved.ndim, saved.shape[-1], saved.dtype
            if form != (part.ndim, part.shape[-1], part.dtype) or not saved.size:
                raise ValueError(f"{name} has shape {saved.shape}, not {part.shape}")


def save_player(path: Path, player: Player, rules: Rules, **notes: Any) -> None:
    about = {"rules_version": RULES_VERSION, "rules": rules.model_dump(), **notes}
    write_tree(path, "player", about | pack(player))


def recorded_rules(tree: Mapping[str, Any], source: object) -> Rules:
    with reading(source):
        if tree["rules_version"] > RULES_VERSION:
            raise UserError(f"'{source}' was made under newer rules. Upgrade pongbox to open it.")
        return Rules.of(tree["rules"])


def replay_file(player_file: Path) -> Path:
    return player_file.with_suffix(".replay.safetensors")


def save_replay(player_file: Path, player: Player) -> None:
    if buffers := [replay.contents() for replay in find(player, Replay)]:
        write_tree(replay_file(player_file), "replay", {"buffers": buffers})


def load_replay(player_file: Path, player: Player) -> bool:
    """Fill the player's replay, if it has one. False if that is no longer kept."""
    path, buffers = replay_file(player_file), list(find(player, Replay))
    if buffers and not path.exists():
        return False
    if buffers:
        with reading(path):
            for replay, contents in zip(buffers, read_tree(path, "replay")["buffers"], strict=True):
                replay.fill(contents)
    return True
