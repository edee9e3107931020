"""Each host's games: how many, in which shards, and for how long in an epoch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from ...engine.parallel.worker_pool import shares
from ...engine.shard import Shard
from ...players.core.learner import Learner
from ...players.core.settings import LearningSettings
from ...players.store.player_spec import PlayerSpec
from ...pong_env.rules import Rules
from ...utils.errors import UserError
from ..config import TrainConfig

# These sizes are for a run in which nobody learns.
UNATTENDED_GAMES, UNATTENDED_FRAMES = 1024, 1_000_000
EPOCHS_IN_BUDGET = 40


@dataclass(frozen=True)
class Games:
    players: tuple[str, ...]  # those that may learn from them, of which the first is their host
    count: int
    shards: range  # their numbers within the run
    period: int  # serves wait until every learner is due, so each decides in all games at once
    # The host's share of an epoch is in frames or in points, and the other is None.
    frames: int | None
    points: int | None
    is_tight: bool  # whether rounds are cut to the length of a short epoch

    @property
    def host(self) -> str:
        return self.players[0]

    def new_shards(self, seed: int, rules: Rules) -> list[Shard]:
        return [
            Shard(index, share, self.count, seed, rules, self.period)
            for index, share in zip(self.shards, shares(self.count, len(self.shards)), strict=True)
        ]


def games_of(config: TrainConfig, learners: Sequence[LearningSettings]) -> int:
    """Return how many games some learners share: as given, or the fewest that one prefers.

    A population plays its trials one after another in fewer games, at no cost in frames.
    """
    count = min((one.games for one in learners), default=UNATTENDED_GAMES)
    if config.episodes_per_epoch and any(one.update == "epoch" for one in learners):
        count = min(count, config.episodes_per_epoch)
    return config.games or count


def epoch_within(usual: int, frames: float | None = None, seconds: float | None = None) -> int:
    """Return the frames of an epoch that lets a run stop close to its budget.

    A run stops at the end of an epoch, so a budget is cut into many of them. In a budget of
    seconds, the `usual` epoch counts as one second, which few of them take.
    """
    budget = min(1e18 if frames is None else frames, usual * (seconds or 1e9))
    return max(min(usual, int(budget // EPOCHS_IN_BUDGET)), 1)


def arrange_games(config: TrainConfig, players: Mapping[str, PlayerSpec]) -> list[Games]:
    """Give each host its games and its share of an epoch.

    `config` may set the left player's games and shards.
    """
    tables = [tuple(players)] if "right" in players else [(name,) for name in players]
    points = config.episodes_per_epoch and math.ceil(config.episodes_per_epoch / len(tables))
    config, arranged = config.model_copy(update={"episodes_per_epoch": points}), []
    for names in tables:
        learning = [players[name] for name in names if players[name].learns]
        learners = [(cast(Learner, one.player), one.settings) for one in learning]
        preferred = (learner.frames_per_epoch(settings) for learner, settings in learners)
        frames = config.frames_per_epoch or min(preferred, default=UNATTENDED_FRAMES)
        count = games_of(config, [settings for _, settings in learners])
        per_shard = min((learner.shard_games for learner, _ in learners), default=count)
        shards = config.shards or min(max(count // per_shard, 2), count, 4096)
        if shards > count:
            raise UserError(f"{shards} shards need at least as many games, not {count}.")
        first = sum(len(games.shards) for games in arranged)
        period = math.lcm(*(settings.frameskip for _, settings in learners)) if learners else 4
        share = None if points else math.ceil(frames / len(tables))
        numbers = range(first, first + shards)
        arranged.append(Games(names, count, numbers, period, share, points, config.tight_epochs))
        config = config.model_copy(update={"games": None, "shards": None})
    return arranged
