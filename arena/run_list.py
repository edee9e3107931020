"""Listing a folder's runs, best first. Only headers are read, so this needs no player's code."""

import contextlib
import datetime
import operator
import os
from pathlib import Path
from typing import Any

from ..pong_env.variants.saved import saved_rules
from ..utils.errors import UserError, reading
from ..utils.files.text_tables import ShownAsTables, TextTable, percent
from ..utils.notes import note
from ..utils.settings import as_text
from ..utils.storage.run_folder import RunFolder, epoch_number, runs_under
from ..utils.storage.saved_players import SavedPlayer, saved_players_in, stored_config, study_scores
from ..utils.storage.tensor_file import read_tree

MEANINGS = {
    "score": "The score is the win rate that the run's study found.",
    "strength": "Strength is the best learner's mean win rate against four scripted players.",
}


class RunList(ShownAsTables, list[dict[str, Any]]):
    """A list with a dict for each run. A run that was asked for by name also has its `saves`."""

    @property
    def ranked_by(self) -> str | None:
        """The score if every run that is rated has one from a study, or else the strength."""
        scores, strengths = (
            [run[key] is not None for run in self] for key in ("score", "strength")
        )
        if any(scores) and all(map(operator.ge, scores, strengths)):
            return "score"
        return "strength" if any(strengths) else "score" if any(scores) else None

    def rank(self) -> None:
        keys = [self.ranked_by or "score", "score"]
        self.sort(key=lambda run: [1 if run[key] is None else -run[key] for key in keys])

    def tables(self) -> list[TextTable]:
        columns = {
            "run": [run["run"] for run in self],
            "setting": [run["setting"] or "" for run in self],
            "players": [" vs ".join(run["players"]) for run in self],
            "epoch": [
                f"{run['epoch']}" + f" of {run['epochs']}" * bool(run["epochs"]) for run in self
            ],
            "frames": ["" if run["frames"] is None else f"{run['frames']:,}" for run in self],
            "saved": [run["date"][:16].replace("T", " ") for run in self],
            "score": [percent(run["score"]) for run in self],
            "against": [", ".join(run["against"]) for run in self],
            "strength": [percent(run["strength"], 0) for run in self],
        }
        if any(run["rules"] != "default" for run in self):
            columns["rules"] = [run["rules"] for run in self]
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        header, rows = [*columns], [*map(list, zip(*columns.values(), strict=True))]
        order = f", best first by {self.ranked_by}" if len(self) > 1 and self.ranked_by else ""
        caption = f"{len(self)} run{'s' * (len(self) != 1)}{order}."
        caption += "".join(f" {text}" for name, text in MEANINGS.items() if name in columns)
        details = (table for run in self if "saves" in run for table in _details(run))
        return [TextTable(caption, header, rows), *details]


def _details(run: dict[str, Any]) -> list[TextTable]:
    seats = [
        [seat["label"], seat["kind"], as_text(seat["learns"]), seat["spec"]]
        for seat in run["seats"]
    ]
    learners = [seat for seat in run["seats"] if seat["learns"]]
    saves = [
        [
            str(save["epoch"]),
            *(percent(save["strengths"].get(s["name"]), 0) for s in learners),
            save.get("problem", ""),
        ]
        for save in run["saves"]
    ]
    return [
        TextTable("Its players:", ["player", "kind", "learns", "spec"], seats),
        TextTable(
            "Its saved epochs. Add epoch=N or epoch=best to a spec to choose one.",
            ["epoch", *(f"strength of {seat['label']}" for seat in learners), ""],
            saves,
        ),
    ]


def runs(folder: str | os.PathLike[str] = "saves") -> RunList:
    """List the runs in a folder, best first, or give one run's details."""
    path, found = Path(folder).expanduser(), RunList()
    if not path.is_dir() and path != Path("saves"):
        RunFolder.open(path)  # this raises the error for a folder that is not there
    path = path.parent if epoch_number(path) is not None else path
    for run in runs_under(path):
        try:
            found.append(summary_of(run, with_saves=run.path == path))
        except (UserError, OSError) as error:
            note(f"'{run.path}' is left out. {error}")
    found.rank()
    return found


def newest_seats(run: RunFolder, config: dict[str, Any]) -> tuple[int, list[SavedPlayer]]:
    """Return the newest epoch whose players can be read, and those players."""
    *earlier, newest = run.epochs()
    try:
        return newest, saved_players_in(run.epoch(newest), config)
    except UserError as error:
        for epoch in reversed(earlier):
            with contextlib.suppress(UserError):
                seats = saved_players_in(run.epoch(epoch), config)
                note(f"{error} That run is shown at epoch {epoch}.")
                return epoch, seats
        raise


def summary_of(run: RunFolder, with_saves: bool = False) -> dict[str, Any]:
    config = stored_config(run)
    epoch, seats = newest_seats(run, config)
    learners = [seat for seat in seats if seat.learns] or seats[:1]
    best = max(learners, key=lambda seat: seat.strength or 0)
    players = [seat.label for seat in seats]
    if isinstance(right := config.get("right"), dict) and right.get("player") in ("self", "league"):
        players = [" and ".join(players), right["player"]]
    with reading(best.file):
        rules = str(saved_rules(best.header["rules"]))
    saved = datetime.datetime.fromtimestamp(best.file.stat().st_mtime)
    scored = study_scores(run)
    summary = {
        "run": str(run.path),
        "players": players,
        "epoch": epoch,
        "epochs": limit if isinstance(limit := config.get("epochs"), int) else None,
        "frames": _frames_at(run.epoch(epoch)),
        "date": saved.isoformat(timespec="seconds"),
        "strength": best.strength,
        "spec": best.spec_in(run.path),
        "rules": rules,
        "aids": [*best.aids],
        "setting": scored.get("setting"),
        "score": scored.get("score"),
        "against": scored.get("against", []),
    }
    if with_saves:
        about = ("name", "label", "kind", "learns", "strength")
        summary["seats"] = [
            {key: getattr(seat, key) for key in about} | {"spec": seat.spec_in(run.path)}
            for seat in seats
        ]
        summary["saves"] = [_save_at(run, number, config) for number in run.epochs()]
    return summary


def _frames_at(epoch: Path) -> int | None:
    with contextlib.suppress(UserError), reading(epoch):
        header = read_tree(epoch / "trainer.safetensors", "trainer", tensors=False)
        return int(header["counters"]["frames"])
    return None


def _save_at(run: RunFolder, epoch: int, config: dict[str, Any]) -> dict[str, Any]:
    try:
        seats = saved_players_in(run.epoch(epoch), config)
    except UserError:
        return {"epoch": epoch, "strengths": {}, "problem": "damaged"}
    return {
        "epoch": epoch,
        "strengths": {seat.name: seat.strength for seat in seats if seat.learns},
    }
