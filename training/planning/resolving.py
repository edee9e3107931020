"""From flags, a file and a parent to a run's spec. Nothing is built or written here."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...players.core.learner import Learner
from ...players.core.player import Player
from ...players.human import Human
from ...players.store.named_code import NamedCode
from ...players.store.player_spec import PlayerSpec, find_player
from ...players.store.saved_files import epoch_folder
from ...players.store.specs import RESERVED_NAMES
from ...pong_env.rules import SIDES, Rules, kind_in
from ...pong_env.variants.saved import agreed_rules
from ...utils.errors import UserError
from ...utils.user_code.files import blaming_user_files
from ..config import DEFAULT_EPOCHS, LIMITS, TrainConfig, scheme_named
from ..run_files.saved_run import newest_whole_epoch
from ..schemes.rivals import check_names, check_rivals, named_rivals
from ..schemes.sampling import LeagueSettings
from .games import arrange_games, games_of
from .inheriting import Inheritance
from .run_spec import RunSpec

Players = dict[str, PlayerSpec]  # by name


@blaming_user_files()
def resolve(given: Mapping[str, Any]) -> RunSpec:
    """Return the run that some settings ask for, or raise a UserError."""
    origin = {key: epoch_folder(given[key]) for key in ("resume", "fork") if given.get(key)}
    config = TrainConfig.parse({**given, **origin}, "train")
    if not origin:
        return _resolved(config, None)
    inheritance = Inheritance(newest_whole_epoch(config.resume or config.fork or Path()), config)
    with inheritance.importing_only_named_code():
        return inheritance.checked(_resolved(inheritance.config(), inheritance))


def _resolved(config: TrainConfig, inheritance: Inheritance | None) -> RunSpec:
    is_one_object = isinstance(config.left, Player) and config.right is config.left
    scheme = scheme_named("self" if is_one_object else config.right)
    kind = scheme.name if scheme else "pair"
    for name in ("pool", "rival"):
        if getattr(config, name) and kind != "league":
            raise UserError(f"--{name} adds players to a league. Add --right league.")

    def find(given: Any, role: str, name: str | None = None) -> PlayerSpec:
        found = inheritance and inheritance.continued(given, name or role)
        code = NamedCode(config.code, to_train=role != "pool")
        return _in_role(found or find_player(given, code, kind_in(config.rules)), role)

    players = {side: find(getattr(config, side), side) for side in SIDES[: 1 if scheme else 2]}
    if kind == "league":
        parents = inheritance.parent.rivals if inheritance else []
        players |= named_rivals(config, players["left"], parents, find)
        check_rivals(players)
    given_names = (one.options.name for name, one in players.items() if name in SIDES)
    check_names([*(dict.fromkeys(SIDES) | players), *filter(None, given_names)])
    keeps_pool = inheritance and inheritance.keeps_pool(kind, players, config.pool)
    pool = [] if keeps_pool else [find(one, "pool") for one in config.pool]

    rules = _saved_rules(players, pool) if config.rules is None else Rules.of(config.rules)
    players = _with_defaults(players, rules.playable(), kind, config)
    pool = [one.under(rules.seen_from(1)) if one.is_new else one for one in pool]
    has_bursts = config.burst or config.burst_growth or config.left_only_from is not None
    if has_bursts and (kind != "pair" or not all(one.learns for one in players.values())):
        raise UserError("Bursts need two different learners, such as --left ac --right ppo.")

    games = arrange_games(config, players)
    filled: dict[str, Any] = {"games": games[0].count, "shards": len(games[0].shards)}
    if len(games) == 1:  # with rivals, each learner has an epoch length of its own
        filled["frames_per_epoch"] = games[0].frames
    if all(getattr(config, limit) is None for limit in LIMITS):
        filled["epochs"] = DEFAULT_EPOCHS
    spec = RunSpec(config.model_copy(update=filled), rules, kind, players, games)
    if not scheme or kind != "league":
        return spec
    league = LeagueSettings.parse(scheme.options, "league")
    if inheritance and keeps_pool:
        return dataclasses.replace(spec, league=league, guests=inheritance.parent.guests)
    guests = [one.as_table() for one in pool]
    return dataclasses.replace(spec, league=league, guests=guests, new_pool=pool)


def _in_role(player: PlayerSpec, role: str) -> PlayerSpec:
    """Refuse what does not suit a player's role, which is a side, "pool" or "rival"."""
    options = player.options
    if isinstance(player.player, Human):
        raise UserError("A human cannot be in a training run. Try `pongbox play`.")
    if options.exploiter and role != "rival":
        raise UserError(f"An exploiter is a league's rival: give it as --rival, not --{role}.")
    if options.weight != 1 and role != "pool":
        raise UserError("weight is for the players in a league's --pool.")
    if options.name in RESERVED_NAMES and options.name != role:
        raise UserError(f"The name {options.name} is taken. Give another name=.")
    return player.with_options(name=None) if options.name == role else player


def _saved_rules(players: Players, pool: list[PlayerSpec]) -> Rules:
    """Return the rules of a run that was given none: those by which its saved players learnt.

    All of them have to agree on the physics, and those that go on learning on the rewards too.
    """
    places = [(one, int(name == "right"), one.learns) for name, one in players.items()]
    places += [(one, 1, False) for one in pool]
    found = [one for place in places for one in _learnt_by(*place)]
    if found and found[0][0].variant:  # a variant's code sees the court as the first has known it
        mirror = {"swap_sides": dict(found[0][0])["swap_sides"]}
        found = [(one.model_copy(update=mirror) if one.variant else one, on) for one, on in found]
    physics = agreed_rules(rules.physics() for rules, _ in found)
    return agreed_rules([rules for rules, learns in found if learns] or [physics])


def _learnt_by(player: PlayerSpec, side: int, learns: bool) -> Iterator[tuple[Rules, bool]]:
    """Yield the rules of a player, and of those that it names, with whether it goes on learning.

    A player that changes sides takes its own paddle and rewards with it.
    """
    if player.trained_in:
        rules, home = player.trained_in
        yield rules.seen_from(int(home != side)), learns
    for name, other in player.others.items():
        yield from _learnt_by(other, side, learns and name == "init")


def _with_defaults(players: Players, rules: Rules, scheme: str, config: TrainConfig) -> Players:
    """Fill in each player's defaults. A saved one keeps its own, unless its game is new to it."""
    filled = {}
    for name, player in players.items():
        own_rules = rules.seen_from(side := int(name == "right"))
        if player.is_new:
            player = player.under(own_rules, _preset_for(name, players, own_rules, scheme, config))
        elif player.learns and not config.resume:
            is_at_home = player.trained_in == (rules, side) and not player.has_new_reward
            player = player if is_at_home else player.under(own_rules)
        filled[name] = player
    return filled


def _preset_for(
    name: str, players: Players, rules: Rules, scheme: str, config: TrainConfig
) -> str | None:
    """Choose a new learner's preset by its game and opponent. One that it is given still holds."""
    player, settings = players[name].player, players[name].settings
    if not isinstance(player, Learner) or "preset" not in settings.reserved():
        return None
    learners = [one.settings for one in players.values() if one.learns]
    if rules.are_about_cooperating:
        preset, suits = "cooperation", settings.suits_presets
    elif scheme != "pair":
        preset, suits = "self-play", settings.suits_presets and rules.are_about_winning
    else:
        suits = settings.suits_a_race(games_of(config, learners), learners)
        preset, suits = "race", suits and "trials" not in player.given
    return preset if suits and players[name].learns and preset in settings.presets else "plain"
