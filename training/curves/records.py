"""Learning curves of several runs, with the seeds of one setting gathered into a band."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...players.store.registry import PLAYERS, player_class
from ...players.store.specs import Spec
from ...pong_env.rules import Rules
from ...pong_env.variants.saved import saved_rules
from ...utils.aids import Aids, aids_in_settings
from ...utils.errors import UserError, unknown
from ...utils.files.toml_file import read_toml
from ...utils.statistics.intervals import mean_and_radius
from ...utils.storage.metrics_log import read_metrics
from ...utils.storage.run_folder import RunFolder, rivals_in, runs_under
from ...utils.storage.saved_seats import Seat, main_seat, seats_in, study_scores
from ..config import LIMITS, PLACEMENT, RECORD_KEEPING
from ..planning.config_edits import players_in
from ..run_files.provenance import flattened, read_record

MOST_CURVE_POINTS = 300
_COUNTS = ("epoch", "epochs", "frames", "points", "seconds", "decisions", "updates")  # start at 0


@dataclass
class Record:
    """What a run folder says of its run."""

    folder: RunFolder
    last_epoch: int | None = None  # epochs after this one are left out

    @cached_property
    def settings(self) -> dict[str, Any]:
        with contextlib.suppress(UserError):
            config = read_toml(self.folder.config)
            return flattened({k: v for k, v in config.items() if k != "rival"} | players_in(config))
        return {}

    @property
    def code(self) -> list[Any]:
        """The digests of all the code and saved players that the run was made from."""
        stages = read_record(self.folder)
        return [[stage.get(key) for key in ("files", "saves", "pongbox")] for stage in stages]

    @cached_property
    def scored(self) -> dict[str, Any]:
        return study_scores(self.folder)

    @property
    def setting(self) -> str | None:
        """What the study that made the run calls its setting."""
        return self.scored.get("setting")

    @property
    def name(self) -> str:
        """What to call the run: its setting and seed in a study, or else its folder's name."""
        return (
            f"{self.setting}, seed {self.settings.get('seed')}"
            if self.setting
            else self.folder.name
        )

    @property
    def rules(self) -> Rules:
        return saved_rules(self.player("rules"))

    @property
    def scored_player(self) -> str:
        return main_seat(self.folder.epoch(self.folder.epochs()[-1]))

    @property
    def opponent(self) -> str:
        """Whom the run's first learner trained against, as a spec or in words."""
        table = self.player("right" if self.scored_player == "left" else "left")
        name = str(table.pop("player"))
        if name in ("self", "league"):
            return {"self": "themselves", "league": "a league"}[name]
        cls = player_class(name)
        usual = cls.Settings().model_dump(mode="json") if cls else {}
        spec = Spec(name, {k: v for k, v in table.items() if cls and v != usual.get(k)})
        return f"{spec}{', which learnt too' * (len(self.learners) > 1)}"

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        rows = read_metrics(self.folder.metrics)
        return [row for row in rows if self.last_epoch is None or row["epoch"] <= self.last_epoch]

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each column of metrics.csv as an array, with NaN where a cell holds no number."""
        rows = self.rows
        return {
            name: np.array([None if isinstance(r[name], str) else r[name] for r in rows], float)
            for name in (rows or [{}])[0]
        }

    @cached_property
    def learners(self) -> list[str]:
        """The sides that a learner of their own plays, and then a league's rivals."""
        names = ["left", *["right"] * (self.settings.get("right.player") != "self"), *self.rivals]
        return [name for name in names if np.nansum(self.columns.get(f"{name}_learning", 0))]

    @cached_property
    def rivals(self) -> list[str]:
        """The names of a league's rivals, in the order in which they were given."""
        saved = [
            name
            for epoch in self.folder.epochs()[-1:]
            for name in rivals_in(self.folder.epoch(epoch))
        ]
        order = [column.removesuffix("_learning") for column in self.columns]
        return sorted(saved, key=[*order, *saved].index)

    def player(self, name: str) -> dict[str, Any]:
        """Return the settings of a side or a rival."""
        own = (key for key in self.settings if key.startswith(f"{name}."))
        return {key.partition(".")[2]: self.settings[key] for key in own}

    @cached_property
    def _seats(self) -> list[Seat]:
        with contextlib.suppress(UserError, IndexError):
            return seats_in(self.folder.epoch(self.folder.epochs()[-1]))
        return []

    @property
    def aids(self) -> Aids:
        """The aids of the run's learners. A learner that comes from a save has had a head start."""
        aids = {}
        for seat in (seat for seat in self._seats if seat.learns or seat.is_main):
            origin = str(self.player(seat.name).get("player"))
            is_saved = seat.learns and origin.endswith(".safetensors")
            own = seat.aids | aids_in_settings({"init": origin if is_saved else None})
            whose = "" if seat.is_main else f" for {seat.name}"
            aids |= {aid + whose: meaning + whose for aid, meaning in own.items()}
        return aids

    def title(self, name: str) -> str:
        """Return a title for a side or a rival, with its kind if that is built in."""
        player = self.player(name)
        kind = str(player.get("player")) if player.get("player") in PLAYERS else ""
        kind += "".join(f"+{aid}" for seat in self._seats if seat.name == name for aid in seat.aids)
        if label := player.get("label"):
            return str(label)
        name = str(player.get("name") or name)
        return (
            f"{kind.lstrip('+')} ({name})"
            if kind.partition("+")[0] != name and kind
            else kind or name
        )

    def series(self, x: str, y: str) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the rows in which both columns have a value. A long series is averaged in bins."""
        if x not in self.columns or y not in self.columns:
            return None
        known = np.isfinite(self.columns[x]) & np.isfinite(self.columns[y])
        if not known.any():
            return None
        bins = np.arange(known.sum()) * min(MOST_CURVE_POINTS, known.sum()) // known.sum()
        xs, ys = (np.bincount(bins, self.columns[n][known]) / np.bincount(bins) for n in (x, y))
        if y in self._untrained and x.endswith(_COUNTS) and self.rows[0]["epoch"] == 1:
            return np.append(0, xs), np.append(self._untrained[y], ys)
        return xs, ys

    @cached_property
    def _untrained(self) -> dict[str, float]:
        """The ladder's columns at epoch 0, which has a save and no row of metrics."""
        columns = {}
        with contextlib.suppress(UserError):
            for seat in seats_in(self.folder.epoch(0)):
                ladder = seat.header.get("ladder") or {"strength": seat.strength}
                columns |= {f"{seat.name}_{key}": rate for key, rate in ladder.items()}
        return {name: rate for name, rate in columns.items() if rate is not None}


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    radius: np.ndarray  # half the width of the mean's 95% interval; NaN for one run
    longer_runs: Sequence[tuple[np.ndarray, np.ndarray]] = ()  # those that go on past the mean


