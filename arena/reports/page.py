"""One self-contained HTML page about some runs."""

import base64
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...engine.matches import contestants, game_score
from ...players.store.descriptions import game_in_words
from ...players.store.named_code import Code
from ...pong_env.scores import SCORES, WINS, Score
from ...training.curves.curves import by_setting, title_of
from ...training.curves.figures import COLOURS, DASHES, Groups, colour
from ...training.planning.run_spec import deciding_settings
from ...training.run_files.saved_run import SavedRun
from ...utils.aids import in_words
from ...utils.errors import UserError
from ...utils.files.text_tables import TextTable
from ...utils.notes import no_notes, note
from ...utils.settings import as_text
from ...utils.statistics.ratings import cycling
from ...utils.storage.run_folder import spread
from ..learnt.pictures import pictures_of
from ..pages import INKS, render_page
from ..run_list import RunList, summary_of
from ..studies.findings import Findings
from ..studies.protocol import against_in_words
from .charts import LADDER, TRAINING, Charts, charts_of, progress_chart, ratings_chart
from .progress import POINTS_WITH_PARTNER, RUNGS, Progress, on_ladder, with_partner
from .standings import MOST_EPOCHS, history, league_table, save_name

MOST_GIF_BYTES = 12_000_000


def ranked(runs: Sequence[SavedRun], score: str | None) -> RunList:
    """Return the runs that can be read, best first."""
    ranking = RunList()
    for run in runs:
        try:
            ranking.append(summary_of(run.folder, score))
        except UserError as error:
            note(f"'{run.folder.path}' is left out of the ranking. {error}")
    if not ranking:
        raise UserError("No run has a save that can be read.")
    ranking.rank()
    return ranking


def _section(make: Callable[..., Any], *args: Any) -> Any:
    """Return a section's contents or, if it cannot be made, the `problem`."""
    try:
        return make(*args)
    except UserError as error:
        return {"problem": str(error)}


def _gifs(run: SavedRun, epochs: list[int]) -> dict[int, str]:
    paths = {epoch: path for epoch in epochs if (path := run.folder.gif(epoch)).is_file()}
    small = {e: p for e, p in paths.items() if p.stat().st_size <= MOST_GIF_BYTES / len(paths)}
    return {epoch: base64.b64encode(path.read_bytes()).decode() for epoch, path in small.items()}


def _over_time(run: SavedRun, x: str, code: Code) -> dict[str, Any]:
    if len(run.folder.epochs()) < 2:
        raise UserError("It needs two saved epochs.")
    found = history(run, code)
    first, ratings = next(iter(found.ratings.items()))
    return {
        "table": found.table,
        "learner": title_of(run, first),
        "epochs": [str(one.epoch) for one in ratings],
        "own": found.table.among([save_name(run, first, one.epoch) for one in ratings]),
        "ratings": ratings_chart(run, found, x),
        "latest": [(title_of(run, name), *rated[-2:]) for name, rated in found.ratings.items()],
    }


def _learnt(spec: str, code: Code) -> dict[str, Any]:
    (player,), rules = contestants([spec], None, 0, code)
    return {
        "label": player.label,
        "epoch": player.epoch,
        "pictures": pictures_of(player, rules),
        "score": game_score(player, rules),
        "rules": player.rules,
    }


def _progress(run: SavedRun, score: Score, code: Code) -> dict[str, Any]:
    with no_notes():  # the page names the aids
        tests = {
            name: on_ladder(run, name) if score is WINS else with_partner(run, name, score, code)
            for name in run.learner_names
        }
    return {"tests": {name: one for name, one in tests.items() if one}}


def _charts(groups: Groups, x: str, score: Score, tests: dict[str, Progress]) -> list[Charts]:
    """Draw each learner's curves. Its test games and its score in training come first."""
    runs = [run for group in groups.values() for run in group]
    columns, first = LADDER | TRAINING, ["strength", score.column]
    if score is not WINS:
        columns = {key: words for key, words in TRAINING.items() if key != WINS.column}
    elif all(run.settings.get("right.player") == "self" for run in runs):
        first = ["strength", "rally_length"]  # against itself a player always wins half
    charts = []
    for name in dict.fromkeys(name for run in runs for name in run.learner_names):
        title = title_of(runs[0], name) if len(groups) == 1 else f"The {name} players"
        charts.append(charts_of(groups, x, name, title, columns, first))
        if score is not WINS and name in tests and len(runs) == 1:
            charts[-1].first.insert(0, progress_chart(runs[0], x, tests[name]))
    return charts


def _settings(groups: Groups) -> tuple[TextTable, TextTable]:
    """Return what sets each kind of run apart, and then what all of them share."""
    kinds = {label: deciding_settings(group[0].spec) for label, group in groups.items()}
    first = next(iter(kinds.values()))
    shared = [name for name in first if all(one.get(name) == first[name] for one in kinds.values())]
    own = [
        {
            "run": label,
            "seeds": ", ".join(as_text(run.settings.get("seed")) for run in groups[label]),
            "what sets it apart": ", ".join(f"{k}={v}" for k, v in one.items() if k not in shared),
        }
        for label, one in kinds.items()
    ]
    rows = [[name, first[name]] for name in shared]
    return TextTable.of("", own), TextTable("", ["setting", "value"], rows)


def write_report(
    runs: Sequence[SavedRun], asked: str | None, path: Path, x: str, code: Code, folder: Path | None
) -> None:
    """Write the page. Curves overlay all the runs, and all else is the best run's."""
    ranking = ranked(runs, asked)
    order = [one["run"] for one in ranking] + [str(one.folder.path) for one in runs]
    runs = sorted(runs, key=lambda one: order.index(str(one.folder.path)))
    study = folder and Findings.read(folder)
    runs = runs[:1] if study else runs  # a study has curves of its own
    best, groups, learnt = runs[0], by_setting(runs), _section(_learnt, ranking[0]["spec"], code)
    score, rules = SCORES[ranking[0]["scored_by"]], learnt.get("rules", best.rules)
    if score is WINS and not asked and not study:
        score = learnt.get("score", WINS)  # a short run may not yet have finished a point that paid
    progress = _section(_progress, best, score, code)
    is_league = best.settings.get("right.player") == "league"
    others = f" and {len(runs) - 1} more" if len(runs) > 1 else ""
    render_page(
        "reports/page.html",
        path,
        title=folder.resolve().name if folder else best.folder.name + others,
        game=game_in_words(rules),
        study=study,
        x=x,
        score=score,
        ranking=ranking,
        best=best,
        runs=len(runs),
        diverged=best.folder.diverged.is_file() and best.folder.diverged.read_text("utf-8"),
        progress=progress,
        points=best.settings.get("eval_points") if score is WINS else POINTS_WITH_PARTNER,
        rungs={name: (against_in_words([name], [rules]), does) for name, does in RUNGS.items()},
        aids=in_words(
            {label: group[0].aids for label, group in groups.items()}
            if len(runs) > 1
            else {title_of(best, name): one.aids for name, one in best.saved_players.items()}
        ),
        legend=[
            (label, INKS.get(colour(index), colour(index)), DASHES[min(index // len(COLOURS), 2)])
            for index, label in enumerate(groups)
        ],
        curves=_charts(groups, x, score, progress.get("tests", {})),
        gifs=_gifs(best, spread(best.folder.epochs(), MOST_EPOCHS)),
        learnt=learnt,
        saves=score is WINS and _section(_over_time, best, x, code),
        league=score is WINS and is_league and _section(league_table, best, code),
        cycling=cycling,
        settings=_settings(groups),
    )
