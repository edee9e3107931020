"""Is it still improving? A run's saves, and a league's members, played against each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engine.matches import contestants, round_robin
from ...players.core.policy import Policy
from ...players.store.loading import load_entrant
from ...players.store.named_code import Code, NamedCode
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...training.curves.curves import title_of
from ...training.run_files.checkpoint import Checkpoint
from ...training.run_files.saved_run import SavedRun
from ...training.schemes.pool import Pool
from ...utils.machine.resources import one_thread
from ...utils.statistics.ratings import elo, elo_radii
from ...utils.storage.run_folder import spread
from ..competition.table import Tournament

ANCHORS = ("tracker", "predictor", "planner")  # the first is rated 1000
MOST_EPOCHS, MOST_SAVES, MOST_MEMBERS = 12, 48, 24
POINTS_PER_PAIR, FULL_PAIRS = 200, 200  # more pairs than these share the same number of points


class Rating(NamedTuple):
    epoch: int
    elo: float
    radius: float  # half the width of its 95% interval


@dataclass(frozen=True)
class History:
    table: Tournament  # the saves' results against each other, named by `save_name`
    ratings: dict[str, list[Rating]]  # by learner
    anchors: dict[str, float]


def save_name(run: SavedRun, learner: str, epoch: int | None) -> str:
    # an older save may not say when a snapshot was taken
    return f"{title_of(run, learner)} @ {'?' if epoch is None else epoch}"


def history(run: SavedRun, code: Code) -> History:
    """Put every learner's saves and the anchors on one scale, by playing one round robin."""
    learners = run.learner_names or ["left"]
    epochs = spread(run.folder.epochs(), min(MOST_EPOCHS, MOST_SAVES // len(learners)))
    specs = {
        save_name(run, name, epoch): Spec(str(run.folder.epoch(epoch)), {"name": name})
        for name in learners
        for epoch in epochs
    }
    entrants, rules = contestants([*specs.values(), *ANCHORS], None, 0, code)
    policies = dict(zip([*specs, *ANCHORS], (one.policy() for one in entrants), strict=True))
    is_self_play = run.settings.get("right.player") == "self"
    homes = [None if is_self_play else one.home_side(rules) for one in entrants]
    whole = _played(policies, rules, run, homes)
    # Two saves from one side cannot both stay on it, so their meeting counts toward no rating.
    scores = whole.scores * [[own is None or own != other for other in homes] for own in homes]
    rated = zip(elo(scores, len(specs)), elo_radii(scores, len(specs)), strict=True)
    ratings = dict(zip(whole.names, rated, strict=True))
    return History(
        whole.among(list(specs)),
        {
            name: [Rating(epoch, *ratings[save_name(run, name, epoch)]) for epoch in epochs]
            for name in learners
        },
        {one.label: ratings[one.kind][0] for one in entrants[len(specs) :]},
    )


def league_table(run: SavedRun, code: Code) -> Tournament:
    """Play the league of the run's last save, as in training. Snapshots may be thinned out."""
    saved = Checkpoint.read(run.folder.epoch(run.epochs))
    pool = Pool(rules := saved.rules.with_code(code))
    pool.load(saved.scheme["pool"], lambda learner: NamedCode(code))
    policies = {
        title_of(run, name): load_entrant(
            Spec.at(saved.path).with_options(name=name), code=code
        ).frozen_policy()
        for name in ("left", *saved.rivals)
    }
    guests = zip(pool.keys("guest"), saved.guests, strict=True)
    for number, (key, guest) in enumerate(list(guests)[: MOST_MEMBERS // 2], 1):
        policies[f"guest {number}: {guest.get('name') or Path(guest['player']).stem}"] = (
            pool.policies[key]
        )
    snapshots = sorted(pool.keys("snapshot"), key=lambda key: str(pool.members[key].learner))
    for key in spread(snapshots, max(MOST_MEMBERS - len(policies), 2)):
        member = pool.members[key]
        name = save_name(run, str(member.learner), member.epoch)
        policies[name if name not in policies else f"{name} ({key})"] = pool.policies[key]
    return _played(policies, rules, run, [None] * len(policies))


def _played(
    policies: Mapping[str, Policy], rules: Rules, run: SavedRun, homes: list[int | None]
) -> Tournament:
    """Play a round robin.

    Many players, or slow ones, get fewer points, so that any report takes seconds.
    """
    pairs = len(policies) * (len(policies) - 1) / 2
    points = POINTS_PER_PAIR * min(FULL_PAIRS / pairs, 1) / _slowness(run)
    points = 2 * max(round(points / 2), 4)
    with one_thread():
        wins = round_robin(list(policies.values()), points, rules, homes)
    return Tournament(list(policies), wins.astype(np.int64), points, rules)


def _slowness(run: SavedRun) -> float:
    """Estimate how many times longer a run's learners take for a point than an MLP does."""

    def of(settings: Mapping[str, object]) -> float:
        if settings.get("player") == "zero":
            return 40
        is_slow = settings.get("model", "table") != "mlp" or "table_size" in settings
        return 12 if is_slow else 4 if settings.get("obs") == "pixels" else 1

    return float(np.mean([of(run.table_of(name)) for name in run.learner_names or ["left"]]))
