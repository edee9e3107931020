"""The one reader of a run's folder: its spec, metrics, saved epochs and players' headers."""

import contextlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...pong_env.rules import Rules
from ...pong_env.variants.saved import saved_rules
from ...utils.aids import Aids, aids_in_settings
from ...utils.errors import DamagedFile, UserError
from ...utils.notes import note
from ...utils.settings import flattened
from ...utils.storage.metrics_log import Row, read_metrics
from ...utils.storage.run_folder import RunFolder, epoch_number
from ...utils.storage.saved_players import SavedPlayer, saved_players_in, study_scores
from ..config import players_in, read_config
from .checkpoint import TRAINER_FILE, Checkpoint


@dataclass
class SavedRun:
    path: Path  # its folder
    last_epoch: int | None = field(default=None, repr=False)  # later rows of metrics are left out

    def __post_init__(self) -> None:
        self.path = Path(self.path)
        self.folder = RunFolder(self.path)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """Its config.toml, with any settings that are newer than it. Empty if it is unreadable."""
        with contextlib.suppress(UserError):
            return read_config(self.folder.config)
        return {}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its spec, with keys such as `left.lr`. A rival's begin with its name."""
        return flattened(
            {k: v for k, v in self.spec.items() if k != "rival"} | players_in(self.spec)
        )

    def table_of(self, name: str) -> dict[str, Any]:
        """Return the settings of a side or a rival."""
        return table if isinstance(table := players_in(self.spec).get(name), dict) else {}

    @property
    def rules(self) -> Rules:
        return saved_rules(self.spec.get("rules", {}))

    @cached_property
    def epochs(self) -> int:
        """The epoch that it has reached."""
        return self.folder.epochs()[-1]

    @property
    def metrics(self) -> list[Row]:
        """The rows of metrics.csv, with None for empty cells. `pandas.DataFrame` takes them."""
        rows = read_metrics(self.folder.metrics)
        return [row for row in rows if self.last_epoch is None or row["epoch"] <= self.last_epoch]

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each column of metrics.csv as an array, with NaN where a cell holds no number."""
        rows = self.metrics
        return {
            name: np.array([None if isinstance(r[name], str) else r[name] for r in rows], float)
            for name in (rows or [{}])[0]
        }

    @cached_property
    def saved_players(self) -> dict[str, SavedPlayer]:
        """The players' headers at its newest save, by side or name, in the order of its spec."""
        with contextlib.suppress(UserError, IndexError):
            found = {one.name: one for one in saved_players_in(self.folder.epoch(self.epochs))}
            return {name: found[name] for name in players_in(self.spec) | found if name in found}
        return {}

    @cached_property
    def learner_names(self) -> list[str]:
        """The sides that a learner of their own plays, and then a league's rivals."""
        return [name for name, one in self.saved_players.items() if one.learns]

    @property
    def learner_name(self) -> str:
        """The side of the run's first learner, or left if nobody learns."""
        return [*self.learner_names, "left"][0]

    @property
    def aids(self) -> Aids:
        """The aids of its learners. A learner that comes from a save has had a head start."""
        aids = {}
        for one in (one for one in self.saved_players.values() if one.learns or one.is_main):
            origin = str(self.table_of(one.name).get("player"))
            is_saved = one.learns and origin.endswith(".safetensors")
            own = one.aids | aids_in_settings({"init": origin if is_saved else None})
            whose = "" if one.is_main else f" for {one.name}"
            aids |= {aid + whose: meaning + whose for aid, meaning in own.items()}
        return aids

    def ladder_at(self, epoch: int) -> Row:
        """Return the ladder's columns at a save. metrics.csv lacks some, such as epoch 0's."""
        return {
            f"{owner}_{key}": float(f"{rate:.9g}")
            for one in saved_players_in(self.folder.epoch(epoch))
            for owner in filter(None, (one.name, one.header.get("name")))
            for key, rate in (one.header.get("ladder") or {"strength": one.strength}).items()
            if rate is not None
        }

    @cached_property
    def made_from(self) -> list[dict[str, Any]]:
        """Its conditions, from each epoch at which they changed. An older run has none."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            return [dict(stage) for stage in json.loads(self.folder.made_from.read_bytes())]
        return []

    def sources_at(self, epoch: int) -> dict[str, str]:
        """Return the user's files as they were when an epoch was trained, by name."""
        stages = [one for one in self.made_from if one.get("epoch", 0) < epoch] or self.made_from[
            :1
        ]
        files = stages[-1].get("files", {}) if stages else {}
        copies = {name: self.folder.source(name, digest) for name, digest in files.items()}
        return {name: copy.read_text("utf-8") for name, copy in copies.items() if copy.is_file()}

    @cached_property
    def scored(self) -> dict[str, Any]:
        """What a study last found for it, if any did."""
        return study_scores(self.folder)

    @property
    def name(self) -> str:
        """Its setting and seed in a study, or else its folder's name."""
        setting = self.scored.get("setting")
        return f"{setting}, seed {self.spec.get('seed')}" if setting else self.folder.name


def newest_whole_epoch(path: Path) -> Checkpoint:
    """Return the epoch that `path` is or, for a run, its newest that can be read."""
    if path.is_file():
        raise UserError(f"'{path}' is a file. Name a run folder or an epoch folder.")
    if (path / TRAINER_FILE).exists() or (path.is_dir() and epoch_number(path) is not None):
        return Checkpoint.read(path)
    run, problems = RunFolder.open(path), []
    for epoch in reversed(run.epochs()):
        try:
            whole = Checkpoint.read(run.epoch(epoch))
        except DamagedFile as error:
            problems.append(error)
            continue
        if problems:
            note(f"{problems[0]} Falling back to epoch {epoch}, the newest whole one.")
        return whole
    raise DamagedFile(f"'{path}' has no whole epoch: {problems[0]}")
