"""Plans that go on from a saved epoch: exactly, with --resume, or changed, with --fork."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from ...players.core.learner import Learner
from ...players.core.player import Player
from ...players.store.checkpoint import (
    identity,
    load_replay,
    saved_settings,
    unpack,
)
from ...players.store.loading import Entrant, kind_of, load_entrant, new_player_class
from ...players.store.migrations import completed_settings
from ...players.store.named_code import NamedCode
from ...players.store.specs import Spec
from ...pong_env.rules import SIDES, Rules, kind_in
from ...utils.errors import UserError, reading
from ...utils.seeds import derive
from ...utils.settings import as_text
from ...utils.shell import command_line
from ...utils.storage.run_folder import RunFolder, player_file
from ...utils.storage.saved_parts import EVERYTHING, SKILL, same
from ...utils.user_code.files import only_importing, split_reference
from ..config import EPOCH_SIZES, LIMITS, RECORD_KEEPING, TrainConfig, overlay, read_config
from ..run_files.saving import SavedEpoch, newest_whole_epoch
from ..schemes.league import League
from ..schemes.rivals import check_count, check_names, names_for
from ..schemes.sampling import LeagueSettings
from ..schemes.scheme import FixedPair, Scheme
from .config_edits import Edits, edits_in, same_guests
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


def continued_plan(asked: TrainConfig, given: dict[str, Any]) -> Plan:
    """Plan a resume or a fork. `asked` is the `given` settings, validated."""
    notices: list[str] = []
    saved = newest_whole_epoch(asked.resume or asked.fork or Path(), notices)
    given = {name: getattr(asked, name) for name in given}
    in_force = kind_in(given.get("rules"))
    saved = dataclasses.replace(saved, rules=saved.rules.with_code(asked.code, in_force))
    stored = _stored_config(saved, notices)
    edits = edits_in(stored, saved, given)
    given = overlay(edits.settings | edits.replaced, given)
    kept = _limits_and_record_keeping(stored, saved, bool(asked.fork)) | saved.config
    config = TrainConfig.parse(overlay(kept | {"rules": saved.rules}, given), "train")
    changes = {
        name: as_text(getattr(config, name))
        for name, value in saved.config.items()
        if getattr(config, name) != value and name in given
    }
    rules = Rules.of(config.rules).playable()
    changes |= {f"rules.{key}": as_text(v) for key, v in rules.changes_from(saved.rules).items()}
    if asked.resume and edits.replaced:
        changes |= {side: spec.head for side, spec in edits.replaced.items()}
        raise _contradiction(asked.resume, changes, edits)
    named = [one for one in config.code if isinstance(one, str | Path)]
    with only_importing(named) if edits.replaced else contextlib.nullcontext():
        scheme = _continued_scheme(saved, config, given, edits, changes)
    if asked.resume and changes:
        raise _contradiction(asked.resume, changes, edits)
    if asked.fork:
        _check_fork_limits(config, saved, notices)
    if asked.fork and any(_is_edit(name, edits) for name in changes):
        notices.append(f"The fork takes the edits in '{RunFolder(saved.path.parent).config}'.")
    if saved.rivals and not scheme.rivals:
        notices.append(f"The fork is no league, so it leaves out {', '.join(saved.rivals)}.")
    if scheme.rivals and not saved.rivals and not given.keys() & {*EPOCH_SIZES}:
        # that length was chosen for the left player alone
        config = config.model_copy(update={"frames_per_epoch": None})
    parent = {"epoch": str(saved.path.resolve()), "changed": changes}
    plan = Plan(config, rules, scheme, saved, not changes, parent, notices)
    _restore_replay(plan, saved, emptied=not same_rewards(saved.rules, rules))
    return completed(plan)


def _is_edit(change: str, edits: Edits) -> bool:
    """Return whether a change, such as `left.lr`, was made in the run's config.toml."""
    owner, _, key = change.partition(".")
    own = edits.players.get(owner, {})
    return owner in edits.settings or owner in edits.replaced or bool(key in own if key else own)


