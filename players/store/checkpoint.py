"""A player as a tree that can be saved, and back."""

import copy
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ...pong_env.rules import RULES_VERSION, Rules
from ...pong_env.variants.saved import saved_rules
from ...pong_env.variants.traits import VariantInputs
from ...utils.aids import aids_in_save
from ...utils.errors import UserError, reading
from ...utils.settings import as_text
from ...utils.storage.saved_parts import EVERYTHING, Role, Tree, check_keys
from ...utils.storage.tensor_file import FORMAT, read_tree, write_tree
from ...utils.user_code.files import (
    blaming_user_files,
    class_of,
    names_code,
    only_importing,
    reference,
    split_reference,
)
from ..core.function_player import FunctionPlayer
from ..core.learner import Learner
from ..core.own_reward import saved_reward
from ..core.player import Player
from ..core.settings import CODE_SETTINGS
from ..learning.memories.replay import Replay
from ..serialization.new_settings import with_new_settings
from ..serialization.player_state import load_player_state, player_state
from .migrations import completed_settings, lift_player, lift_state
from .named_code import NamedCode, layers_of
from .registry import player_class

_PACKED = ("format", "player", "settings", "seed", "layers", "state")
_ABOUT = ("rules_version", "rules", "epoch", "strength", "name")
_ABOUT_SINCE_FORMAT_3 = ("label", "ladder", "searches", "aids", "built_for")


def identity(player: Player) -> str:
    """Return a built-in player's name, or else a reference to its class."""
    return player.name() if player.is_built_in() else reference(player)


def pack(player: Player, roles: Collection[Role] = EVERYTHING) -> Tree:
    """Return the player as a tree, with the parts that have these roles.

    Replay is never among them.
    """
    try:
        state = player_state(player, roles)
    except TypeError as error:
        raise UserError(f"{player.name()}: {error}.") from None
    inputs, flip = player.view.inputs, player._flip
    built_for = {"inputs": inputs and [inputs.source, [*inputs.signs]], "flip": flip}
    return ({"built_for": built_for} if inputs or flip != "untold" else {}) | {
        "format": FORMAT,
        "player": identity(player),
        "settings": player.settings.model_dump(mode="json"),
        "seed": player.seed,
        "layers": layers_of(player.code.get("model")),
        "state": state,
    }


def unpack(
    tree: Tree,
    source: object,
    code: NamedCode,
    overrides: Mapping[str, Any] | None = None,
    *,
    roles: Collection[Role] = EVERYTHING,
    seed: int = 0,
    device: str = "cpu",
    exact: bool = False,
    assumed: tuple[Rules, int] | None = None,
) -> Player:
    """The player that `pack` saw, with `overrides` to its settings. `source` is for messages.

    Parts with other roles stay as new, and draw from `seed`. Unless `exact`, a layer that the
    user's code now freezes stays frozen.
    """
    overrides = overrides or {}
    given = [overrides[name] for name in (*CODE_SETTINGS, "reward") if overrides.get(name)]
    given = [one for one in given if names_code(one) or not isinstance(one, str)]
    code = code.with_first(
        *(split_reference(one)[0] if isinstance(one, str) else one for one in given)
    )
    with reading(source), blaming_user_files(), only_importing(code.files):
        check_keys(tree := lift_player(tree), _PACKED, [*_ABOUT, *_ABOUT_SINCE_FORMAT_3])
        as_saved, player = _construct(tree, source, code, overrides)
        # From the same seed as before, whatever `build` draws and does not save is the same.
        first_seed = seed if tree["seed"] is None else tree["seed"]
        is_changed, built = bool(player.settings.changes_from(as_saved.settings)), None
        if is_changed and not player.is_built_in():
            as_saved.start(first_seed, None, assumed)
            built = copy.deepcopy(player_state(as_saved, roles).get("attributes"))
        player.start(first_seed, device, assumed)
        player._has_dependencies = True  # a save holds all that it took from them
        player._given, player._earlier_aids = dict(overrides), aids_in_save(tree)
        state = lift_state(tree["state"], tree["format"], player, roles)
        if built:
            state = state | {"attributes": _with_new_settings(state, built, player, roles)}
        load_player_state(player, state, roles, exact)
        player.take_code(code.items)
        if is_changed:
            player.take_up_settings()
        if isinstance(player, Learner) and isinstance(as_saved, Learner):
            player.has_new_reward = player.own_reward != as_saved.own_reward
        if "progress" not in roles:
            player.rng.bit_generator.state = type(player.rng.bit_generator)(seed).state
        return player


def _with_new_settings(state: Tree, built: Tree, player: Player, roles: Collection[Role]) -> Tree:
    """`built` is the player's own attributes as its saved settings would have made them."""
    kept: list[str] = []
    new = copy.deepcopy(player_state(player, roles).get("attributes", {}))
    attributes = with_new_settings(state.get("attributes", {}), built, new, kept)
    player.notices += [
        f"self.{name} has been learnt, so it keeps its saved value. The new settings would have "
        "built it otherwise."
        for name in kept
    ]
    return attributes


