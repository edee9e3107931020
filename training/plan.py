"""A run that is ready to start: every setting settled and checked, and nothing written yet."""

import math
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..players.base import Learner, Player
from ..players.human import Human
from ..players.loading import Entrant, enter
from ..players.specs import Spec
from ..pong_env.rules import RULES_VERSION, SIDES, Rules
from ..utils.errors import UserError
from ..utils.machine import require_memory
from ..utils.seeds import derive
from .config import CONFIG_FORMAT, DEFAULT_EPOCHS, LIMITS, ORIGIN, PLAYERS, TrainConfig
from .league import League, LeagueSettings

UNATTENDED_GAMES, UNATTENDED_FRAMES = 1024, 1_000_000  # when nobody learns


@dataclass
class Plan:
    config: TrainConfig
    rules: Rules
    left: Entrant
    right: Entrant  # `left` itself in self-play and in a league
    league: League | None = None
    guests: list[dict[str, Any]] = field(default_factory=list)  # the pool's specs, as tables
    # When going on from a saved epoch:
    source: Path | None = None
    state: dict[str, Any] | None = None
    parent: dict[str, Any] | None = None  # recorded when the run folder is a new one
    notices: list[str] = field(default_factory=list)

    @property
    def entrants(self) -> tuple[Entrant, Entrant]:
        return self.left, self.right

    @property
    def learners(self) -> dict[int, Learner]:
        """Who learns, by side. In self-play and in a league that is left alone."""
        sides = enumerate(self.entrants[: 1 if self.right is self.left else 2])
        return {side: entrant.learner for side, entrant in sides if entrant.learner}

    @property
    def labels(self) -> tuple[str, str]:
        own = "league" if self.league else "self"
        return self.left.label, own if self.right is self.left else self.right.label

    def tables(self) -> dict[str, Any]:
        """The players as config.toml gives them."""
        if self.right is not self.left:
            right = self.right.as_table()
        else:
            right = {"player": self.labels[1]} | (dict(self.league.settings) if self.league else {})
        return {"left": self.left.as_table(), "right": right, "pool": self.guests}

    def as_toml(self) -> dict[str, Any]:
        about = {"version": version("pongbox"), "format": CONFIG_FORMAT}
        settings = self.config.model_dump(exclude={*ORIGIN, *PLAYERS, "rules", "code", "quiet"})
        tables = self.tables() | {"rules": self.rules.model_dump(), "parent": self.parent}
        forked = {"fork": self.parent["epoch"]} if self.parent and self.parent["changed"] else {}
        return about | {"rules_version": RULES_VERSION} | forked | settings | tables


def opponent_scheme(right: Any) -> Spec | None:
    """The spec, if it is `self` or `league` rather than a player."""
    if isinstance(right, Player | Entrant):
        return None
    spec = Spec.parse(right)
    if spec.name in ("self", "self_play") and spec.options:
        raise UserError("'self' takes no settings. Give them to the left player.")
    return spec if spec.name in ("self", "self_play", "league") else None


def new_entrant(config: TrainConfig, given: Any, purpose: object) -> Entrant:
    seed = derive(config.seed, "player", purpose)
    entrant = enter(given, seed=seed, device=config.device, code=config.code, learn=True)
    if isinstance(entrant.player, Human):
        raise UserError("A human cannot be in a training run. Try `pongbox play`.")
    return entrant


def seat_opponent(config: TrainConfig, left: Entrant, right: Any) -> tuple[Entrant, League | None]:
    """The right side for a spec or player. A league's pool is still to be founded or loaded."""
    scheme = Spec("self") if right is left.player else opponent_scheme(right)
    if scheme is None:
        return new_entrant(config, right, "right"), None
    if scheme.name != "league":
        return left, None
    if not isinstance(left.player, Learner):
        raise UserError(f"A league is made of a learner's snapshots, and {left.label} is not one.")
    settings = LeagueSettings.parse(scheme.options, "league")
    return left, League(settings, left.player, config.code, config.device)


def found_league(plan: Plan) -> None:
    config = plan.config
    if plan.league:
        guests = [new_entrant(config, given, index) for index, given in enumerate(config.pool)]
        plan.league.found(guests)
        plan.guests = [guest.as_table() for guest in guests]


def new_plan(config: TrainConfig) -> Plan:
    rules, left = Rules.of(config.rules), new_entrant(config, config.left, "left")
    plan = Plan(config, rules, left, *seat_opponent(config, left, config.right))
    found_league(plan)
    for side, entrant in zip(SIDES, plan.entrants, strict=True):
        if entrant.rules is None or (side == "right" and entrant is left):
            continue
        if entrant.rules != rules:
            plan.notices.append(
                f"{side} was trained under other rules ({entrant.rules}) than this run's ({rules})."
            )
        if entrant.learner and not same_rewards(entrant.rules, rules):
            entrant.learner.forget()
    return settle(plan)


def same_rewards(first: Rules, second: Rules) -> bool:
    return all(first.rewards(side) == second.rewards(side) for side in (0, 1))


def settle(plan: Plan) -> Plan:
    """Fill in the defaults that depend on the players, and refuse what cannot work."""
    config, learners = plan.config, list(plan.learners.values())
    if config.pool and not plan.league:
        raise UserError("--pool adds players to a league. Add --right league.")
    turns = config.burst or config.burst_growth or config.left_only_from is not None
    if turns and len(learners) < 2:
        raise UserError("Bursts need two different learners, such as --left ac --right ppo.")

    games = max((learner.settings.games for learner in learners), default=UNATTENDED_GAMES)
    if config.episodes_per_epoch and any(one.settings.update == "epoch" for one in learners):
        games = min(games, config.episodes_per_epoch)
    games = config.games or games
    per_shard = max((learner.shard_games for learner in learners), default=games)
    shards = config.shards or min(max(games // per_shard, 2), games, 4096)
    if shards > games:
        raise UserError(f"{shards} shards need at least as many games, not {games}.")
    settled: dict[str, Any] = {"games": games, "shards": shards}
    if not config.episodes_per_epoch and not config.frames_per_epoch:
        preferred = (learner.frames_per_epoch() for learner in learners)
        settled["frames_per_epoch"] = min(preferred, default=UNATTENDED_FRAMES)
    if all(getattr(config, limit) is None for limit in LIMITS):
        settled["epochs"] = DEFAULT_EPOCHS
    plan.config = config.model_copy(update=settled)

    require_memory(_memory(plan), "This run", "Use fewer --games, or smaller players or epochs.")
    if config.workers > shards:
        plan.notices.append(
            f"The games form {shards} shards, so only that many workers are used. "
            "A new run can have more, with --shards."
        )
    for side, learner in plan.learners.items():
        plan.notices += [f"{SIDES[side]}: {notice}" for notice in learner.notices]
    return plan


def _memory(plan: Plan) -> float:
    config, games = plan.config, plan.config.games or 0
    total = games * (400.0 + sum(2 * e.player.view.layout().nbytes for e in plan.entrants))
    for learner in plan.learners.values():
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
    skips = [learner.settings.frameskip for learner in plan.learners.values()]
    return math.lcm(*skips) if skips else 4
