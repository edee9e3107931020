"""What a run takes over from its parent: all of it with --resume, and with changes with --fork.

Its settings are layers: those of the save, then whatever the user has edited in the parent's
config.toml, and then the flags.
"""

import dataclasses
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ...players.core.player import Player
from ...players.store.named_code import NamedCode
from ...players.store.player_spec import PlayerSpec, new_player_class, saved_player
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, kind_in
from ...utils.errors import UserError
from ...utils.notes import note
from ...utils.shell import command_line
from ...utils.storage.run_folder import player_file
from ...utils.user_code.files import class_of, file_of, only_importing
from ..config import LIMITS, RECORD_KEEPING, TrainConfig, overlay, scheme_named
from ..run_files.checkpoint import Checkpoint
from ..run_files.provenance import edited_files
from ..run_files.saved_run import SavedRun
from .config_edits import class_name, edits_in, origins_of, same_guests
from .run_spec import RunSpec, diff, run_table


class Inheritance:
    def __init__(self, parent: Checkpoint, asked: TrainConfig) -> None:
        self.asked, self.run = asked, SavedRun(parent.path.parent)
        self.flags = {name: getattr(asked, name) for name in asked.model_fields_set}
        rules = parent.rules.with_code(asked.code, kind_in(asked.rules))
        self.parent = dataclasses.replace(parent, rules=rules)
        self.code, self.origins = NamedCode(asked.code, to_train=True), origins_of(parent, self.run)
        edits = edits_in(self.run, self.parent, self.origins)
        self.edits = {
            key: one for key, one in edits.items() if key not in self.flags or key == "rules"
        }

    def importing_only_named_code(self) -> AbstractContextManager[None]:
        """config.toml is part of a save, so an edit there may not choose code to run either."""
        if not self.edits:
            return only_importing(None)
        named = (
            one if isinstance(one, str | Path) else file_of(class_of(one))
            for one in self.asked.named_code()
        )
        return only_importing(filter(None, named))

    def config(self) -> TrainConfig:
        parent, given = self.parent, overlay(self.edits, self.flags, self.parent.rules)
        scheme = Spec(parent.kind, parent.league)
        # As a player, None stands for the parent's own.
        sides = {"left": None, "right": None if parent.kind == "pair" else scheme}
        if (named := scheme_named(given.get("right"))) and named.name == parent.kind:
            given["right"] = scheme.with_options(**named.options)
        settings = self._limits_and_record_keeping() | parent.config | sides
        if given.get("rival") and not parent.rivals:  # that length suited the left player alone
            del settings["frames_per_epoch"]
        if "games" not in given and any(
            self._changes_games(given.get(side), side) for side in SIDES
        ):
            del settings["games"], settings["shards"]
        return TrainConfig.parse(overlay(settings | {"rules": parent.rules}, given), "train")

    def _changes_games(self, given: Any, side: str) -> bool:
        """Return whether a player is told to prefer another number of games than before."""
        if given is None or isinstance(given, Player) or callable(given):
            return False
        saved = str(self.parent.players[side]["settings"].get("games"))
        return str(Spec.parse(given).options.get("games", saved)) != saved

    def _limits_and_record_keeping(self) -> dict[str, Any]:
        """Return the settings that no checkpoint holds. A fork's limits count from its start."""
        if not (stored := self.run.spec):
            note(f"'{self.run.folder.config}' cannot be read. Using the default limits.")
        kept = {name: stored[name] for name in (*LIMITS, *RECORD_KEEPING) if name in stored}
        checked = TrainConfig.parse(kept, "train")
        for name, reached in self._reached().items():
            if self.asked.fork and getattr(checked, name) is not None:
                kept[name] = getattr(checked, name) + reached
        return kept

    def _reached(self) -> dict[str, int]:
        return {"epochs": self.parent.counters.epoch, "frames": self.parent.counters.frames}

    def continued(self, given: Any, name: str) -> PlayerSpec | None:
        """Return the parent's player of this name with the given settings, if it is meant.

        It is meant by its kind, and by whatever the parent's config.toml calls it.
        """
        if name not in self.parent.options or isinstance(given, PlayerSpec):
            return None
        if isinstance(given, Player):
            values = {key: given.code.get(key, getattr(given.settings, key)) for key in given.given}
            spec, cls = Spec(given.name(), values, (given, *given.code.values())), type(given)
        else:
            spec = Spec(self.origins[name]) if given is None else Spec.parse(given)
            cls = None if given is None else new_player_class(spec)
        tree, file = self.parent.players[name], player_file(self.parent.path, name)
        if not (
            cls.name() == class_name(tree["player"]) if cls else spec.head == self.origins[name]
        ):
            return None
        asked, changes = spec.split(tree["settings"])
        if keys := sorted(asked.model_fields_set & {"side", "epoch"}):
            if not cls:
                return None
            raise UserError(
                f"'{keys[0]}' is for a saved player, and '{spec.head}' stands for the run's own. "
                f"To go on from another epoch, name its folder, such as {self.parent.path}. To "
                f"put in a saved player, name its run, as in RUN:{keys[0]}=…"
            )
        changes.pop("class", None)
        # A config.toml goes on saying weights_only of a saved player that the run began with.
        kept = asked.model_fields_set - ({"weights_only"} if not cls else set())
        options = self.parent.options[name].model_copy(update=asked.model_dump(include=kept))
        code = self.code.with_first(*spec.code, *filter(None, [cls]))
        player = saved_player(file, tree, options, changes, code, type(self.parent.rules))
        return dataclasses.replace(player, is_parents=True)

    def keeps_pool(self, scheme: str, players: dict[str, PlayerSpec], pool: list[Any]) -> bool:
        """Return whether the parent's pool goes on, which holds snapshots of its own learners."""
        return (
            scheme == self.parent.kind == "league"
            and (same_guests(pool, self.parent.guests) or "pool" not in self.edits | self.flags)
            and all(
                players[name].is_parents and players[name].options.exploiter == before.exploiter
                for name, before in self.parent.options.items()
            )
        )

    def checked(self, spec: RunSpec) -> RunSpec:
        """Return the spec with its parent and what has changed. A resume may change nothing."""
        parent, where = self.parent, self.run.folder.config
        changes = diff(self._parents_table(spec), spec.as_table())
        edited = [
            file
            for player in spec.players.values()
            for file in edited_files(player, [spec.rules, player.player.code.get("reward")])
            if player.is_parents and file in self.run.sources_at(parent.counters.epoch)
        ]
        if self.asked.resume and (changes or edited):
            name, value = next(iter(changes.items()), ("", ""))
            is_edit = self.edits and name.partition(".")[0] not in self.flags
            cause = f"{name}={value}" + (", in its config.toml," if is_edit else "")
            raise UserError(
                f"{cause if changes else f'{edited[0]} has changed, which'} contradicts the run, "
                "and --resume continues it exactly. To go on with the change, use "
                f"--fork {command_line(self.asked.resume)}"
            )
        if self.asked.fork:
            self._check_limits(spec.config)
        if self.edits and changes:
            note(f"The fork takes the edits in '{where}'.")
        if left_out := [name for name in parent.rivals if name not in spec.players]:
            note(f"The fork is no league, so it leaves out {', '.join(left_out)}.")
        changes |= dict.fromkeys(edited, "edited")
        return dataclasses.replace(spec, parent=parent, changes=changes)

    def _parents_table(self, spec: RunSpec) -> dict[str, Any]:
        """Return the parent's spec. Of a player that does not go on, only that is recorded."""
        parent, tables = self.parent, {}
        for name, options in parent.options.items():
            now, tables[name] = spec.players.get(name), {"player": "replaced"}
            if now and now.is_parents and now.save:
                before = dataclasses.replace(
                    now, settings=now.save.player.settings, options=options
                )
                tables[name] = before.as_table()
        return run_table(
            parent.config, parent.rules, parent.kind, parent.league, tables, parent.guests
        )

    def _check_limits(self, config: TrainConfig) -> None:
        for name, reached in self._reached().items():
            if (limit := getattr(config, name)) is not None and limit <= reached:
                problem = (
                    f"--{name} is a total, and '{self.parent.path}' has reached {reached:,} "
                    f"already, so the fork would not train. For {limit:,} more, give "
                    f"--{name} {reached + limit}"
                )
                if limit < reached:
                    raise UserError(problem)
                note(problem)
