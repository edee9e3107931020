"""A run that is ready to start: every setting filled in and checked, and nothing written yet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from ...players.core.player import Player
from ...players.human import Human
from ...players.store.loading import Entrant, load_entrant
from ...players.store.saved_files import is_epoch
from ...players.store.specs import RESERVED_NAMES, Spec
from ...pong_env.rules import RULES_VERSION, SIDES, Rules
from ...utils.errors import UserError
from ...utils.machine.resources import require_ram
from ...utils.seeds import derive
from ...utils.storage.run_folder import rivals_in
from ..config import CONFIG_FORMAT, DEFAULT_EPOCHS, LIMITS, ORIGIN, PLAYERS, TrainConfig
from ..run_files.saving import SavedEpoch
from ..schemes.league import League
from ..schemes.pool import Pool
from ..schemes.rivals import check_count, check_names, check_rivals, names_for
from ..schemes.sampling import LeagueSettings
from ..schemes.scheme import FixedPair, Scheme, SelfPlay
from .games import Games, arrange_games, bytes_needed, learners_with
from .saved_rules import rules_of_saved_players


@dataclass
class Plan:
    config: TrainConfig
    rules: Rules
    scheme: Scheme
    source: SavedEpoch | None = None  # the epoch from which it goes on
    keeps_games: bool = False  # whether that epoch's points in progress go on too
    parent: dict[str, Any] | None = None  # recorded when the run folder is a new one
    notices: list[str] = field(default_factory=list)
    # the games of each host, with the left player's first
    games: list[Games] = field(default_factory=list)

    def as_toml(self) -> dict[str, Any]:
        about = {"version": version("pongbox"), "format": CONFIG_FORMAT}
        settings = self.config.model_dump(exclude={*ORIGIN, *PLAYERS, "rules", "code", "quiet"})
        tables = self.scheme.tables() | {"rules": self.rules.model_dump(), "parent": self.parent}
        forked = {"fork": self.parent["epoch"]} if self.parent and self.parent["changed"] else {}
        return about | {"rules_version": RULES_VERSION} | forked | settings | tables


def scheme_named(right: Any) -> Spec | None:
    """Return the spec, if it is `self` or `league` rather than a player."""
    if isinstance(right, Player | Entrant) or callable(right):
        return None
    spec = Spec.parse(right)
    if spec.name == "self" and spec.options:
        raise UserError("'self' takes no settings. Give them to the left player.")
    return spec if spec.name in ("self", "league") else None


def _is_self_play(config: TrainConfig) -> bool:
    named = scheme_named(config.right)
    is_one_object = isinstance(config.left, Player) and config.right is config.left
    return is_one_object or (named is not None and named.name == "self")


def new_entrant(config: TrainConfig, given: Any, role: str, number: int = 0) -> Entrant:
    """Load a player for a run.

    `role` is a side, or else "pool" or "rival" with its `number` in that list.
    """
    purpose = {"pool": number, "rival": f"rival {number}"}.get(role, role)
    seed = derive(config.seed, "player", purpose)
    assumed = Rules.of(config.rules), int(role in ("right", "pool"))
    entrant = load_entrant(
        given,
        seed=seed,
        device=config.device,
        code=config.code,
        learn=role != "pool",
        assumed=assumed,
        plays_itself=role == "left" and _is_self_play(config),
    )
    if isinstance(entrant.player, Human):
        raise UserError("A human cannot be in a training run. Try `pongbox play`.")
    if entrant.options.exploiter and role != "rival":
        raise UserError(f"An exploiter is a league's rival: give it as --rival, not --{role}.")
    if entrant.options.name in RESERVED_NAMES and entrant.options.name != role:
        raise UserError(f"The name {entrant.options.name} is taken. Give another name=.")
    if entrant.options.name == role:
        entrant.options = entrant.options.model_copy(update={"name": None})
    if entrant.rules is None:  # a saved player was examined before its first training
        entrant.player.notices += entrant.player.examine_for_training()
    if "weight" in entrant.options.model_fields_set and role != "pool":
        entrant.player.notices.append("weight has no effect outside a league's --pool.")
    return entrant


def named_rivals(config: TrainConfig, left: Entrant) -> list[tuple[str, Entrant]]:
    check_count(len(config.rival))
    rivals = [new_entrant(config, given, "rival", i) for i, given in enumerate(config.rival)]
    wanted = [(rival.options.name, usual_name(rival)) for rival in rivals]
    names = names_for(wanted, [left.options.name or "left"])
    check_names(names)
    return list(zip(names, rivals, strict=True))


def usual_name(rival: Entrant) -> str:
    """Return a rival's default name: its kind, or its name in the league that it comes from."""
    file = rival.file
    was_rival = file and is_epoch(file.parent) and file.stem in rivals_in(file.parent)
    return file.stem if file and was_rival else rival.kind


