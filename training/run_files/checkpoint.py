"""A saved epoch, read whole and checked, and lifted from any older format."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...players.store.checkpoint import (
    read_player,
    recorded_rules,
    replay_file,
)
from ...players.store.migrations import completed_settings, lift_trainer
from ...players.store.specs import SpecOptions
from ...pong_env.rules import SIDES, Rules
from ...utils.errors import DamagedFile, reading
from ...utils.storage.run_folder import player_file, rivals_in
from ...utils.storage.saved_parts import Tree, check_keys, from_tree, saved, to_tree
from ...utils.storage.tensor_file import read_tree
from ..config import EXPERIMENT, TrainConfig
from ..schemes.sampling import LeagueSettings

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
OPTIONS = {"frozen", "sample", "name", "exploiter"}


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
        self.variant_paid = False  # whether a variant has added to any point's rewards
        self.unlearnt: dict[str, int] = {}  # each player's decisions since it last learnt
        self.games: dict[str, GameCounters] = {}  # by host

    def go_on_with(
        self, players: Collection[str], hosts: Collection[str], keeps_games: bool
    ) -> None:
        """Go on counting for these players, who may not be those of the save."""
        self.unlearnt = {name: self.unlearnt.get(name, 0) for name in players}
        self.games = {host: self.games.get(host) or GameCounters() for host in hosts}
        self.variant_paid &= keeps_games
        for games in () if keeps_games else self.games.values():
            games.tick = games.frames_owed = 0

    def to_tree(self) -> Tree:
        totals = {"epoch": self.epoch, "frames": self.frames, "points": self.points}
        paid = {"variant_paid": True} if self.variant_paid else {}
        games = {host: to_tree(one) for host, one in self.games.items()}
        return totals | {"unlearnt": self.unlearnt, "games": games} | paid

    def from_tree(self, tree: Tree) -> None:
        self.variant_paid = tree.get("variant_paid") is True
        check_keys(tree, self.to_tree())
        totals = [tree["epoch"], tree["frames"], tree["points"]]
        self.epoch, self.frames, self.points = from_tree([0, 0, 0], totals, name="a counter")
        self.unlearnt = {name: int(count) for name, count in tree["unlearnt"].items()}
        self.games = {host: from_tree(GameCounters(), one) for host, one in tree["games"].items()}


@dataclass(frozen=True)
class Checkpoint:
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
    league: dict[str, Any]  # its settings, if it is one

    @property
    def kind(self) -> str:
        """The scheme's name: pair, self or league."""
        return self.scheme["kind"]

    @property
    def guests(self) -> list[dict[str, Any]]:
        return self.scheme.get("guests", [])

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.options if name not in SIDES]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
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
                check_keys(options, OPTIONS if tree["format"] < 3 else (), SpecOptions.model_fields)
            counters = from_tree(Counters(), tree["counters"])
            if {counters.epoch} != {player["epoch"] for player in players.values()}:
                raise DamagedFile(f"The files in '{path}' are from different epochs.")
            league = tree["scheme"].get("settings", {})
            if kind == "league":
                league = completed_settings(LeagueSettings, league, tree["format"], file)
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
                league,
            )
