"""One self-contained HTML page about some runs."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ...engine.matches import contestants
from ...players.store.named_code import Code
from ...pong_env.rules import SIDES
from ...training.curves.curves import by_setting, series_of, title_of
from ...training.curves.figures import COLOURS, DASHES, NARROW, Groups, colour, small_curves, styled
from ...training.run_files.saved_run import SavedRun
from ...utils.aids import in_words
from ...utils.errors import UserError
from ...utils.files.text_tables import TextTable
from ...utils.notes import note
from ...utils.settings import as_text
from ...utils.statistics.ratings import cycling
from ...utils.storage.run_folder import spread
from ..competition.table import Tournament
from ..learnt.pictures import pictures_of
from ..pages import INKS, render_page
from ..run_list import RunList, summary_of
from ..studies.findings import Findings
from .progress import RUNGS, progress_of
from .standings import MOST_EPOCHS, History, history, league_table, save_name

MOST_GIF_BYTES = 12_000_000
LADDER = {f"vs_{name}": f"won against {name}" for name in ("tracker", "predictor", "planner")}
CURVES = {
    "win_rate": "points won",
    "return": "reward per point",
    "rally_length": "returns per point",
    "loss": "loss, which it minimises",
    "entropy": "entropy: how random it is",
    "lr": "learning rate",
}


def _charts(groups: Groups, x: str, side: str, titles: dict[str, str]) -> list[Figure]:
    """Draw a side's metrics, leaving out those that no run has."""
    runs = [run for group in groups.values() for run in group]
    return [
        small_curves(groups, x, f"{side}_{metric}", title)
        for metric, title in titles.items()
        if any(series_of(run, x, f"{side}_{metric}") for run in runs)
    ]


def _gifs(run: SavedRun, epochs: list[int]) -> dict[int, str]:
    paths = {epoch: path for epoch in epochs if (path := run.folder.gif(epoch)).is_file()}
    small = {e: p for e, p in paths.items() if p.stat().st_size <= MOST_GIF_BYTES / len(paths)}
    return {epoch: base64.b64encode(path.read_bytes()).decode() for epoch, path in small.items()}


def _ratings_figure(run: SavedRun, found: History, x: str) -> Figure:
    places = dict(zip(run.columns.get("epoch", []), run.columns.get(x, []), strict=False))
    epochs = [one.epoch for one in next(iter(found.ratings.values()))]
    if (
        not places.keys() >= set(epochs) - {0}
        or not np.isfinite([places.get(e, 0) for e in epochs]).all()
    ):
        x, places = "epoch", {epoch: epoch for epoch in epochs}
    with styled():
        figure = Figure((NARROW, 2.8 + 0.2 * len(found.ratings)), layout="constrained")
        axes = figure.add_subplot(xlabel=x.replace("_", " "), ylabel="Elo")
        for name, elo in found.anchors.items():
            axes.axhline(elo, color="black", lw=0.7, ls=":")
            axes.text(0.01, elo, name, transform=axes.get_yaxis_transform(), va="bottom")
        lines, xs = [], [places.get(epoch, 0) for epoch in epochs]
        for index, ratings in enumerate(found.ratings.values()):
            _, elos, radii = np.array(ratings).T
            dashes = "--" if index >= len(COLOURS) else "-"
            lines += axes.plot(xs, elos, color=colour(index), ls=dashes, lw=1.3, marker="o", ms=3)
            axes.fill_between(xs, elos - radii, elos + radii, color=colour(index), alpha=0.2, lw=0)
        if x == "frames":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        titles = [title_of(run, name)[:32] for name in found.ratings]
        figure.legend(lines, titles, loc="outside lower center")
    return figure


def _standing(table: Tournament) -> dict[str, Any]:
    weights = sorted(table.nash_weights.items(), key=lambda pair: -pair[1])
    return {
        "points": table.points,
        "nash": [(name, weight) for name, weight in weights if weight >= 0.005],
        "cycling": cycling(table.scores),
    }


