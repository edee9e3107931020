"""Plans that go on from a saved epoch: exactly, with --resume, or changed, with --fork."""

from pathlib import Path
from typing import Any

from ..players.core.player import Player
from ..players.store.checkpoint import identity, load_replay, recorded_rules, unpack
from ..players.store.loading import Entrant, load_entrant, new_player_class
from ..players.store.migrations import lift_player
from ..players.store.named_code import NamedCode
from ..players.store.specs import Spec
from ..pong_env.rules import SIDES, Rules
from ..utils.declared import check_keys
from ..utils.errors import UserError, reading
from ..utils.run_folder import RunFolder, player_file
from ..utils.seeds import derive
from ..utils.settings import as_text
from ..utils.shell import command_line
from ..utils.user_code import split_reference
from .config import EPOCH_SIZES, LIMITS, RECORD_KEEPING, TrainConfig, overlay, read_config
from .config_edits import Edits, edits_in, players_in, same_guests
from .plan import (
    Plan,
    completed,
    found_league,
    new_entrant,
    new_scheme,
    same_rewards,
    scheme_named,
    usual_name,
)
from .saving import SavedEpoch, newest_whole_epoch
from .schemes.league import League
from .schemes.rivals import check_count, check_names, names_for
from .schemes.sampling import LeagueSettings
from .schemes.scheme import FixedPair, Scheme


def continued_plan(asked: TrainConfig, given: dict[str, Any]) -> Plan:
    """`asked` is `given`, validated."""
    notices: list[str] = []
    saved = newest_whole_epoch(asked.resume or asked.fork or Path(), notices)
    given = {name: getattr(asked, name) for name in given}
    stored = _stored_config(saved, notices)
    edits = edits_in(stored, saved, given)
    given = overlay(edits.settings, given)
    kept = _limits_and_record_keeping(stored, saved, bool(asked.fork)) | saved.config
    config = TrainConfig.parse(overlay(kept | {"rules": saved.rules}, given), "train")
    changes = {
        name: as_text(getattr(config, name))
        for name, value in saved.config.items()
        if getattr(config, name) != value and name in given
    }
    rules = Rules.of(config.rules)
    changes |= {f"rules.{key}": as_text(v) for key, v in rules.changes_from(saved.rules).items()}
    scheme = _continued_scheme(saved, config, given, edits, changes)
    if asked.resume and changes:
        name, value = next(iter(changes.items()))
        side = name.partition(".")[0]
        where = ", in its config.toml," if side in edits.settings or edits.players.get(side) else ""
        raise UserError(
            f"{name}={value}{where} contradicts the run, and --resume continues it exactly. "
            f"To go on with other settings, use --fork {command_line(asked.resume)}"
        )
    if asked.fork and (edits.settings or any(edits.players.values())):
        notices.append(f"The fork takes the edits in '{RunFolder(saved.path.parent).config}'.")
    if saved.rivals and not scheme.rivals:
        notices.append(f"The fork is no league, so it leaves out {', '.join(saved.rivals)}.")
    if scheme.rivals and not saved.rivals and not given.keys() & {*EPOCH_SIZES}:
        config = config.model_copy(update={"frames_per_epoch": None})  # it was left's alone
    parent = {"epoch": str(saved.path.resolve()), "changed": changes}
    plan = Plan(config, rules, scheme, saved, not changes, parent, notices)
    _restore_replay(plan, saved, emptied=not same_rewards(saved.rules, rules))
    return completed(plan)


def _stored_config(saved: SavedEpoch, notices: list[str]) -> dict[str, Any]:
    try:
        return read_config(RunFolder(saved.path.parent).config)
    except UserError as error:
        notices.append(f"{error} Using the default limits.")
        return {}


def _limits_and_record_keeping(
    stored: dict[str, Any], saved: SavedEpoch, fork: bool
) -> dict[str, Any]:
    """These are not in a checkpoint. A fork's limits count from where it starts."""
    kept = {name: stored[name] for name in (*LIMITS, *RECORD_KEEPING) if name in stored}
    checked = TrainConfig.parse(kept, "train")
    for limit, reached in (("epochs", saved.counters.epoch), ("frames", saved.counters.frames)):
        if fork and getattr(checked, limit) is not None:
            kept[limit] = getattr(checked, limit) + reached
    return kept


def _continued_scheme(
    saved: SavedEpoch,
    config: TrainConfig,
    given: dict[str, Any],
    edits: Edits,
    changes: dict[str, str],
) -> Scheme:
    code, kind, wanted = NamedCode(config.code), saved.scheme["kind"], given.get("right")
    left = _carried_over(saved, "left", config, code, given.get("left"), edits, changes)
    named = None if wanted is None else scheme_named(wanted)
    if kind == "pair" and named is None:
        return FixedPair(left, _carried_over(saved, "right", config, code, wanted, edits, changes))

    with reading(saved.path):
        settings = saved.scheme.get("settings", {})
        check_keys(settings, LeagueSettings.model_fields if kind == "league" else ())
    if wanted is None or (named and named.name == kind):
        wanted = Spec(kind, settings | (named.options if named else edits.players.get("right", {})))
    scheme = new_scheme(
        config, left, wanted, lambda: _continued_rivals(saved, config, left, edits, changes)
    )
    if (table := scheme.tables()["right"]) != {"player": kind} | settings:
        changes["right"] = ",".join(map(as_text, table.values()))
    if isinstance(scheme, League):
        same_pool = "pool" not in given or same_guests(config.pool, saved.scheme.get("guests", []))
        roles = {f"{name}.exploiter" for name in saved.rivals}
        if kind == "league" and same_pool and not changes.keys() & {*saved.options, *roles}:
            with reading(saved.path):
                code = code.with_first(left.player, *_classes_of(left.player))
                scheme.load(saved.scheme, code, saved.counters.epoch)
        else:
            found_league(config, scheme, saved.counters.epoch)
            if not same_pool:
                changes["pool"] = ", ".join(guest["player"] for guest in scheme.guests)
    return scheme


