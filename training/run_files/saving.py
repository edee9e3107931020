"""Writing a saved epoch: one folder, which appears whole or not at all."""

from pathlib import Path

from ...engine.matches import LADDER_COLUMNS
from ...players.store.checkpoint import (
    replay_file,
    save_player,
    save_replay,
)
from ...pong_env.rules import SIDES
from ...utils.files.atomic import atomic
from ...utils.storage.metrics_log import Row
from ...utils.storage.run_folder import RunFolder, player_file, rivals_in
from ...utils.storage.saved_parts import Tree
from ...utils.storage.tensor_file import write_tree
from ..config import EXPERIMENT
from ..schemes.scheme import Scheme
from .checkpoint import OPTIONS, TRAINER_FILE


def save_epoch(run: RunFolder, scheme: Scheme, state: Tree, row: Row) -> None:
    """Write an epoch's folder.

    `state` is the trainer's, and `row` has the players' ladder strengths.
    """
    epoch, config, rules = state["counters"]["epoch"], scheme.spec.config, scheme.spec.rules
    about = {
        "config": {name: getattr(config, name) for name in EXPERIMENT},
        "rules": rules.model_dump(),
        "scheme": scheme.to_tree(),
        "players": [
            [name, entrant.options.model_dump(include={*OPTIONS, "label"})]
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
