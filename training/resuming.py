"""Plans that go on from a saved epoch: exactly, with --resume, or changed, with --fork."""

import shlex
from pathlib import Path
from typing import Any

from ..players.base import Player
from ..players.checkpoint import identity, load_replay, reading, recorded_rules, unpack
from ..players.loading import Entrant, new_player_class
from ..players.specs import Spec, Usage
from ..pong_env.rules import SIDES, Rules
from ..utils.errors import UserError
from ..utils.run_folder import RunFolder
from ..utils.seeds import derive
from ..utils.settings import as_text
from ..utils.user_code import split_reference
from .config import HABITS, LIMITS, TrainConfig, overlay, read_config
from .plan import (
    Plan,
    found_league,
    new_entrant,
    opponent_scheme,
    same_rewards,
    seat_opponent,
    settle,
)
from .saving import SavedEpoch, newest_whole_epoch, player_file


def continued_plan(asked: TrainConfig, given: dict[str, Any]) -> Plan:
    """`asked` is `given`, validated."""
    notices: list[str] = []
    saved = newest_whole_epoch(asked.resume or asked.fork or Path(), notices)
    with reading(saved.path):
        given = {name: getattr(asked, name) for name in given}
        stored = _stored_habits(saved, bool(asked.fork), notices) | saved.trainer["config"]
        config = TrainConfig.parse(overlay(stored, given), "train")
        changes = {
            name: as_text(getattr(config, name))
            for name, value in saved.trainer["config"].items()
            if name != "rules" and getattr(config, name) != value and name in given
        }
        old_rules, rules = Rules.of(saved.trainer["config"]["rules"]), Rules.of(config.rules)
        changes |= {f"rules.{key}": as_text(v) for key, v in rules.changes_from(old_rules).items()}
        plan = _seat_players(saved, config, rules, given, changes)
        if asked.resume and changes:
            name, value = next(iter(changes.items()))
            raise UserError(
                f"{name}={value} contradicts the run, and --resume continues it exactly. To go on "
                f"with other settings, use --fork {shlex.quote(str(asked.resume))}"
            )
        _restore_replay(plan, saved, notices, emptied=not same_rewards(old_rules, rules))
        plan.source, plan.state, plan.notices = saved.path, saved.trainer, notices
        if changes:
            plan.state = saved.trainer | {"shards": None}  # its points are served anew
        plan.parent = {"epoch": str(saved.path.resolve()), "changed": changes}
    return settle(plan)


def _stored_habits(saved: SavedEpoch, fork: bool, notices: list[str]) -> dict[str, Any]:
    """Limits and habits are not in a checkpoint. A fork's limits count from where it starts."""
    try:
        stored = read_config(RunFolder(saved.path.parent).config)
    except UserError as error:
        notices.append(f"{error} Using the default limits.")
        return {}
    habits = {name: stored[name] for name in (*LIMITS, *HABITS) if name in stored}
    for limit, counter in (("epochs", "epoch"), ("frames", "frames")):
        if fork and limit in habits:
            habits[limit] += saved.trainer["counters"][counter]
    return habits


def _seat_players(
    saved: SavedEpoch,
    config: TrainConfig,
    rules: Rules,
    given: dict[str, Any],
    changes: dict[str, str],
) -> Plan:
    left = _carried_over(saved, 0, config, given.get("left"), changes)
    scheme, wanted = saved.trainer["scheme"], given.get("right")
    new_scheme = opponent_scheme(wanted) if wanted is not None else None
    if scheme is None and new_scheme is None:
        return Plan(config, rules, left, _carried_over(saved, 1, config, wanted, changes))

    if scheme and new_scheme and new_scheme.name == scheme["player"]:
        wanted = scheme | new_scheme.options
    plan = Plan(config, rules, left, *seat_opponent(config, left, wanted or scheme))
    if (table := plan.tables()["right"]) != scheme:
        changes["right"] = ",".join(map(as_text, table.values()))
    same_pool = "pool" not in given or config.pool == saved.trainer["guests"]
    if plan.league and saved.trainer["league"] and same_pool and "left" not in changes:
        plan.league.load(saved.trainer["league"])
        plan.guests = saved.trainer["guests"]
    elif plan.league:
        found_league(plan)
        if not same_pool:
            changes["pool"] = ", ".join(guest["player"] for guest in plan.guests)
    return plan


def _carried_over(
    saved: SavedEpoch, side: int, config: TrainConfig, wanted: Any, changes: dict[str, str]
) -> Entrant:
    """The saved player, with the settings that `wanted` gives it; or else the one that it names."""
    name, tree = SIDES[side], saved.players[side]
    file = player_file(saved.path, name)
    usage, code, overrides = Usage(**saved.trainer["usage"][side]), [*config.code], {}
    kind = split_reference(tree["player"])[1] or tree["player"]
    if isinstance(wanted, Player) and wanted.name() == kind:
        code += [wanted, *wanted.code.values()]
        given = wanted.settings.model_dump(exclude_defaults=True)
        overrides = {key: value for key, value in given.items() if key not in wanted.code}
    elif wanted is not None:
        spec = None if isinstance(wanted, Player) else Spec.parse(wanted)
        cls = spec and new_player_class(spec)
        restated = spec and not cls and spec.head == _origin(saved, name)
        if not spec or not (restated or (cls and cls.name() == kind)) or _was_shared(saved, side):
            entrant = new_entrant(config, wanted, name)
            changes[name] = str(entrant.file or identity(entrant.player))
            return entrant
        asked, overrides = spec.split()
        overrides.pop("class", None)
        code += [item for item in (cls, asked.code) if item]
        for key in sorted(asked.model_fields_set & {"frozen", "sample"}):
            if (value := getattr(asked, key)) != getattr(usage, key):
                usage, changes[f"{name}.{key}"] = (
                    usage.model_copy(update={key: value}),
                    as_text(value),
                )

    seed = derive(config.seed, "player", name)
    player = unpack(tree, file, code, overrides, seed=seed, device=config.device)
    for key, value in player.settings.model_dump(mode="json").items():
        if key in tree["settings"] and value != tree["settings"][key] and key not in player.code:
            changes[f"{name}.{key}"] = as_text(value)
    return Entrant(player, player.name(), usage, rules=recorded_rules(tree, file))


def _was_shared(saved: SavedEpoch, side: int) -> bool:
    return side == 1 and saved.trainer["scheme"] is not None


def _origin(saved: SavedEpoch, side: str) -> str | None:
    """What the run's config.toml names as a side's player, if that can be read."""
    try:
        return Spec.parse(read_config(RunFolder(saved.path.parent).config).get(side)).head
    except UserError:
        return None


def _restore_replay(plan: Plan, saved: SavedEpoch, notices: list[str], emptied: bool) -> None:
    for side, learner in plan.learners.items():
        if emptied:
            learner.forget()
        elif plan.entrants[side].rules is None or plan.entrants[side].file:
            continue  # a newcomer to the run
        elif not load_replay(player_file(saved.path, SIDES[side]), learner):
            if plan.config.resume:
                raise UserError(
                    f"'{saved.path}' no longer has its replay, so it cannot be resumed exactly. To "
                    f"go on with an empty one: pongbox train --fork {shlex.quote(str(saved.path))}"
                )
            notices.append(f"{SIDES[side]}: its replay is no longer kept, so it starts empty.")
    if emptied:
        notices.append("The rewards have changed, so any replay and tables start empty.")
