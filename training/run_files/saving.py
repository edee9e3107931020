"""A run's checkpoints: one folder per saved epoch, which appears whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...engine.matches import LADDER_COLUMNS
from ...players.store.checkpoint import (
    read_player,
    recorded_rules,
    replay_file,
    save_player,
    save_replay,
)
from ...players.store.migrations import completed_settings, lift_trainer
from ...players.store.specs import SpecOptions
from ...pong_env.rules import SIDES, Rules
from ...utils.errors import DamagedFile, UserError, reading
from ...utils.files.atomic import atomic
from ...utils.storage.metrics_log import Row
from ...utils.storage.run_folder import RunFolder, epoch_number, player_file, rivals_in
from ...utils.storage.saved_parts import Tree, check_keys, from_tree, saved, to_tree
from ...utils.storage.tensor_file import read_tree, write_tree
from ..config import EXPERIMENT, TrainConfig
from ..schemes.scheme import Scheme

TRAINER_FILE = "trainer.safetensors"
_TRAINER_PARTS = (
    "format",
    "config",
    "rules",
    "scheme",
    "players",
    "counters",
    "games_seed",
    "origins",
    "shards",
)
_SCHEME_PARTS = {"pair": (), "self": (), "league": ("settings", "guests", "restarts", "pool")}
_OPTIONS = {"frozen", "sample", "name", "exploiter"}


class GameCounters:
    """The counters of one host's games."""

    frames: int = saved("frames")
    points: int = saved("points")
    tick: int = saved("tick")
    decisions: list[int] = saved("decisions")  # by side
    # the frames by which the host is behind its share of the epochs so far
    frames_owed: int = saved("frames_owed")

    def __init__(self) -> None:
        self.frames = self.points = self.tick = self.frames_owed = 0
        self.decisions = [0, 0]


class Counters:
    def __init__(self) -> None:
        self.epoch = self.frames = self.points = 0
        self.unlearnt: dict[str, int] = {}  # each player's decisions since it last learnt
        self.games: dict[str, GameCounters] = {}  # by host

    def seat(self, scheme: Scheme, keeps_games: bool) -> None:
        """Go on counting for these players, who may not be those of the save."""
        self.unlearnt = {name: self.unlearnt.get(name, 0) for name in scheme.entrants}
        self.games = {host: self.games.get(host) or GameCounters() for host in scheme.hosts}
        for games in () if keeps_games else self.games.values():
            games.tick = games.frames_owed = 0

    def to_tree(self) -> Tree:
        totals = {"epoch": self.epoch, "frames": self.frames, "points": self.points}
        games = {host: to_tree(one) for host, one in self.games.items()}
        return totals | {"unlearnt": self.unlearnt, "games": games}

    def from_tree(self, tree: Tree) -> None:
        check_keys(tree, self.to_tree())
        totals = [tree["epoch"], tree["frames"], tree["points"]]
        self.epoch, self.frames, self.points = from_tree([0, 0, 0], totals, name="a counter")
        self.unlearnt = {name: int(count) for name, count in tree["unlearnt"].items()}
        self.games = {host: from_tree(GameCounters(), one) for host, one in tree["games"].items()}


def save_epoch(
    run: RunFolder, config: TrainConfig, rules: Rules, scheme: Scheme, state: Tree, row: Row
) -> None:
    """Write an epoch's folder.

    `state` is the trainer's, and `row` has the players' ladder strengths.
    """
    epoch = state["counters"]["epoch"]
    about = {
        "config": {name: getattr(config, name) for name in EXPERIMENT},
        "rules": rules.model_dump(),
        "scheme": scheme.to_tree(),
        "players": [
            [name, entrant.options.model_dump(include={*_OPTIONS, "label"})]
            for name, entrant in scheme.entrants.items()
        ],
    }
    with atomic(run.epoch(epoch)) as folder:
        folder.mkdir()
        for stem, name in zip(
            (*SIDES, *scheme.rivals), (*scheme.names, *scheme.rivals), strict=True
        ):
            entrant, file = scheme.entrants[name], player_file(folder, stem)
            given = name if name in scheme.rivals else entrant.options.name
            ladder = {key: row.get(f"{name}_{key}") for key in LADDER_COLUMNS}
            ladder = {key: rate for key, rate in ladder.items() if rate is not None}
            save_player(file, entrant.player, rules, epoch, ladder, given, entrant.options.label)
        for name, learner in scheme.learners.items():
            save_replay(player_file(folder, name), learner)
        write_tree(folder / TRAINER_FILE, "trainer", about | state)


def drop_replay(epoch: Path) -> None:
    for name in (*SIDES, *rivals_in(epoch)):
        replay_file(player_file(epoch, name)).unlink(missing_ok=True)


@dataclass(frozen=True)
class SavedEpoch:
    """An epoch that has been read and checked.

    It holds values only: no path, spec or file name in it is ever opened.
    """

    path: Path
    config: dict[str, Any]  # the EXPERIMENT settings
    rules: Rules
    scheme: Tree
    options: dict[str, SpecOptions]
    counters: Counters
    games_seed: int
    shards: dict[str, list[Tree]]  # by host
    players: dict[str, Tree]
    origins: dict[str, str] | None  # how config.toml named each player; None before format 3
    format: int

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.options if name not in SIDES]

    @classmethod
    def read(cls, path: Path) -> "SavedEpoch":
        players = {
            name: read_player(player_file(path, name)) for name in (*SIDES, *rivals_in(path))
        }
        for name in players:
            if (replay := replay_file(player_file(path, name))).exists():
                read_tree(replay, "replay")
        with reading(file := path / TRAINER_FILE):
            check_keys(tree := lift_trainer(read_tree(file, "trainer")), _TRAINER_PARTS)
            config = completed_settings(
                TrainConfig, tree["config"], tree["format"], file, EXPERIMENT
            )
            check_keys(tree["scheme"], ["kind", *_SCHEME_PARTS[tree["scheme"]["kind"]]])
            entrants, kind = dict(tree["players"]), tree["scheme"]["kind"]
            rivals = entrants.keys() - set(SIDES) if kind == "league" else set()
            if missing := sorted(rivals - players.keys()):
                raise DamagedFile(f"'{path}' lacks the file of its rival {missing[0]}.")
            check_keys(entrants, SIDES if kind == "pair" else ["left", *rivals])
            check_keys(tree["shards"], ["left", *rivals])
            for options in entrants.values():
                check_keys(
                    options, _OPTIONS if tree["format"] < 3 else (), SpecOptions.model_fields
                )
            counters = from_tree(Counters(), tree["counters"])
            if {counters.epoch} != {player["epoch"] for player in players.values()}:
                raise DamagedFile(f"The files in '{path}' are from different epochs.")
            return cls(
                path,
                config,
                recorded_rules(tree, file),
                tree["scheme"],
                {name: SpecOptions(**options) for name, options in entrants.items()},
                counters,
                tree["games_seed"],
                tree["shards"],
                players,
                tree["origins"],
                tree["format"],
            )


def newest_whole_epoch(path: Path, notices: list[str]) -> SavedEpoch:
    """Return the epoch that `path` is or, for a run, its newest that can be read."""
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
