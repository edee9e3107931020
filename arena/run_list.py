"""Listing a folder's runs, best first. Only headers are read, so this needs no player's code."""

import contextlib
import datetime
import math
import operator
import os
from pathlib import Path
from typing import Any

from ..players.store.specs import Spec
from ..pong_env.scores import SCORES, WINS, Score, default_score
from ..pong_env.variants.saved import saved_rules
from ..utils.errors import UserError, reading
from ..utils.files.text_tables import ShownAsTables, TextTable, percent
from ..utils.notes import note
from ..utils.settings import as_text
from ..utils.storage.metrics_log import read_metrics
from ..utils.storage.run_folder import RunFolder, epoch_number, runs_under
from ..utils.storage.saved_players import SavedPlayer, saved_players_in, stored_config, study_scores
from ..utils.storage.tensor_file import read_tree
from .settings import RankingSettings

IN_TRAINING = "whoever it trained with, in its last epoch"


class RunList(ShownAsTables, list[dict[str, Any]]):
    """A list with a dict for each run. A run that was asked for by name also has its `saves`."""

    @property
    def ranked_by(self) -> str | None:
        """The score if every run that is rated has one, or else the strength."""
        scores, strengths = (
            [run[key] is not None for run in self] for key in ("score", "strength")
        )
        if any(scores) and all(map(operator.ge, scores, strengths)):
            return "score"
        return "strength" if any(strengths) else "score" if any(scores) else None

    def rank(self) -> None:
        """Sort the runs, best first. Those that have different scores are kept apart."""
        keys = [self.ranked_by or "score", "score"]
        self.sort(key=lambda run: [math.inf if run[key] is None else -run[key] for key in keys])
        self.sort(key=lambda run: [*SCORES].index(run["scored_by"]))

    def tables(self) -> list[TextTable]:
        has_rules = any(run["rules"] != "default" for run in self)
        rows = [_cells(run) | {"rules": run["rules"] if has_rules else ""} for run in self]
        order = f", best first by {self.ranked_by}" if len(self) > 1 and self.ranked_by else ""
        caption = f"{len(self)} run{'s' * (len(self) != 1)}{order}."
        if any(row["strength"] for row in rows):
            caption += (
                " Strength is the best learner's mean win rate against four scripted players."
            )
        details = (table for run in self if "saves" in run for table in _details(run))
        return [TextTable.of(caption, rows), *details] if rows else []


def _cells(run: dict[str, Any]) -> dict[str, str]:
    score, has_score = SCORES[run["scored_by"]], run["score"] is not None
    return {
        "run": run["run"],
        "setting": run["setting"] or "",
        "players": " vs ".join(run["players"]),
        "epoch": f"{run['epoch']} of {run['epochs']}" if run["epochs"] else str(run["epoch"]),
        "frames": "" if run["frames"] is None else f"{run['frames']:,}",
        "saved": run["date"][:16].replace("T", " "),
        "score": score.scale.text(run["score"]) if has_score else "",
        "scored by": score.words if has_score else "",
        "against": ", ".join(run["against"]),
        "strength": percent(run["strength"], 0),
    }


def _details(run: dict[str, Any]) -> list[TextTable]:
    seats = [
        [seat["label"], seat["kind"], as_text(seat["learns"]), seat["spec"]]
        for seat in run["seats"]
    ]
    learners = [seat for seat in run["seats"] if seat["learns"] and run["scored_by"] == "wins"]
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


def runs(folder: str | os.PathLike[str] = "saves", *, score: str | None = None) -> RunList:
    """List the runs in a folder, best first by a `score`, or give one run's details."""
    asked = RankingSettings.parse({"score": score}, "runs").score
    path, found = Path(folder).expanduser(), RunList()
    if not path.is_dir() and path != Path("saves"):
        RunFolder.open(path)  # this raises the error for a folder that is not there
    path = path.parent if epoch_number(path) is not None else path
    for run in runs_under(path):
        try:
            found.append(summary_of(run, asked, with_saves=run.path == path))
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


def summary_of(
    run: RunFolder, asked: str | None = None, with_saves: bool = False
) -> dict[str, Any]:
    config = stored_config(run)
    epoch, seats = newest_seats(run, config)
    learners = [seat for seat in seats if seat.learns] or seats[:1]
    best = max(learners, key=lambda seat: seat.strength or 0)
    players = [seat.label for seat in seats]
    if isinstance(right := config.get("right"), dict) and right.get("player") in ("self", "league"):
        players = [" and ".join(players), right["player"]]
    with reading(best.file):
        rules = saved_rules(best.header["rules"])
    saved = datetime.datetime.fromtimestamp(best.file.stat().st_mtime)
    counters, study = _counters_at(run.epoch(epoch)), study_scores(run)
    sides = (0, 1) if players[-1] == "self" else [int(seat.name == "right") for seat in learners]
    usual = default_score(rules, sides, "variant_paid" in counters)
    studied = study.get("scored_by", "wins") if study.get("score") is not None else None
    score = SCORES[asked or studied or usual.name]
    scored = {"score": study.get("score"), "against": study.get("against", [])}
    if studied != score.name:
        scored = _score_in_training(run, epoch, best.name, score)
    summary = {
        "run": str(run.path),
        "players": players,
        "epoch": epoch,
        "epochs": limit if isinstance(limit := config.get("epochs"), int) else None,
        "frames": counters.get("frames"),
        "date": saved.isoformat(timespec="seconds"),
        "strength": best.strength if score is WINS else None,
        "spec": best.spec_in(Spec.at(run.path).head),
        "rules": str(rules),
        "aids": [*best.aids],
        "setting": study.get("setting"),
        "scored_by": score.name,
    } | scored
    if with_saves:
        about = ("name", "label", "kind", "learns", "strength")
        summary["seats"] = [
            {key: getattr(seat, key) for key in about}
            | {"spec": seat.spec_in(Spec.at(run.path).head)}
            for seat in seats
        ]
        summary["saves"] = [_save_at(run, number, config) for number in run.epochs()]
    return summary


def _counters_at(epoch: Path) -> dict[str, Any]:
    with contextlib.suppress(UserError), reading(epoch):
        return dict(read_tree(epoch / "trainer.safetensors", "trainer", tensors=False)["counters"])
    return {}


def _score_in_training(run: RunFolder, epoch: int, learner: str, score: Score) -> dict[str, Any]:
    """Return a learner's score in the last epoch that finished a point. Wins go by the ladder."""
    rows = [] if score is WINS else read_metrics(run.metrics)
    values = (row.get(f"{learner}_{score.column}") for row in rows[::-1] if row["epoch"] <= epoch)
    value = next((one for one in values if isinstance(one, int | float)), None)
    return {"score": value, "against": [] if value is None else [IN_TRAINING]}


def _save_at(run: RunFolder, epoch: int, config: dict[str, Any]) -> dict[str, Any]:
    try:
        seats = saved_players_in(run.epoch(epoch), config)
    except UserError:
        return {"epoch": epoch, "strengths": {}, "problem": "damaged"}
    return {
        "epoch": epoch,
        "strengths": {seat.name: seat.strength for seat in seats if seat.learns},
    }
