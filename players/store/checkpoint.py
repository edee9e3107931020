"""A player as a tree that can be saved, and back."""

import copy
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...pong_env.rules import RULES_VERSION, Rules
from ...pong_env.variants.saved import saved_rules
from ...pong_env.variants.traits import VariantInputs
from ...utils.aids import aids_in_save
from ...utils.errors import UserError, reading
from ...utils.notes import no_notes
from ...utils.storage.saved_parts import EVERYTHING, Role, Tree, check_keys
from ...utils.storage.tensor_file import FORMAT, read_tree, write_tree
from ...utils.user_code.files import (
    blaming_user_files,
    class_of,
    names_code,
    only_importing,
    reference,
)
from ..core.function_player import FunctionPlayer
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


class Placing(NamedTuple):
    """Where a player is built."""

    seed: int  # for whatever a save does not hold
    device: str | None
    assumed: tuple[Rules, int]  # the rules, and its side
    is_exact: bool = False  # if not, a layer that the user's code now freezes stays frozen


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
    assumed: tuple[Rules, int],
    roles: Collection[Role] = EVERYTHING,
    device: str = "cpu",
) -> Player:
    """Return the player that `pack` saw. `source` is for messages."""
    player = construct(tree, source, code)
    with no_notes():
        restore(player, player, tree, source, code, Placing(0, device, assumed), roles)
    return player


def construct(tree: Tree, source: object, code: NamedCode) -> Player:
    """Return a saved player with its saved settings. It is not built, and has learnt nothing."""
    with reading(source), blaming_user_files(), only_importing(code.files):
        check_keys(tree := lift_player(tree), _PACKED, [*_ABOUT, *_ABOUT_SINCE_FORMAT_3])
        found = player_class(tree["player"]) or code.find(tree["player"], None, source)
        if not issubclass(cls := class_of(found), Player):
            raise UserError(f"{cls.__name__} is not a Player.")
        saved = completed_settings(cls.Settings, tree["settings"], tree["format"], source)
        for name in CODE_SETTINGS:
            if names_code(saved.get(name)):
                layers = tree["layers"] if name == "model" else None
                saved[name] = code.find(saved[name], layers, source)
        if "reward" in cls.Settings.reserved() and names_code(saved["reward"]):
            saved["reward"] = saved_reward(saved["reward"], code.items)
        return made_like(found, saved)


def made_like(example: Any, settings: Mapping[str, Any]) -> Player:
    """Make a player of an example's class, or of that class itself."""
    arguments = [example.function] if isinstance(example, FunctionPlayer) else []
    return class_of(example)(*arguments, **settings)


def restore(
    player: Player,
    as_saved: Player,
    tree: Tree,
    source: object,
    code: NamedCode,
    placing: Placing,
    roles: Collection[Role],
) -> None:
    """Build a player, and give it a save's state.

    `as_saved` is what `construct` gave, and `player` may have other settings. Parts with other
    `roles` stay as new.
    """
    with reading(source), blaming_user_files(), only_importing(code.files):
        tree, is_changed, built = lift_player(tree), player.settings != as_saved.settings, None
        for one in (as_saved, player):
            _take_encoding(one, tree.get("built_for"))
            one.is_from_save, one.named_players, one._earlier_aids = True, {}, aids_in_save(tree)
        # From the same seed as before, whatever `build` draws and does not save is the same.
        first_seed = placing.seed if tree["seed"] is None else tree["seed"]
        if is_changed and not player.is_built_in():
            as_saved.start(first_seed, None, placing.assumed)
            built = copy.deepcopy(player_state(as_saved, roles).get("attributes"))
        player.start(first_seed, placing.device, placing.assumed)
        state = lift_state(tree["state"], tree["format"], player, roles)
        if built:
            new = copy.deepcopy(player_state(player, roles).get("attributes", {}))
            state = state | {
                "attributes": with_new_settings(state.get("attributes", {}), built, new)
            }
        load_player_state(player, state, roles, placing.is_exact)
        player.take_code(code.items)
        if is_changed:
            player.take_up_settings()
        if "progress" not in roles:
            player.rng.bit_generator.state = type(player.rng.bit_generator)(placing.seed).state


def _take_encoding(player: Player, built_for: Tree | None) -> None:
    if built_for:
        owner, signs = built_for["inputs"] or (None, ())
        player.see_inputs(VariantInputs(str(owner), tuple(map(float, signs))) if signs else None)
        player._flip = built_for.get("flip") or ("untold" if built_for["may_flip"] else "off")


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


def replays_of(player: Player) -> Iterator[Replay]:
    for part in vars(player).values():
        if isinstance(part, Replay):
            yield part
        elif isinstance(part, Player):
            yield from replays_of(part)


def save_replay(player_file: Path, player: Player) -> None:
    if buffers := [replay.contents() for replay in replays_of(player)]:
        write_tree(replay_file(player_file), "replay", {"buffers": buffers})


def load_replay(player_file: Path, player: Player) -> bool:
    """Fill the player's replay, if it has one.

    Return False if the replay's file is no longer kept.
    """
    path, buffers = replay_file(player_file), list(replays_of(player))
    if buffers and not path.exists():
        return False
    if buffers:
        with reading(path):
            check_keys(tree := read_tree(path, "replay"), ["format", "buffers"])
            for replay, contents in zip(buffers, tree["buffers"], strict=True):
                replay.fill(contents)
    return True
