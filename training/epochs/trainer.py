"""Epochs: each host plays its games in turn, and then the scheme takes stock."""

import copy

from ...engine.parallel.worker_pool import WorkerPool
from ...engine.shard import Shard
from ...utils.errors import Diverged, reading
from ...utils.notes import note
from ...utils.seeds import derive
from ...utils.storage.metrics_log import Row
from ...utils.storage.saved_parts import Tree, to_tree
from ..planning.run_spec import RunSpec
from ..run_files.checkpoint import Counters
from ..schemes.scheme import Scheme
from .divergence import finite_weights, has_diverged
from .epoch_row import column_for, epoch_row
from .rounds import Played, Rounds
from .schedules import learning_sides


def games_seed(spec: RunSpec) -> int:
    """Return the seed of the games.

    A fork that serves anew does not repeat its parent's first serves.
    """
    if not (parent := spec.parent):
        return spec.config.seed
    return parent.games_seed if spec.keeps_games else spec.config.seed + parent.counters.frames


def make_shards(spec: RunSpec) -> list[list[Shard]]:
    """Make the shards of each learner that has games of its own."""
    seed, made = games_seed(spec), []
    for games in spec.games:
        own_seed = seed if games.host == "left" else derive(seed, "rival", games.host)
        made.append(shards := games.new_shards(own_seed, spec.rules))
        if spec.parent and spec.keeps_games:
            with reading(spec.parent.path):
                for shard, tree in zip(shards, spec.parent.shards[games.host], strict=True):
                    shard.from_tree(tree)
    return made


class Trainer:
    def __init__(self, scheme: Scheme, workers: WorkerPool) -> None:
        self.scheme, self.workers, spec = scheme, workers, scheme.spec
        self.counters = copy.deepcopy(spec.parent.counters) if spec.parent else Counters()
        self.counters.go_on_with(spec.players, [one.host for one in spec.games], spec.keeps_games)
        self.rounds = {
            games.host: Rounds(games, self.scheme, workers, self.counters) for games in spec.games
        }
        self._weights = {name: finite_weights(one) for name, one in self.scheme.learners.items()}
        self._renamed: set[tuple[str, str]] = set()

    def to_tree(self) -> Tree:
        return {
            "counters": to_tree(self.counters),
            "games_seed": games_seed(self.scheme.spec),
            "shards": {host: one.on_shards(Shard.to_tree) for host, one in self.rounds.items()},
        }

    def play_epoch(self) -> Row:
        """Play an epoch, and return its row of metrics."""
        config, counters = self.scheme.spec.config, self.counters
        are_learning = learning_sides(
            counters.epoch, config.burst, config.burst_growth, config.left_only_from
        )
        resting = {
            name
            for name, is_learning in zip(self.scheme.names, are_learning, strict=True)
            if not is_learning
        }
        played = {host: rounds.play_share(resting) for host, rounds in self.rounds.items()}
        for share in played.values():
            self._note_renamed_metrics(share)
        learning = [name for name in self.scheme.learners if name not in resting]
        self._end_epoch(learning)
        return epoch_row(self.scheme, counters, played, learning)

    def _note_renamed_metrics(self, played: Played) -> None:
        for name, updates in played.metrics.items():
            for metric in dict.fromkeys(metric for update in updates for metric in update):
                if column_for(metric) != metric and (name, metric) not in self._renamed:
                    self._renamed.add((name, metric))
                    note(f"the learner's {metric} is logged as {name}_{column_for(metric)}.")

    def _end_epoch(self, learning: list[str]) -> None:
        self.counters.epoch += 1
        for name in learning:
            learner = self.scheme.learners[name]
            if has_diverged(learner, self._weights[name]):
                raise Diverged(f"The {name} player's weights became NaN or infinite")
            learner.epochs += 1
        restarted = self.scheme.end_epoch(
            self.counters.epoch,
            lambda: {key for keys in self.workers.on_shards(Shard.owners, 1) for key in keys},
        )
        for host in restarted:
            self.rounds[host].start_afresh()