def curve(records: Sequence[Record], x: str, y: str) -> Curve | None:
    """Return the runs' mean, as far as all of them reach, and each run that goes further."""
    if not (series := [found for record in records if (found := record.series(x, y))]):
        return None
    xs = min((xs for xs, _ in series), key=lambda xs: xs[-1])
    mean, radius = mean_and_radius(np.array([np.interp(xs, *one) for one in series]))
    return Curve(xs, mean, radius, [one for one in series if one[0][-1] > 1.02 * xs[-1]])


def find_runs(paths: Sequence[Path]) -> list[Record]:
    """Return the runs named. A folder of runs, such as a sweep's, stands for all of them."""
    folders = [run for path in paths for run in runs_under(path) or [RunFolder.open(path)]]
    return [Record(folder) for folder in dict.fromkeys(folders)]


def by_setting(records: Sequence[Record]) -> dict[str, list[Record]]:
    """Group the runs that differ only in their seed, and label each group."""
    ignored = {"seed", "version", *LIMITS, *RECORD_KEEPING, *PLACEMENT}
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        settings = {k: v for k, v in record.settings.items() if k not in ignored}
        key = json.dumps([settings, record.code], default=str)
        seeds = [other.settings.get("seed") for other in groups[key]]
        groups[str(record.folder.path) if record.settings.get("seed") in seeds else key].append(
            record
        )
    labelled: dict[str, list[Record]] = {}
    for group in groups.values():
        label = group[0].setting or group[0].folder.name
        if len(group) > 1:
            label = group[0].setting or label.rpartition("seed")[0].rstrip(",_- ") or label
            label += f" ({len(group)} seeds)"
        labelled[str(group[0].folder.path) if label in labelled else label] = group
    return labelled


def check_column(records: Sequence[Record], name: str, either_side: bool = False) -> str:
    """Return `name` or `left_<name>`, whichever is a column."""
    known = list(dict.fromkeys(column for record in records for column in record.columns))
    if not known:
        raise UserError("There are no metrics yet. Train for at least one epoch.")
    for column in (name, f"left_{name}", *[f"right_{name}"] * either_side):
        if column in known:
            return column
    raise unknown("metric", name, known)


def columns_for(records: Sequence[Record], names: str) -> list[str]:
    """Return the columns for names parted by commas.

    A name without a side stands for each learner.
    """
    columns = []
    for name in filter(None, map(str.strip, names.split(","))):
        column = check_column(records, name, either_side=True)
        learning = dict.fromkeys(side for record in records for side in record.learners)
        both = [
            f"{side}_{name}"
            for side in learning
            if any(f"{side}_{name}" in r.columns for r in records)
        ]
        columns += both if column != name and both else [column]
    return columns or [check_column(records, names)]