def _contradiction(run: Path, changes: dict[str, str], edits: Edits) -> UserError:
    name, value = next(iter(changes.items()))
    where = ", in its config.toml," if _is_edit(name, edits) else ""
    return UserError(
        f"{name}={value}{where} contradicts the run, and --resume continues it exactly. "
        f"To go on with other settings, use --fork {command_line(run)}"
    )


def _check_fork_limits(config: TrainConfig, saved: SavedEpoch, notices: list[str]) -> None:
    for name, reached in (("epochs", saved.counters.epoch), ("frames", saved.counters.frames)):
        if (limit := getattr(config, name)) is not None and limit <= reached:
            problem = (
                f"--{name} is a total, and '{saved.path}' has reached {reached:,} already, so the "
                f"fork would not train. For {limit:,} more, give --{name} {reached + limit}"
            )
            if limit < reached:
                raise UserError(problem)
            notices.append(problem)


def _stored_config(saved: SavedEpoch, notices: list[str]) -> dict[str, Any]:
    try:
        return read_config(RunFolder(saved.path.parent).config)
    except UserError as error:
        notices.append(f"{error} Using the default limits.")
        return {}


def _limits_and_record_keeping(
    stored: dict[str, Any], saved: SavedEpoch, fork: bool
) -> dict[str, Any]:
    """Return the limits and the settings for saving, which no checkpoint holds.

    A fork's limits count from its start.
    """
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
    code, kind, wanted = (
        NamedCode(config.code, to_train=True),
        saved.scheme["kind"],
        given.get("right"),
    )
    left = _carried_over(saved, "left", config, code, given.get("left"), edits, changes)
    named = None if wanted is None else scheme_named(wanted)
    if kind == "pair" and named is None:
        return FixedPair(left, _carried_over(saved, "right", config, code, wanted, edits, changes))

    with reading(saved.path):
        settings = saved.scheme.get("settings", {})
        if kind == "league":
            settings = completed_settings(LeagueSettings, settings, saved.format, saved.path)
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
                code = NamedCode([left.player, *_classes_of(left.player), *code.items])
                scheme.load(saved.scheme, code, saved.counters.epoch)
        else:
            found_league(config, scheme, saved.counters.epoch)
            if not same_pool:
                changes["pool"] = ", ".join(guest["player"] for guest in scheme.guests)
    return scheme


def _continued_rivals(
    saved: SavedEpoch, config: TrainConfig, left: Entrant, edits: Edits, changes: dict[str, str]
) -> dict[str, Entrant]:
    """Return all saved rivals.

    A rival that is given changes the saved one of its name, or else joins them.
    """
    check_count(len(config.rival))
    names = names_for(
        [_names_in(given, config) for given in config.rival], [left.options.name or "left"]
    )
    check_names(names)
    wanted, rivals = dict(zip(names, config.rival, strict=True)), {}
    for name in saved.rivals:
        code = NamedCode(config.code, to_train=True)
        rivals[name] = _carried_over(saved, name, config, code, wanted.get(name), edits, changes)
    for name in (name for name in wanted if name not in saved.rivals):
        rivals[name] = new_entrant(config, wanted[name], "rival", len(rivals))
        changes["rival"] = ", ".join(list(rivals)[len(saved.rivals) :])
    return rivals


