"""A run that is ready to start: every setting filled in and checked, and nothing written yet."""

import math
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from ..players.core.player import Player
from ..players.human import Human
from ..players.store.loading import Entrant, load_entrant
from ..players.store.specs import Spec
from ..pong_env.rules import RULES_VERSION, Rules
from ..utils.errors import UserError
from ..utils.machine import require_memory
from ..utils.seeds import derive
from .config import CONFIG_FORMAT, DEFAULT_EPOCHS, LIMITS, ORIGIN, PLAYERS, TrainConfig
from .league import League, LeagueSettings
from .opponents import FixedPair, Scheme, SelfPlay
from .saving import SavedEpoch

UNATTENDED_GAMES, UNATTENDED_FRAMES = 1024, 1_000_000  # when nobody learns


@dataclass
class Plan:
    config: TrainConfig
    rules: Rules
    scheme: Scheme
    source: SavedEpoch | None = None  # the epoch from which it goes on
    keeps_games: bool = False  # whether that epoch's points in progress go on too
    parent: dict[str, Any] | None = None  # recorded when the run folder is a new one
    notices: list[str] = field(default_factory=list)

    def as_toml(self) -> dict[str, Any]:
        about = {"version": version("pongbox"), "format": CONFIG_FORMAT}
        settings = self.config.model_dump(exclude={*ORIGIN, *PLAYERS, "rules", "code", "quiet"})
        tables = self.scheme.tables() | {"rules": self.rules.model_dump(), "parent": self.parent}
        forked = {"fork": self.parent["epoch"]} if self.parent and self.parent["changed"] else {}
        return about | {"rules_version": RULES_VERSION} | forked | settings | tables


def scheme_named(right: Any) -> Spec | None:
    """The spec, if it is `self` or `league` rather than a player."""
    if isinstance(right, Player | Entrant):
        return None
    spec = Spec.parse(right)
    if spec.name in ("self", "self_play") and spec.options:
        raise UserError("'self' takes no settings. Give them to the left player.")
    return spec if spec.name in ("self", "self_play", "league") else None


def new_entrant(config: TrainConfig, given: Any, purpose: object) -> Entrant:
    seed = derive(config.seed, "player", purpose)
    entrant = load_entrant(given, seed=seed, device=config.device, code=config.code, learn=True)
    if isinstance(entrant.player, Human):
        raise UserError("A human cannot be in a training run. Try `pongbox play`.")
    if entrant.rules is None:  # a saved player has been through this, or has trained regardless
        entrant.player.notices += entrant.player.examine_for_training()
    if "weight" in entrant.options.model_fields_set and isinstance(purpose, str):
        entrant.player.notices.append("weight has no effect outside a league's --pool.")
    return entrant


def new_scheme(config: TrainConfig, left: Entrant, right: Any) -> Scheme:
    """For a spec or player on the right. A league's pool is still to be founded or loaded."""
    named = Spec("self") if right is left.player else scheme_named(right)
    if named is None:
        return FixedPair(left, new_entrant(config, right, "right"))
    if named.name != "league":
        return SelfPlay(left)
    return League(left, LeagueSettings.parse(named.options, "league"), config.device)


def found_league(config: TrainConfig, league: League) -> None:
    league.found([new_entrant(config, given, index) for index, given in enumerate(config.pool)])


def new_plan(config: TrainConfig) -> Plan:
    rules, left = Rules.of(config.rules), new_entrant(config, config.left, "left")
    plan = Plan(config, rules, new_scheme(config, left, config.right))
    if isinstance(plan.scheme, League):
        found_league(config, plan.scheme)
    for name, entrant in plan.scheme.entrants.items():
        if entrant.rules is None:
            continue
        if entrant.rules != rules:
            plan.notices.append(
                f"{name} was trained under other rules ({entrant.rules}) than this run's ({rules})."
            )
        if entrant.learner and not same_rewards(entrant.rules, rules):
            entrant.learner.forget()
    return completed(plan)


def same_rewards(first: Rules, second: Rules) -> bool:
    return all(first.rewards(side) == second.rewards(side) for side in (0, 1))


def completed(plan: Plan) -> Plan:
    """Fill in the defaults that depend on the players, and refuse what cannot work."""
    config, learners = plan.config, list(plan.scheme.learners.values())
    if config.pool and not isinstance(plan.scheme, League):
        raise UserError("--pool adds players to a league. Add --right league.")
    for policy in plan.scheme.all_policies():
        policy.check_rules(plan.rules)
    turns = config.burst or config.burst_growth or config.left_only_from is not None
    if turns and len(learners) < 2:
        raise UserError("Bursts need two different learners, such as --left ac --right ppo.")

    # A population plays its trials one after another in fewer games, at no cost in frames.
    games = min((learner.settings.games for learner in learners), default=UNATTENDED_GAMES)
    if config.episodes_per_epoch and any(one.settings.update == "epoch" for one in learners):
        games = min(games, config.episodes_per_epoch)
    games = config.games or games
    per_shard = min((learner.shard_games for learner in learners), default=games)
    shards = config.shards or min(max(games // per_shard, 2), games, 4096)
    if shards > games:
        raise UserError(f"{shards} shards need at least as many games, not {games}.")
    chosen: dict[str, Any] = {"games": games, "shards": shards}
    if not config.episodes_per_epoch and not config.frames_per_epoch:
        preferred = (learner.frames_per_epoch() for learner in learners)
        chosen["frames_per_epoch"] = min(preferred, default=UNATTENDED_FRAMES)
    if all(getattr(config, limit) is None for limit in LIMITS):
        chosen["epochs"] = DEFAULT_EPOCHS
    plan.config = config.model_copy(update=chosen)

    require_memory(_memory(plan), "This run", "Use fewer --games, or smaller players or epochs.")
    if config.workers > shards:
        plan.notices.append(
            f"The games form {shards} shards, so only that many workers are used. "
            "A new run can have more, with --shards."
        )
    for name, entrant in plan.scheme.entrants.items():
        plan.notices += [f"{name}: {notice}" for notice in dict.fromkeys(entrant.player.notices)]
    plan.notices += plan.scheme.notices
    return plan


def _memory(plan: Plan) -> float:
    config, games = plan.config, plan.config.games or 0
    delay = max(policy.view.handicaps.delay for policy in plan.scheme.all_policies())
    total = games * (
        400.0 + 32 * delay + sum(2 * e.player.view.layout().nbytes for e in plan.scheme.sides)
    )
    for learner in plan.scheme.learners.values():
        total += learner.memory()
        settings = learner.settings
        if not hasattr(settings, "steps"):
            continue
        decisions = games * (settings.steps + learner.whole_points * 300 / settings.frameskip)
        if settings.update == "epoch":
            frames = config.frames_per_epoch or 300 * (config.episodes_per_epoch or 0)
            decisions = frames / settings.frameskip
        activations = 4 * sum(getattr(settings, "hidden", ())) / (config.shards or 1)
        total += decisions * (3 * learner.view.layout().nbytes + 100 + activations)
    return total


def serve_period(plan: Plan) -> int:
    """Serves wait until every learner is due, so that each decides in all its games at once."""
    skips = [learner.settings.frameskip for learner in plan.scheme.learners.values()]
    return math.lcm(*skips) if skips else 4
