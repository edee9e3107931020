"""A run's checkpoints: one folder per saved epoch, which appears whole or not at all."""

from pathlib import Path
from typing import Any, NamedTuple

from ..players.checkpoint import replay_file, save_player, save_replay
from ..pong_env.rules import SIDES
from ..utils.atomic import atomic
from ..utils.errors import DamagedFile, UserError
from ..utils.run_folder import RunFolder, epoch_number
from ..utils.tensor_file import read_tree, write_tree
from .config import HABITS, LIMITS, ORIGIN, PLACEMENT, PLAYERS
from .plan import Plan

TRAINER_FILE = "trainer.safetensors"


def player_file(epoch: Path, side: str) -> Path:
    return epoch / f"{side}.safetensors"


def save_epoch(run: RunFolder, plan: Plan, state: dict[str, Any], row: dict[str, Any]) -> None:
    """`state` is the trainer's, and `row` has the players' ladder strengths."""
    epoch, config = state["counters"]["epoch"], plan.config
    unsaved = {*LIMITS, *HABITS, *PLACEMENT, *ORIGIN, *PLAYERS, "rules"}
    about = {
        "config": config.model_dump(exclude=unsaved) | {"rules": plan.rules.model_dump()},
        "scheme": plan.tables()["right"] if plan.right is plan.left else None,
        "usage": [
            entrant.usage.model_dump(include={"frozen", "sample"}) for entrant in plan.entrants
        ],
        "guests": plan.guests,
    }
    with atomic(run.epoch(epoch)) as folder:
        folder.mkdir()
        for side, entrant in zip(SIDES, plan.entrants, strict=True):
            strength = row.get(f"{'left' if entrant is plan.left else 'right'}_strength")
            file = player_file(folder, side)
            save_player(file, entrant.player, plan.rules, epoch=epoch, strength=strength)
        for side, learner in plan.learners.items():
            save_replay(player_file(folder, SIDES[side]), learner)
        write_tree(folder / TRAINER_FILE, "trainer", about | state)
    for old in run.epochs()[: -config.keep_replay]:
        for side in SIDES:
            replay_file(player_file(run.epoch(old), side)).unlink(missing_ok=True)


class SavedEpoch(NamedTuple):
    path: Path
    trainer: dict[str, Any]
    players: list[dict[str, Any]]

    @classmethod
    def read(cls, path: Path) -> "SavedEpoch":
        players = [read_tree(player_file(path, side), "player") for side in SIDES]
        trainer = read_tree(path / TRAINER_FILE, "trainer")
        epochs = [trainer.get("counters", {}).get("epoch"), *(p.get("epoch") for p in players)]
        if len(set(epochs)) > 1:
            raise DamagedFile(f"The files in '{path}' are from different epochs.")
        for side in SIDES:
            if (replay := replay_file(player_file(path, side))).exists():
                read_tree(replay, "replay", tensors=False)
        return cls(path, trainer, players)


def newest_whole_epoch(path: Path, notices: list[str]) -> SavedEpoch:
    """The epoch that `path` is or, for a run, its newest that can be read."""
    if path.is_file():
        raise UserError(f"'{path}' is a file. Name a run folder or an epoch folder.")
    if (path / TRAINER_FILE).exists() or (path.is_dir() and epoch_number(path) is not None):
        return SavedEpoch.read(path)
    run, problems = RunFolder.open(path), []
    for epoch in reversed(run.epochs()):
        try:
            saved = SavedEpoch.read(run.epoch(epoch))
        except DamagedFile as error:
            problems.append(error)
            continue
        if problems:
            notices.append(f"{problems[0]} Falling back to epoch {epoch}, the newest whole one.")
        return saved
    raise DamagedFile(f"'{path}' has no whole epoch: {problems[0]}")