def _names_in(given: Any, config: TrainConfig) -> tuple[str | None, str]:
    """Return a rival's own name, if it has one, and its kind."""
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
    """Return the saved player with `wanted`'s settings, or else the player that `wanted` names."""
    tree, file = saved.players[name], player_file(saved.path, name)
    asked, overrides = Spec(name, edits.players.get(name, {})).split(tree["settings"])
    roles = EVERYTHING
    with reading(file):
        kind = split_reference(tree["player"])[1] or tree["player"]
    if isinstance(wanted, Player) and wanted.name() == kind:
        code = code.with_first(wanted, *wanted.code.values())
        given = wanted.settings.model_dump(exclude_defaults=True)
        overrides = {key: value for key, value in given.items() if key not in wanted.code}
        overrides |= {"reward": wanted.code["reward"]} if "reward" in wanted.code else {}
    elif wanted is not None:
        spec = None if isinstance(wanted, Player) else Spec.parse(wanted)
        cls = spec and new_player_class(spec)
        is_origin = spec and not cls and spec.head == edits.origins.get(name)
        restated = is_origin and spec and not spec.options.keys() & {"side", "epoch"}
        restated = restated and name not in edits.replaced
        if not spec or not (restated or (cls and cls.name() == kind)):
            entrant = new_entrant(config, wanted, *_role_of(saved, name))
            changes[name] = str(entrant.file or identity(entrant.player))
            return entrant
        asked, overrides = spec.split(cls.Settings.model_fields if cls else ())
        overrides.pop("class", None)
        if keys := sorted(asked.model_fields_set & {"side", "epoch"}):
            raise UserError(
                f"'{keys[0]}' is for a saved player, and '{spec.head}' stands for the run's own. "
                f"To go on from another epoch, name its folder, such as {saved.path}. To put in a "
                f"saved player, name its run: --{_role_of(saved, name)[0]} RUN:{keys[0]}=…"
            )
        if "weight" in asked.model_fields_set:
            raise UserError("weight is for the players in a league's --pool.")
        # A config.toml goes on saying weights_only, of how the run began.
        if asked.weights_only and not restated:
            roles, changes[f"{name}.weights_only"] = SKILL, "true"
        code = code.with_first(*(item for item in (cls, asked.code) if item))

    options = saved.options[name]
    if asked.label:  # a label changes nothing that is played or learnt
        options = options.model_copy(update={"label": asked.label})
    if asked.exploiter and name in SIDES:
        raise UserError(f"An exploiter is a league's rival: give it as --rival, not --{name}.")
    keys = {"frozen", "sample", "name" if name in SIDES else "exploiter"}
    for key in sorted(asked.model_fields_set & keys):
        if (value := getattr(asked, key)) != getattr(options, key):
            options = options.model_copy(update={key: value})
            changes[f"{name}.{key}"] = as_text(value)
    seed = derive(config.seed, "player", name)
    how = {"seed": seed, "device": config.device, "exact": bool(config.resume)}
    how["assumed"] = Rules.of(config.rules), int(name == "right")
    player = unpack(tree, file, code, overrides, roles=roles, **how)
    before = type(player).Settings.older_values() | saved_settings(tree)
    for key, value in player.settings.model_dump(mode="json").items():
        if key in overrides and key not in player.code and not same(value, before.get(key)):
            changes[f"{name}.{key}"] = as_text(value)
    if isinstance(player, Learner) and player.has_new_reward:
        changes[f"{name}.reward"] = as_text(player.settings.reward)
    if roles == SKILL:
        options = options.model_copy(update={"weights_only": True})
    return Entrant(player, kind_of(player), options, rules=saved.rules)


def _role_of(saved: SavedEpoch, name: str) -> tuple[str, int]:
    return (name, 0) if name in SIDES else ("rival", saved.rivals.index(name))


def _restore_replay(plan: Plan, saved: SavedEpoch, emptied: bool) -> None:
    for name, learner in plan.scheme.learners.items():
        entrant = plan.scheme.entrants[name]
        if emptied or learner.has_new_reward:
            learner.forget()
            learner.forget_returns()
        elif entrant.rules is None or entrant.file or entrant.options.weights_only:
            continue  # the player is new to the run, or starts afresh
        elif not load_replay(player_file(saved.path, name), learner):
            if plan.config.resume:
                raise UserError(
                    f"'{saved.path}' no longer has its replay, so it cannot be resumed exactly. To "
                    f"go on with an empty one: pongbox train --fork {command_line(saved.path)}"
                )
            plan.notices.append(f"{name}: its replay is no longer kept, so it starts empty.")
    if emptied:
        plan.notices.append(
            "The rewards or the variant have changed, so any replay and tables start empty."
        )