def new_scheme(
    config: TrainConfig, left: Entrant, right: Any, rivals: Callable[[], dict[str, Entrant]]
) -> Scheme:
    """Make the scheme for a spec or player on the right.

    A league's pool is still to be founded or loaded.
    """
    named = Spec("self") if right is left.player else scheme_named(right)
    if named is None:
        return FixedPair(left, new_entrant(config, right, "right"))
    if named.name != "league":
        return SelfPlay(left)
    settings = LeagueSettings.parse(named.options, "league")
    check_rivals(found := rivals(), left)
    return League(left, found, settings, Pool(Rules.of(config.rules), config.device))


def found_league(config: TrainConfig, league: League, epoch: int = 0) -> None:
    guests = [new_entrant(config, one, "pool", i) for i, one in enumerate(config.pool)]
    for guest in guests:
        guest.check_rules(Rules.of(config.rules))
    league.found(guests, epoch)


def new_plan(config: TrainConfig) -> Plan:
    rules = rules_of_saved_players(config) if config.rules is None else Rules.of(config.rules)
    config = config.model_copy(update={"rules": rules})
    left = new_entrant(config, config.left, "left")
    plan = Plan(
        config,
        rules,
        new_scheme(config, left, config.right, lambda: dict(named_rivals(config, left))),
    )
    if isinstance(plan.scheme, League):
        found_league(config, plan.scheme)
    for name, entrant in plan.scheme.entrants.items():
        if entrant.rules is None:
            continue
        if entrant.rules != rules:
            plan.notices.append(
                f"{name} was trained under other rules ({entrant.rules}) than this run's ({rules})."
            )
        learner = entrant.learner
        if learner and (learner.has_new_reward or not same_rewards(entrant.rules, rules)):
            learner.forget()
            learner.forget_returns()
    return completed(plan)


def _fit_learners(plan: Plan, games: Games) -> None:
    learners = learners_with(plan.scheme, games.host)
    for entrant in plan.scheme.entrants.values():
        if (learner := entrant.learner) and any(learner is one for one in learners):
            others = [one for one in learners if one is not learner]
            learner.plays_itself = plan.scheme.kind == "self"
            is_at_home = entrant.rules == plan.rules and not learner.has_new_reward
            is_at_home = is_at_home or bool(plan.config.resume)
            remarks = [] if is_at_home else learner.fit_to_rules()
            if learner.needs_sign_input and learner._flip == "untold" and not plan.config.resume:
                learner.add_sign_input()
            remarks += learner.fit_to_games(games.count, others, is_new=entrant.rules is None)
            plan.notices += [f"{entrant.label}: {remark}" for remark in remarks]


def same_rewards(first: Rules, second: Rules) -> bool:
    """A variant's code may give rewards, so any change to it counts."""
    return first.variant_settings == second.variant_settings and all(
        first.rewards(side) == second.rewards(side) for side in (0, 1)
    )


def completed(plan: Plan) -> Plan:
    """Fill in the defaults that depend on the players, and refuse what cannot work."""
    config, scheme = plan.config, plan.scheme
    _check_players(plan)
    plan.games = arrange_games(config, scheme)
    left = plan.games[0]
    chosen: dict[str, Any] = {"games": left.count, "shards": len(left.shards)}
    if not scheme.rivals:  # with rivals, each learner has an epoch length of its own
        chosen["frames_per_epoch"] = left.frames
    if all(getattr(config, limit) is None for limit in LIMITS):
        chosen["epochs"] = DEFAULT_EPOCHS
    plan.config = config.model_copy(update=chosen)

    needed = sum(bytes_needed(games, scheme) for games in plan.games)
    require_ram(needed, "This run", "Use fewer --games, or smaller players or epochs.")
    if config.workers > (shards := max(len(games.shards) for games in plan.games)):
        plan.notices.append(
            f"The games form {shards} shards, so only that many workers are used. "
            "A new run can have more, with --shards."
        )
    scheme.assume_rules(plan.rules)
    for games in plan.games:
        _fit_learners(plan, games)
    scheme.label_players()
    for name, entrant in scheme.entrants.items():
        plan.notices += [f"{name}: {notice}" for notice in dict.fromkeys(entrant.player.notices)]
    plan.notices += scheme.notices
    return plan


def _check_players(plan: Plan) -> None:
    config, scheme = plan.config, plan.scheme
    for name in ("pool", "rival"):
        if getattr(config, name) and not isinstance(scheme, League):
            raise UserError(f"--{name} adds players to a league. Add --right league.")
    given = [entrant.options.name for name, entrant in scheme.entrants.items() if name in SIDES]
    check_names([*SIDES, *filter(None, given), *scheme.rivals])
    for policy in scheme.all_policies():
        policy.check_rules(plan.rules)
    for entrant in scheme.entrants.values():
        entrant.check_rules(plan.rules, learns=bool(entrant.learner))
        entrant.player.notices += entrant.policy().remarks_on_rules(plan.rules)
    has_bursts = config.burst or config.burst_growth or config.left_only_from is not None
    if has_bursts and len(learners_with(scheme, "left")) < 2:
        raise UserError("Bursts need two different learners, such as --left ac --right ppo.")
