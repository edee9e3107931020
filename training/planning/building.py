"""From a run's spec to its players, built, checked and ready to train. Nothing is written here."""

import pickle

import cloudpickle

from ...players.core.learner import Learner
from ...players.store.checkpoint import Placing, load_replay, pack, replays_of
from ...players.store.loading import Entrant, build_player
from ...players.store.named_code import NamedCode
from ...players.store.player_spec import PlayerSpec
from ...utils.errors import UserError, one_line, reading
from ...utils.machine.devices import check_device
from ...utils.machine.resources import require_ram
from ...utils.notes import note, notes_about
from ...utils.seeds import derive
from ...utils.shell import command_line
from ...utils.storage import tensorboard
from ...utils.user_code.files import blaming_user_files, class_of, file_of
from ..run_files.provenance import edited_files
from ..schemes.league import League
from ..schemes.scheme import FixedPair, Scheme, SelfPlay
from .games import Games
from .run_spec import RunSpec

SCHEMES = {"pair": FixedPair, "self": SelfPlay, "league": League}


@blaming_user_files()
def build(spec: RunSpec) -> Scheme:
    """Build a run's players, and check all that can be checked before they train."""
    config, entrants = spec.config, {}
    check_device(config.device)
    if config.tensorboard:
        tensorboard.check_installed()
    for number, (name, player) in enumerate(spec.players.items()):
        purpose = name if name in ("left", "right") else f"rival {number - 1}"
        with notes_about(name):
            entrants[name] = _built(spec, player, purpose, int(name == "right"))
    scheme = SCHEMES[spec.scheme](spec, entrants)
    if isinstance(scheme, League):
        _fill_pool(scheme)

    needed = sum(_bytes_needed(games, scheme) for games in spec.games)
    require_ram(needed, "This run", "Use fewer --games, or smaller players or epochs.")
    if config.workers > (shards := max(len(games.shards) for games in spec.games)):
        note(
            f"The games form {shards} shards, so only that many workers are used. "
            "A new run can have more, with --shards."
        )
    for policy in scheme.all_policies():
        policy.check_rules(spec.rules)
    for name, entrant in entrants.items():
        with notes_about(name):
            _get_ready(scheme, name, entrant)
    scheme.label_players()
    return scheme


def _built(spec: RunSpec, player: PlayerSpec, purpose: str | int, side: int) -> Entrant:
    config = spec.config
    seed = derive(config.seed, "player", purpose)
    placing = Placing(seed, config.device, (spec.rules, side), is_exact=bool(config.resume))
    entrant = build_player(player, placing)
    if not player.save:  # a saved player was examined before its first training
        entrant.player.examine_for_training()
    entrant.check_rules(spec.rules, learns=player.learns and isinstance(purpose, str))
    return entrant


def _fill_pool(league: League) -> None:
    spec, left = league.spec, league.entrants["left"].player
    epoch = spec.parent.counters.epoch if spec.parent else 0
    if spec.parent and spec.new_pool is None:
        classes = [thing for thing in left.code.values() if isinstance(thing, type)]
        with reading(spec.parent.path):
            league.load(spec.parent.scheme, NamedCode([left, *classes, *spec.config.code]), epoch)
        return
    guests = []
    for number, guest in enumerate(spec.new_pool or ()):
        with notes_about(f"pool, {guest.kind}"):
            if guest.is_new and isinstance(guest.player, Learner):
                note(
                    "it is untrained, and stays so: a pool's players are frozen. Name a saved "
                    "run for a trained one, or give it as --rival."
                )
            guests.append(_built(spec, guest, number, 1))
    league.found(guests, epoch)


def _get_ready(scheme: Scheme, name: str, entrant: Entrant) -> None:
    spec, side = scheme.spec, scheme.side_of(name)
    if entrant.rules and entrant.rules != spec.rules and not entrant.spec.is_parents:
        note(f"it was trained under other rules ({entrant.rules}) than this run's ({spec.rules}).")
    if learner := entrant.learner:
        _keep_what_still_holds(spec, entrant.spec, learner, side)
    entrant.player.assume_rules(spec.rules, side)
    if learner:
        learner.plays_itself = spec.scheme == "self"
        if learner.needs_sign_input and learner._flip == "untold" and not spec.config.resume:
            learner.add_sign_input()
        learner.check_can_learn(next(one for one in spec.games if name in one.players).count)
    entrant.policy().note_unknown_rules(spec.rules)
    pack(entrant.player)  # a player that cannot be saved says so now
    if spec.config.workers != 1 or spec.config.ray:
        _check_travels(entrant)


def _keep_what_still_holds(spec: RunSpec, player: PlayerSpec, learner: Learner, side: int) -> None:
    """Give a trained learner its replay back, unless its rewards or its variant are new to it."""
    if not player.trained_in:
        return
    then, now = player.trained_in[0].seen_from(player.trained_in[1]), spec.rules.seen_from(side)
    is_fork = not spec.config.resume
    if (
        player.has_new_reward
        or any(then.rewards(one) != now.rewards(one) for one in (0, 1))
        or (is_fork and edited_files(player, [learner.own_reward]))
    ):
        note("its rewards have changed, so any replay or episodic memory starts empty.")
        learner.forget()
        learner.forget_returns()
    elif then.variant_settings != now.variant_settings or (is_fork and edited_files(player, [now])):
        if list(replays_of(learner)):
            note("the variant has changed, so its replay starts empty.")
        learner.forget()
    elif (
        player.save
        and not player.options.weights_only
        and not load_replay(player.save.file, learner)
    ):
        if not is_fork:
            epoch = player.save.file.parent
            raise UserError(
                f"'{epoch}' no longer has its replay, so it cannot be resumed exactly. To go on "
                f"with an empty one: pongbox train --fork {command_line(epoch)}"
            )
        note("its replay is no longer kept, so it starts empty.")


def _check_travels(entrant: Entrant) -> None:
    try:
        pickle.loads(cloudpickle.dumps(entrant.policy()))
    except Exception as error:
        classes = map(class_of, (entrant.player, *entrant.player.code.values()))
        named = ", ".join(f"{cls.__name__} in '{file_of(cls)}'" for cls in classes if file_of(cls))
        raise UserError(
            f"{named or entrant.label} cannot be sent to a worker: {one_line(error)}. "
            "Use --workers 1."
        ) from error


def _bytes_needed(games: Games, scheme: Scheme) -> float:
    views = [policy.view for policy in scheme.all_policies()]
    delay, largest = (
        max(view.handicaps.delay for view in views),
        max(view.layout().nbytes for view in views),
    )
    total = games.count * (400.0 + 32 * delay + 4 * largest)
    for learner in filter(None, map(scheme.learners.get, games.players)):
        total += learner.bytes_needed()
        settings = learner.settings
        if (steps := settings.rollout_steps) is None:
            continue
        decisions = games.count * (steps + learner.whole_points * 300 / settings.frameskip)
        if settings.update == "epoch":
            decisions = (games.frames or 300 * (games.points or 0)) / settings.frameskip
        activations = 4 * sum(getattr(settings, "hidden", ())) / len(games.shards)
        total += decisions * (3 * learner.view.layout().nbytes + 100 + activations)
    return total
