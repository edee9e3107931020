"""Each host's games: how many, in which shards, and for how long in an epoch."""

import math
from dataclasses import dataclass

from ...engine.parallel.crew import shares
from ...engine.shard import Shard
from ...players.core.learner import Learner
from ...pong_env.rules import Rules
from ...utils.errors import UserError
from ..config import TrainConfig
from ..schemes.scheme import Scheme

# These sizes are for a run in which nobody learns.
UNATTENDED_GAMES, UNATTENDED_FRAMES = 1024, 1_000_000


@dataclass(frozen=True)
class Games:
    host: str
    count: int
    shards: range  # their numbers within the run
    period: int  # serves wait until every learner is due, so each decides in all games at once
    # The host's share of an epoch is in frames or in points, and the other is None.
    frames: int | None
    points: int | None
    is_tight: bool  # whether rounds are cut to the length of a short epoch

    def new_shards(self, seed: int, rules: Rules) -> list[Shard]:
        return [
            Shard(index, share, self.count, seed, rules, self.period)
            for index, share in zip(self.shards, shares(self.count, len(self.shards)), strict=True)
        ]


def arrange_games(config: TrainConfig, scheme: Scheme) -> list[Games]:
    """Give each host its games and its share of an epoch.

    `config` may set the left player's games and shards.
    """
    arranged, hosts = [], len(scheme.hosts)
    for host in scheme.hosts:
        learners = learners_with(scheme, host)
        points = config.episodes_per_epoch and math.ceil(config.episodes_per_epoch / hosts)
        preferred = (learner.frames_per_epoch() for learner in learners)
        frames = config.frames_per_epoch or min(preferred, default=UNATTENDED_FRAMES)

        # A population plays its trials one after another in fewer games, at no cost in frames.
        count = min((learner.settings.games for learner in learners), default=UNATTENDED_GAMES)
        if points and any(learner.settings.update == "epoch" for learner in learners):
            count = min(count, points)
        count, shards = (config.games or count, config.shards) if host == "left" else (count, None)
        per_shard = min((learner.shard_games for learner in learners), default=count)
        shards = shards or min(max(count // per_shard, 2), count, 4096)
        if shards > count:
            raise UserError(f"{shards} shards need at least as many games, not {count}.")

        first, skips = (
            sum(len(games.shards) for games in arranged),
            [one.settings.frameskip for one in learners],
        )
        arranged.append(
            Games(
                host,
                count,
                range(first, first + shards),
                math.lcm(*skips) if skips else 4,
                None if points else math.ceil(frames / hosts),
                points,
                config.tight_epochs,
            )
        )
    return arranged


def learners_with(scheme: Scheme, host: str) -> list[Learner]:
    return [scheme.learners[name] for name in scheme.seated_with(host) if name in scheme.learners]


def bytes_needed(games: Games, scheme: Scheme) -> float:
    views = [policy.view for policy in scheme.all_policies()]
    delay, largest = (
        max(view.handicaps.delay for view in views),
        max(view.layout().nbytes for view in views),
    )
    total = games.count * (400.0 + 32 * delay + 4 * largest)
    for learner in learners_with(scheme, games.host):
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
