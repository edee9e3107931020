"""One self-contained HTML page about some runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..engine.matches import contestants, round_robin
from ..players.store.named_code import Code
from ..players.store.specs import Spec
from ..pong_env.rules import SIDES
from ..utils.errors import UserError
from ..utils.machine import one_thread
from ..utils.run_folder import spread
from .curves import Record, by_setting, settings_table
from .figures import Groups, as_bytes, colour, draw_curves, heat_map, styled
from .pages import data_url, render_page

MOST_EPOCHS, MOST_GIF_BYTES, MOST_SETTINGS_COLUMNS = 12, 12_000_000, 8
LADDER = ("strength", "vs_tracker", "vs_predictor", "vs_planner")
CURVES = ("win_rate", "return", "rally_length", "loss", "entropy", "lr")


def _panels(groups: Groups, x: str, side: str, metrics: Sequence[str], across: int) -> str | None:
    """A grid of those of a side's metrics that some run has."""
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


def _epoch_table(record: Record, epochs: list[int], code: Code) -> dict[str, Any]:
    """The saved epochs of the run's learner against each other."""
    learnt = [side for side in SIDES if record.columns.get(f"{side}_updates", [0])[-1]]
    side, settings = (learnt or SIDES)[0], record.settings
    if len(epochs) < 2:
        return {"problem": "It needs two saved epochs."}
    # Fewer points for the players that are slow to act, so that any report takes seconds.
    slow = settings.get(f"{side}.model", "table") != "mlp" or f"{side}.table_size" in settings
    points = 16 if slow else 48 if settings.get(f"{side}.obs") == "pixels" else 200
    specs = [Spec(str(record.folder.epoch(epoch)), {"side": side}) for epoch in epochs]
    try:
        entrants, rules = contestants(specs, None, 0, code)
    except UserError as error:
        return {"problem": str(error)}
    with one_thread():
        rates = round_robin([entrant.policy() for entrant in entrants], points, rules) / points
    np.fill_diagonal(rates, np.nan)
    figure = heat_map([str(epoch) for epoch in epochs], rates, "epoch")
    return {"side": side, "points": points, "url": data_url("png", as_bytes(figure, "png", 110))}


def write_report(records: Sequence[Record], path: Path, x: str, code: Code = ()) -> None:
    """Curves overlay all the runs. The GIFs and the heat map are the first run's."""
    first, groups = records[0], by_setting(records)
    epochs = spread(first.folder.epochs(), MOST_EPOCHS)
    leaders = [group[0] for group in groups.values()][:MOST_SETTINGS_COLUMNS]
    render_page(
        "report.html",
        path,
        title=first.folder.name,
        runs=len(records),
        legend=[(label, colour(index)) for index, label in enumerate(groups)],
        ladder={side: _panels(groups, x, side, LADDER, 4) for side in SIDES},
        curves={side: _panels(groups, x, side, CURVES, 3) for side in SIDES},
        gifs=_gifs(first, epochs),
        table=_epoch_table(first, epochs, code),
        columns=[record.folder.name for record in leaders],
        settings=settings_table(leaders),
    )
