"""Writing a page or one figure about some runs, or about any one player."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...engine.matches import contestants
from ...players.store.descriptions import game_in_words, senses_of
from ...players.store.named_code import Code
from ...players.store.player_spec import new_player_class
from ...players.store.registry import PACKAGED
from ...players.store.specs import Spec
from ...pong_env.scores import SCORES
from ...training.curves.curves import check_column, find_runs
from ...training.curves.figures import FIGURE_SUFFIXES, plot_runs, save_figure
from ...utils.errors import UserError
from ...utils.files.atomic import check_output, free_name
from ...utils.user_code.files import blaming_user_files
from ..learnt.pictures import picture_of, pictures_of
from ..pages import render_page
from ..settings import GameSettings, RankingSettings
from .page import ranked, write_report


def _is_player(given: Any) -> bool:
    """Return whether something names one player, and not a run or a folder of them."""
    if not isinstance(given, str | os.PathLike):
        return not hasattr(given, "as_spec")
    spec = Spec.parse(given)
    if (path := Path(spec.head).expanduser()).is_dir():
        return bool(spec.options)
    return path.is_file() or spec.name in PACKAGED or bool(new_player_class(spec))


@blaming_user_files()
def report(
    runs: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    x: str = "frames",
    y: str | None = None,
    picture: str | None = None,
    score: str | None = None,
    code: Code = (),
) -> Path:
    """Write a page about runs or one player or, if `out` names a picture, one figure.

    Return its path.
    """
    given = list(runs) if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
    code = [
        *GameSettings.parse({"code": code}, "report").code,
        *(one for run in given if hasattr(run, "as_spec") for one in Spec.parse(run).code),
    ]
    is_figure = out is not None and Path(out).suffix.lower() in FIGURE_SUFFIXES
    if (y or picture) and not is_figure:
        flag = "--y" if y else "--picture"
        raise UserError(f"{flag} chooses what one figure shows. Add --out fig.pdf, .svg or .png.")
    if any(map(_is_player, given)):
        if len(given) > 1 or y or (is_figure and not picture):
            raise UserError(
                "A player has no curves, and has a report of its own. Name only runs, or only "
                "that player, with --picture for a figure."
            )
        return _about_player(given[0], Path(out or free_name("report", ".html")), picture, code)
    paths = [Path(run).expanduser() for run in given]
    records, path = find_runs(paths), Path(out or paths[0] / "report.html")
    score = RankingSettings.parse({"score": score}, "report").score
    if picture:
        return _about_player(ranked(records, score)[0]["spec"], path, picture, code)
    check_output(path, ".html", *FIGURE_SUFFIXES)
    if is_figure:
        save_figure(
            plot_runs(paths, x, y or SCORES[ranked(records, score)[0]["scored_by"]].column), path
        )
    else:
        is_folder = len(paths) == 1 and records[0].folder.path != paths[0]
        x = x if x == "frames" else check_column(records, x)
        write_report(records, score, path, x, code, paths[0] if is_folder else None)
    return path


def _about_player(spec: Any, path: Path, picture: str | None, code: Code) -> Path:
    check_output(path, ".html", *FIGURE_SUFFIXES)
    (player,), rules = contestants([spec], None, 0, code)
    if picture:
        save_figure(picture_of(player, rules, picture).figure(), path)
    else:
        about = {"game": game_in_words(player.rules or rules), "senses": senses_of(player)}
        learnt = pictures_of(player, rules)
        render_page("reports/player.html", path, title=player.label, learnt=learnt, **about)
    return path
