"""A run's checkpoints: one folder per saved epoch, which appears whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..players.store.checkpoint import (
    read_player,
    recorded_rules,
    replay_file,
    save_player,
    save_replay,
)
from ..players.store.migrations import lift_trainer
from ..players.store.specs import SpecOptions
from ..pong_env.rules import SIDES, Rules
from ..utils.atomic import atomic
from ..utils.declared import Tree, check_keys, from_tree, saved
from ..utils.errors import DamagedFile, UserError, reading
from ..utils.metrics_log import Row
from ..utils.run_folder import RunFolder, epoch_number
from ..utils.tensor_file import read_tree, write_tree
from .config import EXPERIMENT, TrainConfig
from .opponents import Scheme

TRAINER_FILE = "trainer.safetensors"
_TRAINER_PARTS = (
    "format",
    "config",
    "rules",
    "scheme",
    "players",
    "counters",
    "games_seed",
    "shards",
)
_SCHEME_PARTS = {"pair": (), "self": (), "league": ("settings", "guests", "pool")}


class Counters:
    epoch: int = saved("epoch")
    frames: int = saved("frames")
    points: int = saved("points")
    tick: int = saved("tick")
    decisions: list[int] = saved("decisions")  # by side
    unlearnt: dict[str, int] = saved("unlearnt")  # each player's decisions since it last learnt

    def __init__(self) -> None:
        self.epoch = self.frames = self.points = self.tick = 0
        self.decisions, self.unlearnt = [0, 0], {}


def player_file(epoch: Path, side: str) -> Path:
    return epoch / f"{side}.safetensors"


def save_epoch(
    run: RunFolder, config: TrainConfig, rules: Rules, scheme: Scheme, state: Tree, row: Row
) -> None:
    """`state` is the trainer's, and `row` has the players' ladder strengths."""
    epoch = state["counters"]["epoch"]
    about = {
        "config": {name: getattr(config, name) for name in EXPERIMENT},
        "rules": rules.model_dump(),
        "scheme": scheme.to_tree(),
        "players": {
            name: {"frozen": entrant.options.frozen, "sample": entrant.options.sample}
            for name, entrant in scheme.entrants.items()
        },
    }
    with atomic(run.epoch(epoch)) as folder:
        folder.mkdir()
        for side, name in zip(SIDES, scheme.names, strict=True):
            player, strength = scheme.entrants[name].player, row.get(f"{name}_strength")
            save_player(player_file(folder, side), player, rules, epoch, strength)
        for name, learner in scheme.learners.items():
            save_replay(player_file(folder, name), learner)
        write_tree(folder / TRAINER_FILE, "trainer", about | state)


def drop_replay(epoch: Path) -> None:
    for side in SIDES:
        replay_file(player_file(epoch, side)).unlink(missing_ok=True)


@dataclass(frozen=True)
class SavedEpoch:
    """An epoch that has been read and checked. It holds values only: no path, spec or file name
    in it is ever opened."""

    path: Path
    config: dict[str, Any]  # the EXPERIMENT settings
    rules: Rules
    scheme: Tree
    options: dict[str, SpecOptions]
    counters: Counters
    games_seed: int
    shards: list[Tree]
    players: dict[str, Tree]

    @classmethod
    def read(cls, path: Path) -> "SavedEpoch":
        players = {side: read_player(player_file(path, side)) for side in SIDES}
        for side in SIDES:
            if (replay := replay_file(player_file(path, side))).exists():
                read_tree(replay, "replay")
        with reading(file := path / TRAINER_FILE):
            check_keys(tree := lift_trainer(read_tree(file, "trainer")), _TRAINER_PARTS)
            check_keys(tree["config"], EXPERIMENT)
            check_keys(tree["scheme"], ["kind", *_SCHEME_PARTS[tree["scheme"]["kind"]]])
            check_keys(tree["players"], SIDES if tree["scheme"]["kind"] == "pair" else ["left"])
            for options in tree["players"].values():
                check_keys(options, ["frozen", "sample"])
            counters = from_tree(Counters(), tree["counters"])
            if {counters.epoch} != {player["epoch"] for player in players.values()}:
                raise DamagedFile(f"The files in '{path}' are from different epochs.")
            return cls(
                path,
                tree["config"],
                recorded_rules(tree, file),
                tree["scheme"],
                {name: SpecOptions(**options) for name, options in tree["players"].items()},
                counters,
                tree["games_seed"],
                tree["shards"],
                players,
            )


def newest_whole_epoch(path: Path, notices: list[str]) -> SavedEpoch:
    """The epoch that `path` is or, for a run, its newest that can be read."""
    if path.is_file():
        raise UserError(f"'{path}' is a file. Name a run folder or an epoch folder.")
    if (path / TRAINER_FILE).exists() or (path.is_dir() and epoch_number(path) is not None):
        return SavedEpoch.read(path)
    run, problems = RunFolder.open(path), []
    for epoch in reversed(run.epochs()):
        try:
            whole = SavedEpoch.read(run.epoch(epoch))
        except DamagedFile as error:
            problems.append(error)
            continue
        if problems:
            notices.append(f"{problems[0]} Falling back to epoch {epoch}, the newest whole one.")
        return whole
    raise DamagedFile(f"'{path}' has no whole epoch: {problems[0]}")
