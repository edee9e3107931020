"""What a spec stands for: a player with every setting filled in. Nothing here builds one."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...pong_env.rules import SIDES, Rules
from ...utils.errors import UserError, unknown
from ...utils.notes import note
from ...utils.settings import as_text
from ...utils.storage.run_folder import RunFolder
from ...utils.storage.saved_parts import Tree
from ...utils.storage.saved_players import saved_label
from ...utils.user_code.files import find_class, import_file, names_code, reference, split_reference
from ..core.function_player import act_in, as_player_if_function
from ..core.learner import Learner
from ..core.player import Player
from ..core.settings import CODE_SETTINGS
from .checkpoint import construct, identity, made_like, read_player, recorded_rules
from .named_code import NamedCode
from .registry import PACKAGED, player_class
from .saved_files import saved_file
from .specs import Spec, SpecOptions

PlayerLike = str | os.PathLike[str] | dict[str, Any] | Spec | Player


class Save(NamedTuple):
    """The file that a player comes from."""

    file: Path
    tree: Tree
    rules: Rules  # those that it was trained under
    player: Player  # with the settings that it was saved with, and not built
    code: NamedCode


@dataclass(frozen=True)
class PlayerSpec:
    player: Player  # the object that is to be built, or that the user has built already
    settings: Any  # of its own class's `Settings`
    options: SpecOptions = field(default_factory=SpecOptions)
    save: Save | None = None
    others: Mapping[str, "PlayerSpec"] = field(default_factory=dict)  # `init` and `teacher`
    is_parents: bool = False  # whether it goes on from the run that is resumed or forked

    @property
    def is_new(self) -> bool:
        return not self.save and self.player.seed is None

    @property
    def learns(self) -> bool:
        return isinstance(self.player, Learner) and not self.options.frozen

    @property
    def kind(self) -> str:
        """The name of its class or, for a packaged player or a plain `def act`, of its file."""
        if self.save and self.save.file in PACKAGED.values():
            return self.save.file.stem
        file, name = split_reference(reference(self.player))
        return Path(file).stem if name == "act" and file.endswith(".py") else self.player.name()

    @property
    def trained_in(self) -> tuple[Rules, int] | None:
        """The rules that it has been trained under, and its side."""
        if self.save:
            return self.save.rules, int(self.save.file.stem == "right")
        is_trained = isinstance(self.player, Learner) and self.player.epochs
        return self.player.assumed_rules if is_trained else None

    @property
    def has_new_reward(self) -> bool:
        """Whether its save learnt from another reward function."""
        before = (self.save or self).player
        return _reward_of(self.player) != _reward_of(before)

    def with_others(self) -> list["PlayerSpec"]:
        return [self, *(one for other in self.others.values() for one in other.with_others())]

    def with_options(self, **options: Any) -> "PlayerSpec":
        return dataclasses.replace(self, options=self.options.model_copy(update=options))

    def under(self, rules: Rules, preset: str | None = None) -> "PlayerSpec":
        """Fill in the defaults that follow from a preset, the rules, `init` and a teacher.

        `rules` are as the player's side sees them. A player that has been built takes only those
        that its weights do not depend on.
        """
        settings, given = self.settings, self.player.given
        defaults = settings.defaults_under(rules, given) | ({"preset": preset} if preset else {})
        if not self.is_new:
            free = {k: v for k, v in defaults.items() if k not in (*given, *settings.fixed)}
            return dataclasses.replace(self, settings=settings.model_copy(update=free))
        others = {
            name: one.under(rules) if one.is_new else one for name, one in self.others.items()
        }
        if "teacher" in others:
            defaults["frameskip"] = others["teacher"].settings.frameskip
        if "init" in others:
            defaults |= others["init"].settings.network_shape()
        values = {k: v for k, v in defaults.items() if k in type(settings).model_fields}
        if values:
            values |= {name: getattr(settings, name) for name in given}
            settings = type(settings).parse(values, self.player.name())
        return dataclasses.replace(self, settings=settings, others=others)

    def as_table(self) -> dict[str, Any]:
        """Return the TOML table that gives this player again."""
        file = self.save and not self.is_parents and self.save.file.resolve()
        options = self.options.model_dump(exclude_defaults=True, exclude={"side", "epoch"})
        origin = {"player": str(file or identity(self.player))}
        return origin | options | self.settings.model_dump(mode="json")


def find_player(
    given: PlayerLike | PlayerSpec, code: NamedCode, in_force: type[Rules] | None = None
) -> PlayerSpec:
    """Return the player that a spec, an object or a function stands for.

    `code` is what a save may need, and `in_force` the class of the rules that the user has named.
    """
    if isinstance(given, PlayerSpec):
        return given
    if isinstance(player := as_player_if_function(given), Player):
        return _new(player, SpecOptions(), code, in_force)
    spec = Spec.parse(given)
    cls = new_player_class(spec)
    if (cls or spec.name in PACKAGED) and RunFolder(Path(spec.head)).epochs():
        note(f"'{spec.head}' is the built-in player. The run of that name is ./{spec.head}")
    options, settings = spec.split(cls.Settings.model_fields if cls else ())
    is_folder = not cls and spec.name not in PACKAGED and Path(spec.head).expanduser().is_dir()
    if options.name and options.name not in SIDES and not is_folder and not options.label:
        options = options.model_copy(update={"label": str(spec.options["name"]).strip()})
    if cls:
        settings.pop("class", None)
        if keys := sorted({"side", "epoch", "weights_only"} & options.model_fields_set):
            raise UserError(f"'{keys[0]}' is for a saved player, and '{spec.head}' is a new one.")
        _check_keys(cls, settings)
        return _new(cls(**settings), options, code, in_force)

    tree = read_player(file := saved_file(spec, options))
    if "label" in tree["settings"] and "label" in spec.options:  # a setting of the user's class
        settings["label"] = spec.options["label"]
    # For a folder, `name` has chosen one of a run's players, and does not rename it.
    naming = {"name": None if is_folder else options.name}
    options = options.model_copy(update=naming | {"label": options.label or saved_label(tree)})
    # Where `code` holds a module for each side and they look alike, the right side's is the last.
    items = [*spec.code, *code.items][:: -1 if file.stem == "right" else 1]
    code = NamedCode(items, code.to_train and not options.frozen)
    return saved_player(file, tree, options, settings, code, in_force)


def _new(
    player: Player, options: SpecOptions, code: NamedCode, in_force: type[Rules] | None
) -> PlayerSpec:
    if "settings" not in vars(player):
        raise UserError(
            f"{player.name()}'s __init__ should take **settings, and pass them to "
            "super().__init__(**settings). Or leave it out, and make the state in build()."
        )
    others = {
        name: find_player(
            Spec.within_spec(one) if isinstance(one, str) else one, NamedCode(code.items), in_force
        )
        for name, one in player.named_players.items()
    }
    return PlayerSpec(player, player.settings, options, others=others)


def saved_player(
    file: Path,
    tree: Tree,
    options: SpecOptions,
    changes: Mapping[str, Any],
    code: NamedCode,
    in_force: type[Rules] | None,
) -> PlayerSpec:
    """Return a saved player with `changes` to its settings. They also name code that it needs."""
    _check_keys(player_class(str(tree["player"])), changes)
    named = [changes[name] for name in (*CODE_SETTINGS, "reward") if changes.get(name)]
    files = [split_reference(one)[0] for one in named if names_code(one)]
    objects = [one for one in named if not isinstance(one, str)]
    code = code.with_first(*files, *objects, *filter(None, [options.code]))
    rules = recorded_rules(tree, file).with_code(code.items, in_force)
    before = construct(tree, file, code)
    kept = {name: thing for name, thing in before.code.items() if name in CODE_SETTINGS}
    own_reward = {"reward": reward} if (reward := _reward_of(before)) else {}
    player = made_like(before, dict(before.settings) | own_reward | dict(changes) | kept)
    player.given = set(changes)
    _check_changes(before, player, file)
    return PlayerSpec(player, player.settings, options, Save(file, tree, rules, before, code))


def _reward_of(player: Player) -> Any:
    return player.own_reward if isinstance(player, Learner) else None


def _check_changes(before: Player, player: Player, file: Path) -> None:
    """Refuse a change to a saved player's settings that could have no effect."""
    for name, value in player.settings.changes_from(before.settings).items():
        if (name, value) == ("transform", "hide_opponent"):
            raise UserError(
                f"'{file}' was trained without a transform, and cannot be given one. To hide the "
                "other paddle from a saved player, use hide=opponent."
            )
        if name in player.settings.fixed:
            raise UserError(
                f"'{file}' was built with {name}={as_text(getattr(before.settings, name))}, and "
                f"what it has learnt does not fit {name}={as_text(value)}. Start a new player."
            )
        if reason := player.settings.unused().get(name):
            raise UserError(f"{name}={as_text(value)} has no effect {reason}. Leave it out.")


def new_player_class(spec: Spec) -> type[Player] | None:
    """Return the class that a spec names, unless it names a saved player."""
    if spec.code and isinstance(cls := spec.code[0], type) and reference(cls) == spec.head:
        return cls
    path, name = split_reference(spec.head)
    if not path.lower().endswith(".py"):
        return player_class(spec.head)
    name = spec.options.get("class", name)
    module = import_file(path)
    classes = (one for one in vars(module).values() if isinstance(one, type))
    has_class = any(
        issubclass(one, Player) and one.__module__ == module.__name__ for one in classes
    )
    if (name == "act" or not (name or has_class)) and (cls := act_in(module)):
        return cls
    if not has_class:
        raise UserError(f"'{path}' defines no Player class, and no function act(obs).")
    return find_class(path, name, lambda cls: issubclass(cls, Player), "Player")


def _check_keys(cls: type[Player] | None, settings: Mapping[str, Any]) -> None:
    if cls:
        valid = [*cls.Settings.model_fields, *SpecOptions.model_fields]
        if others := sorted(settings.keys() - valid - set(CODE_SETTINGS)):
            raise unknown(f"{cls.name()} setting", others[0], valid)