def _construct(
    tree: Tree, source: object, code: NamedCode, overrides: Mapping[str, Any]
) -> tuple[Player, Player]:
    """Return the player with its saved settings, and with the overrides. Neither is built."""
    found = player_class(tree["player"]) or code.find(tree["player"], None, source)
    if not issubclass(cls := class_of(found), Player):
        raise UserError(f"{cls.__name__} is not a Player.")
    saved = completed_settings(cls.Settings, tree["settings"], tree["format"], source)
    for name in CODE_SETTINGS:
        if names_code(saved.get(name)):
            saved[name] = code.find(
                saved[name], tree["layers"] if name == "model" else None, source
            )
            overrides = {key: value for key, value in overrides.items() if key != name}
    if issubclass(cls, Learner) and names_code(saved.get("reward")):
        is_ours = "reward" not in cls.Settings.taken_names()
        saved |= {"reward": saved_reward(saved["reward"], code.items)} if is_ours else {}
    arguments = [found.function] if isinstance(found, FunctionPlayer) else []
    before, player = cls(*arguments, **saved), cls(*arguments, **{**saved, **overrides})
    if built_for := tree.get("built_for"):
        owner, signs = built_for["inputs"] or (None, ())
        for one in (before, player):
            one.see_inputs(VariantInputs(str(owner), tuple(map(float, signs))) if signs else None)
            one._flip = built_for.get("flip") or ("untold" if built_for["may_flip"] else "off")
    for name, value in player.settings.changes_from(before.settings).items():
        if (name, value) == ("transform", "hide_opponent"):
            raise UserError(
                f"'{source}' was trained without a transform, and cannot be given one. To hide the "
                "other paddle from a saved player, use hide=opponent."
            )
        if name in player.settings.fixed:
            raise UserError(
                f"'{source}' was trained with {name}={as_text(getattr(before.settings, name))}, "
                f"and its weights do not fit {name}={as_text(value)}. Start a new player instead."
            )
    return before, player


def saved_settings(tree: Tree) -> Tree:
    """Return a saved player's settings, complete if its class is a built-in one."""
    settings, cls = lift_player(tree)["settings"], player_class(str(tree["player"]))
    return cls.Settings.older_values() | settings if cls else settings


def save_player(
    path: Path,
    player: Player,
    rules: Rules,
    epoch: int,
    ladder: Mapping[str, float],
    name: str | None = None,
    label: str | None = None,
) -> None:
    """Write a player's file. `ladder` is what `climb_ladder` gave, or empty."""
    about = {"rules_version": RULES_VERSION, "rules": rules.model_dump(), "epoch": epoch}
    about |= {"name": name, "label": label, "strength": ladder.get("strength")}
    about |= {"ladder": dict(ladder), "aids": player.aids()}
    write_tree(path, "player", about | pack(player))


def read_player(path: Path) -> Tree:
    tree = read_tree(path, "player")
    with reading(path):
        check_keys(lift_player(tree), [*_PACKED, *_ABOUT], _ABOUT_SINCE_FORMAT_3)
        if tree["rules_version"] > RULES_VERSION:
            raise UserError(f"'{path}' was made under newer rules. Upgrade pongbox to open it.")
    return tree


def recorded_rules(tree: Tree, source: object) -> Rules:
    """Return the rules in a player's or a trainer's tree. A variant's file is not imported."""
    with reading(source):
        own = dict(tree["rules"]) if tree["rules"].get("variant") else {}
        known = {k: v for k, v in tree["rules"].items() if not own or k in Rules.model_fields}
        return saved_rules(own | completed_settings(Rules, known, tree["format"], source))


def replay_file(player_file: Path) -> Path:
    return player_file.with_suffix(".replay.safetensors")


def _replays(player: Player) -> Iterator[Replay]:
    for part in vars(player).values():
        if isinstance(part, Replay):
            yield part
        elif isinstance(part, Player):
            yield from _replays(part)


def save_replay(player_file: Path, player: Player) -> None:
    if buffers := [replay.contents() for replay in _replays(player)]:
        write_tree(replay_file(player_file), "replay", {"buffers": buffers})


def load_replay(player_file: Path, player: Player) -> bool:
    """Fill the player's replay, if it has one.

    Return False if the replay's file is no longer kept.
    """
    path, buffers = replay_file(player_file), list(_replays(player))
    if buffers and not path.exists():
        return False
    if buffers:
        with reading(path):
            check_keys(tree := read_tree(path, "replay"), ["format", "buffers"])
            for replay, contents in zip(buffers, tree["buffers"], strict=True):
                replay.fill(contents)
    return True
