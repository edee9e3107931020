"""One self-contained HTML page about some runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ...players.store.named_code import Code
from ...pong_env.rules import SIDES
from ...training.curves.figures import (
    COLOURS,
    Groups,
    as_bytes,
    colour,
    draw_curves,
    heat_map,
    styled,
)
from ...training.curves.records import Record, by_setting, settings_table
from ...utils.aids import in_words
from ...utils.errors import UserError, note
from ...utils.statistics.ratings import cycling
from ...utils.storage.run_folder import spread
from ..competition.table import Tournament
from ..pages import data_url, render_page
from ..run_list import RunList, summary_of
from .standings import MOST_EPOCHS, History, history, league_table, save_name

MOST_GIF_BYTES, MOST_SETTINGS_COLUMNS = 12_000_000, 8
LADDER = ("strength", "vs_tracker", "vs_predictor", "vs_planner")
CURVES = ("win_rate", "return", "rally_length", "loss", "entropy", "lr")


def _panels(groups: Groups, x: str, side: str, metrics: Sequence[str], across: int) -> str | None:
    """Draw a grid of a side's metrics, leaving out those that no run has."""
    records = [record for group in groups.values() for record in group]
    shown = [m for m in metrics if any(record.series(x, f"{side}_{m}") for record in records)]
    if not shown:
        return None
    rows = -(-len(shown) // across)
    with styled():
        figure = Figure((11, 2.5 * rows))
        margin = 0.2 / rows
        grid = figure.add_gridspec(
            rows, across, left=0.06, right=0.98, bottom=margin, top=1 - margin / 1.6, hspace=0.5
        )
        grid.update(wspace=0.3)
        for index, metric in enumerate(shown):
            axes = figure.add_subplot(grid[index])
            axes.set_title(metric.replace("_", " "), y=1.0)
            axes.locator_params(nbins=4)
            draw_curves(axes, groups, x, f"{side}_{metric}")
    return data_url("png", as_bytes(figure, "png", 130))


def _gifs(record: Record, epochs: list[int]) -> list[dict[str, Any]]:
    paths = {epoch: path for epoch in epochs if (path := record.folder.gif(epoch)).is_file()}
    small = {e: p for e, p in paths.items() if p.stat().st_size <= MOST_GIF_BYTES / len(paths)}
    return [{"epoch": e, "url": data_url("gif", path.read_bytes())} for e, path in small.items()]


def _ratings_figure(record: Record, found: History, x: str) -> Figure:
    places = dict(zip(record.columns.get("epoch", []), record.columns.get(x, []), strict=False))
    epochs = [one.epoch for one in next(iter(found.ratings.values()))]
    if (
        not places.keys() >= set(epochs) - {0}
        or not np.isfinite([places.get(e, 0) for e in epochs]).all()
    ):
        x, places = "epoch", {epoch: epoch for epoch in epochs}
    with styled():
        figure = Figure((11, 3.8), layout="constrained")
        axes = figure.add_subplot(xlabel=x.replace("_", " "), ylabel="Elo")
        for name, elo in found.anchors.items():
            axes.axhline(elo, color="#999999", lw=0.7, ls=":")
            axes.annotate(
                name,
                (0.003, elo),
                xycoords=axes.get_yaxis_transform(),
                color="#666666",
                va="bottom",
            )
        lines, xs = [], [places.get(epoch, 0) for epoch in epochs]
        for index, ratings in enumerate(found.ratings.values()):
            _, elos, radii = np.array(ratings).T
            dashes = "--" if index >= len(COLOURS) else "-"
            lines += axes.plot(xs, elos, color=colour(index), ls=dashes, lw=1.3, marker="o", ms=3)
            axes.fill_between(xs, elos - radii, elos + radii, color=colour(index), alpha=0.2, lw=0)
        if x == "frames":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        figure.legend(
            lines, [record.title(name) for name in found.ratings], loc="outside right upper"
        )
    return figure


def _png(figure: Figure) -> str:
    return data_url("png", as_bytes(figure, "png", 110))


def _standing(table: Tournament) -> dict[str, Any]:
    weights = sorted(table.nash_weights.items(), key=lambda pair: -pair[1])
    return {
        "points": table.points,
        "nash": [(name, weight) for name, weight in weights if weight >= 0.005],
        "cycling": cycling(table.scores),
    }


def _over_time(record: Record, x: str, code: Code) -> dict[str, Any]:
    if len(record.folder.epochs()) < 2:
        return {"problem": "It needs two saved epochs."}
    try:
        found = history(record, code)
    except UserError as error:
        return {"problem": str(error)}
    first, ratings = next(iter(found.ratings.items()))
    own = found.table.among([save_name(first, one.epoch) for one in ratings])
    return _standing(found.table) | {
        "learner": record.title(first),
        "heat_map": _png(heat_map([str(one.epoch) for one in ratings], own.win_rates, "epoch")),
        "ratings": _png(_ratings_figure(record, found, x)),
        "latest": [(record.title(name), *rated[-2:]) for name, rated in found.ratings.items()],
    }


def _league(record: Record, code: Code) -> dict[str, Any] | None:
    if record.settings.get("right.player") != "league":
        return None
    try:
        table = league_table(record, code)
    except UserError as error:
        return {"problem": str(error)}
    return _standing(table) | {"heat_map": _png(heat_map(table.names, table.win_rates, "member"))}


def _ranking(records: Sequence[Record]) -> RunList:
    """Return the runs that can be read, best first."""
    ranking = RunList()
    for record in records:
        try:
            ranking.append(summary_of(record.folder))
        except UserError as error:
            note(f"'{record.folder.path}' is left out of the ranking. {error}")
    ranking.rank()
    return ranking


def write_report(
    records: Sequence[Record], path: Path, x: str, code: Code = (), folder: str | None = None
) -> None:
    """Write the page. Curves overlay all the runs.

    The GIFs, ratings and cross tables are the first run's or, for a `folder` of runs, the best's.
    """
    ranking, groups = _ranking(records), by_setting(records)
    best = next(
        (one for one in records if ranking and str(one.folder.path) == ranking[0]["run"]), None
    )
    first = best if folder and best else records[0]
    leaders = [group[0] for group in groups.values()][:MOST_SETTINGS_COLUMNS]
    names = dict.fromkeys([*SIDES, *(name for record in records for name in record.rivals)])
    titles = {name: first.title(name) if len(leaders) == 1 else name for name in names}
    render_page(
        "reports/page.html",
        path,
        title=folder or first.folder.name,
        ranking=ranking.tables()[0],
        best=best and ranking[0] | {"name": best.name, "by": ranking.ranked_by},
        shown=first.name,
        runs=len(records),
        aids=in_words({label: group[0].aids for label, group in groups.items()}),
        legend=[(label, colour(index)) for index, label in enumerate(groups)],
        ladder=[(titles[name], _panels(groups, x, name, LADDER, 4)) for name in names],
        curves=[(titles[name], _panels(groups, x, name, CURVES, 3)) for name in names],
        gifs=_gifs(first, spread(first.folder.epochs(), MOST_EPOCHS)),
        saves=_over_time(first, x, code),
        league=_league(first, code),
        columns=[record.setting or record.name for record in leaders],
        settings=settings_table(leaders),
    )