def _continued_rivals(
    saved: SavedEpoch, config: TrainConfig, left: Entrant, edits: Edits, changes: dict[str, str]
) -> dict[str, Entrant]:
    """All that were saved. One that is given changes the saved one of its name, or else joins."""
    check_count(len(config.rival))
    names = names_for(
        [_names_in(given, config) for given in config.rival], [left.options.name or "left"]
    )
    check_names(names)
    wanted, rivals = dict(zip(names, config.rival, strict=True)), {}
    for name in saved.rivals:
        code = NamedCode(config.code)
        rivals[name] = _carried_over(saved, name, config, code, wanted.get(name), edits, changes)
    for name in (name for name in wanted if name not in saved.rivals):
        rivals[name] = new_entrant(config, wanted[name], "rival", len(rivals))
        changes["rival"] = ", ".join(list(rivals)[len(saved.rivals) :])
    return rivals


def _names_in(given: Any, config: TrainConfig) -> tuple[str | None, str]:
    """A rival's own name, if it has one, and its kind."""
    if isinstance(given, Player):
        return None, given.name()
    spec = Spec.parse(given)
    if cls := new_player_class(spec):
        return spec.split(cls.Settings.model_fields)[0].name, cls.name()
    options = spec.split()[0]
    return options.name, "" if options.name else usual_name(load_entrant(spec, code=config.code))


def _classes_of(player: Player) -> list[type]:
    return [thing for thing in player.code.values() if isinstance(thing, type)]


def _carried_over(
    saved: SavedEpoch,
    name: str,
    config: TrainConfig,
    code: NamedCode,
    wanted: Any,
    edits: Edits,
    changes: dict[str, str],
) -> Entrant:
    """The saved player, with the settings that `wanted` gives it; or else the one that it names."""
    tree, file = saved.players[name], player_file(saved.path, name)
    asked, overrides = Spec(name, edits.players.get(name, {})).split(tree["settings"])
    with reading(file):
        kind = split_reference(tree["player"])[1] or tree["player"]
    if isinstance(wanted, Player) and wanted.name() == kind:
        code = code.with_first(wanted, *wanted.code.values())
        given = wanted.settings.model_dump(exclude_defaults=True)
        overrides = {key: value for key, value in given.items() if key not in wanted.code}
    elif wanted is not None:
        spec = None if isinstance(wanted, Player) else Spec.parse(wanted)
        cls = spec and new_player_class(spec)
        restated = spec and not cls and spec.head == _origin(saved, name)
        if not spec or not (restated or (cls and cls.name() == kind)):
            entrant = new_entrant(config, wanted, *_role_of(saved, name))
            changes[name] = str(entrant.file or identity(entrant.player))
            return entrant
        asked, overrides = spec.split(cls.Settings.model_fields if cls else ())
        overrides.pop("class", None)
        code = code.with_first(*(item for item in (cls, asked.code) if item))

    options = saved.options[name]
    if asked.exploiter and name in SIDES:
        raise UserError(f"An exploiter is a league's rival: give it as --rival, not --{name}.")
    keys = {"frozen", "sample", "name" if name in SIDES else "exploiter"}
    for key in sorted(asked.model_fields_set & keys):
        if (value := getattr(asked, key)) != getattr(options, key):
            options = options.model_copy(update={key: value})
            changes[f"{name}.{key}"] = as_text(value)
    seed = derive(config.seed, "player", name)
    player = unpack(tree, file, code, overrides, seed=seed, device=config.device)
    for key, value in player.settings.model_dump(mode="json").items():
        if (
            key in overrides
            and value != lift_player(tree)["settings"].get(key, value)
            and key not in player.code
        ):
            changes[f"{name}.{key}"] = as_text(value)
    return Entrant(player, player.name(), options, rules=recorded_rules(tree, file))


def _role_of(saved: SavedEpoch, name: str) -> tuple[str, int]:
    return (name, 0) if name in SIDES else ("rival", saved.rivals.index(name))


def _origin(saved: SavedEpoch, name: str) -> str | None:
    """What the run's config.toml gives as a player, if that can be read."""
    try:
        stored = players_in(read_config(RunFolder(saved.path.parent).config))
        return Spec.parse(stored.get(name)).head
    except UserError:
        return None


def _restore_replay(plan: Plan, saved: SavedEpoch, emptied: bool) -> None:
    for name, learner in plan.scheme.learners.items():
        entrant = plan.scheme.entrants[name]
        if emptied:
            learner.forget()
        elif entrant.rules is None or entrant.file:
            continue  # a newcomer to the run
        elif not load_replay(player_file(saved.path, name), learner):
            if plan.config.resume:
                raise UserError(
                    f"'{saved.path}' no longer has its replay, so it cannot be resumed exactly. To "
                    f"go on with an empty one: pongbox train --fork {command_line(saved.path)}"
                )
            plan.notices.append(f"{name}: its replay is no longer kept, so it starts empty.")
    if emptied:
        plan.notices.append("The rewards have changed, so any replay and tables start empty.")