def _over_time(run: SavedRun, x: str, code: Code) -> dict[str, Any]:
    if len(run.folder.epochs()) < 2:
        return {"problem": "It needs two saved epochs."}
    try:
        found = history(run, code)
    except UserError as error:
        return {"problem": str(error)}
    first, ratings = next(iter(found.ratings.items()))
    own = found.table.among([save_name(first, one.epoch) for one in ratings])
    return _standing(found.table) | {
        "learner": title_of(run, first),
        "epochs": [str(one.epoch) for one in ratings],
        "win_rates": own.win_rates,
        "ratings": _ratings_figure(run, found, x),
        "latest": [(title_of(run, name), *rated[-2:]) for name, rated in found.ratings.items()],
    }


def _league(run: SavedRun, code: Code) -> dict[str, Any] | None:
    if run.settings.get("right.player") != "league":
        return None
    try:
        table = league_table(run, code)
    except UserError as error:
        return {"problem": str(error)}
    return _standing(table) | {"names": table.names, "win_rates": table.win_rates}


def ranked(runs: Sequence[SavedRun]) -> RunList:
    """Return the runs that can be read, best first."""
    ranking = RunList()
    for run in runs:
        try:
            ranking.append(summary_of(run.folder))
        except UserError as error:
            note(f"'{run.folder.path}' is left out of the ranking. {error}")
    ranking.rank()
    return ranking


def leading_spec(ranking: RunList) -> str:
    """Return the spec of the best run's best learner."""
    if not ranking:
        raise UserError("No run has a save that can be read.")
    return ranking[0]["spec"]


def _learnt(ranking: RunList, code: Code) -> dict[str, Any]:
    try:
        (player,), rules = contestants([leading_spec(ranking)], None, 0, code)
    except UserError as error:
        return {"problem": str(error)}
    return {"label": player.label, "epoch": player.epoch, "pictures": pictures_of(player, rules)}


def _settings(groups: Groups) -> tuple[TextTable, TextTable]:
    """Return what sets each kind of run apart, and then what all of them share."""
    kinds = {label: group[0].settings for label, group in groups.items()}
    first = next(iter(kinds.values()))
    shared = [name for name in first if all(one.get(name) == first[name] for one in kinds.values())]
    own = [
        [label, ", ".join(f"{k}={as_text(v)}" for k, v in one.items() if k not in shared)]
        for label, one in kinds.items()
    ]
    return (
        TextTable("", ["run", "what sets it apart"], own),
        TextTable("", ["setting", "value"], [[name, as_text(first[name])] for name in shared]),
    )


def write_report(
    runs: Sequence[SavedRun], path: Path, x: str, code: Code = (), folder: Path | None = None
) -> None:
    """Write the page. Curves overlay all the runs, and all else is the best run's."""
    ranking = ranked(runs)
    order = [one["run"] for one in ranking] + [str(one.folder.path) for one in runs]
    runs = sorted(runs, key=lambda one: order.index(str(one.folder.path)))
    study = folder and Findings.read(folder)
    runs = runs[:1] if study else runs  # a study has curves of its own
    best, groups = runs[0], by_setting(runs)
    names = dict.fromkeys([*SIDES, *(name for run in runs for name in run.learner_names)])
    titles = {name: title_of(best, name) if len(groups) == 1 else name for name in names}
    learners = [name for name in names if any(name in one.learner_names for one in runs)]
    others = f" and {len(runs) - 1} more" if len(runs) > 1 else ""
    render_page(
        "reports/page.html",
        path,
        title=folder.resolve().name if folder else best.folder.name + others,
        study=study,
        x=x,
        ranking=ranking,
        best=best,
        runs=len(runs),
        progress=[one for name in best.learner_names if (one := progress_of(best, name))],
        rungs=RUNGS,
        aids=in_words({label: group[0].aids for label, group in groups.items()}),
        legend=[
            (label, INKS.get(colour(index), colour(index)), DASHES[min(index // len(COLOURS), 2)])
            for index, label in enumerate(groups)
        ],
        ladder=[(titles[name], _charts(groups, x, name, LADDER)) for name in learners],
        curves=[(titles[name], _charts(groups, x, name, CURVES)) for name in learners],
        gifs=_gifs(best, spread(best.folder.epochs(), MOST_EPOCHS)),
        learnt=_learnt(ranking, code),
        saves=_over_time(best, x, code),
        league=_league(best, code),
        settings=_settings(groups),
    )
